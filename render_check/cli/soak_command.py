"""`render-check soak`."""

from __future__ import annotations

import argparse
import math
import threading
from dataclasses import replace
from pathlib import Path

from render_check.baseline import apply_baseline, read_baseline
from render_check.cli import arguments as kinds
from render_check.cli.env_arguments import add_env_arguments, parse_env_arguments
from render_check.cli.outputs import DEFAULT_OUT, Outputs, run_folder
from render_check.cli.partial_report import PartialReport
from render_check.devices.backends import BACKENDS
from render_check.devices.choosing import wanted_backends
from render_check.doctor.startup_failure import with_causes
from render_check.environment import describe_environment
from render_check.findings import InputError
from render_check.goldens.scenes import SCENES, SIZES
from render_check.isolation.signals import stop_on_signal
from render_check.matrix.options import DEFAULT_TIMEOUT, Options
from render_check.renderers.table import APIS, RENDERERS
from render_check.report.pictures import embed_pictures
from render_check.report.progress import show_progress
from render_check.report.soak_text import print_soak, soak_headline
from render_check.report.terminal import Printer
from render_check.soak.device_soak import PATTERN
from render_check.soak.run import DEFAULT_SCENES, DEFAULT_SECONDS, SoakOptions, SoakReport, run_soak


def _parse(arguments: list[str]) -> tuple[argparse.Namespace, SoakOptions]:
    parser = kinds.Parser("soak", "Render ever new states for a long time, and prove every frame.")
    add = parser.add_argument
    add("--seconds", type=kinds.seconds, metavar="N", help=f"how long (default: {DEFAULT_SECONDS:g})")
    add("--frames", type=kinds.whole_number(10**11), metavar="N", help="stop once each worker has drawn this many")
    add("--workers", type=kinds.whole_number(64), default=1, metavar="N", help="processes on each device (default: 1)")
    add("--load", choices=["cuda"], help="train a small network on the same GPU, in the same process")
    add("--backend", choices=BACKENDS, help="default: MUJOCO_GL, or else the first that starts")
    add("--device", type=kinds.device, metavar="N|all", help="an EGL device, or every GPU that the job holds")
    parser.add_gpu_demands()
    add("--renderer", choices=list(RENDERERS), help="the one that --env draws with (default: classic)")
    add("--api", choices=list(APIS), help="for the reference scenes (default: mujoco)")
    parser.add_names("--scene", SCENES)
    add("--size", type=kinds.size, metavar="WxH", help="image size (default: 160x120; 84x84 for your own)")
    add("--golden", type=Path, metavar="DIR", help="your own goldens of the reference scenes")
    add("--timeout", type=kinds.seconds, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="a longer frame is a stall")
    add("--out", type=Path, metavar="DIR", help=f"where images and the report go (default: {DEFAULT_OUT})")
    parser.add_baseline()
    parser.add_reports()
    add_env_arguments(parser)
    parsed = parser.parse_args(arguments)
    env = parse_env_arguments(parsed)
    if env and parsed.golden:
        raise InputError("--golden is for the reference scenes; an env's first frames are its reference")
    if not env and parsed.renderer not in (None, "classic"):
        raise InputError(f"the reference scenes are soaked in the classic renderer; name an env of {parsed.renderer}")
    if not env and parsed.size not in (None, *SIZES):
        raise InputError(f"the goldens have the sizes {', '.join('{}x{}'.format(*size) for size in SIZES)}")
    shared = "backend", "device", "size", "timeout", "require_gpu", "expect_gpus", "golden"
    same = {name: getattr(parsed, name) for name in shared}
    same.update(renderers=tuple(filter(None, [parsed.renderer])), apis=tuple(filter(None, [parsed.api])))
    scenes = () if env else tuple(dict.fromkeys(parsed.scene or DEFAULT_SCENES))
    (drawing,) = Options(env=env, scenes=scenes, **same).for_each_renderer()
    if drawing.renderer.is_classic:
        wanted_backends(drawing.backend, drawing.device)
    seconds = parsed.seconds or (math.inf if parsed.frames else DEFAULT_SECONDS)
    return parsed, SoakOptions(drawing, seconds, parsed.frames, parsed.workers, bool(parsed.load))


def main(arguments: list[str]) -> int:
    parsed, options = _parse(arguments)
    outputs, drawing, stopped = Outputs(parsed, "soak", arguments), options.drawing, threading.Event()
    subject = {"subject": drawing.env.text} if drawing.env else {}
    baseline = parsed.baseline and read_baseline(parsed.baseline, "soak", subject.get("subject"))
    report = SoakReport({**describe_environment(), **subject, "scenes": list(drawing.scenes)})
    folder = run_folder(parsed.out)
    outputs.reserve(**vars(report))
    partial = PartialReport(outputs, folder)
    with stop_on_signal(stopped.set) as signals:
        try:
            with show_progress("Soaking", "frames" if options.frames else "seconds") as show:

                def on_change() -> None:
                    partial.save(report, soak_headline(report))
                    frames, faulty = (
                        sum(each.checks[name] for each in report.results) for name in ("checked", "faulty")
                    )
                    whole = options.frames * options.workers if options.frames else options.seconds
                    done = frames if options.frames else min(report.seconds, whole)
                    show(int(done), math.ceil(whole), f"{frames:,} frames, {faulty:,} wrong")

                run_soak(report, replace(options, command=outputs.command), folder, stopped, on_change)
        except InputError:
            partial.discard()
            raise
        report.findings = with_causes(report.findings, drawing.backend, [drawing.renderer])
        difference = apply_baseline(report, baseline, drawing, {PATTERN}) if baseline and report.complete else None
        extra = {"headline": soak_headline(report), "baseline": difference, "pictures": embed_pictures(report.results)}
        document, out = outputs.document(report.exit_code, **vars(report), **extra), Printer()
        print_soak(report, document["baseline"], out)
        partial.finish(document, out, keep=bool(parsed.out or not report.complete or report.exit_code))
        outputs.save(document)
    return 128 + signals[0] if signals and not report.complete else report.exit_code
