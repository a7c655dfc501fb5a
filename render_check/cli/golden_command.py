"""`render-check golden record`."""

from __future__ import annotations

import sys
from pathlib import Path

from render_check.cli import arguments as kinds
from render_check.cli.env_arguments import add_env_arguments, parse_env_arguments
from render_check.cli.outputs import Outputs
from render_check.devices.backends import BACKENDS
from render_check.doctor.startup_failure import with_causes
from render_check.environment import describe_environment
from render_check.findings import CannotCheck, Exit, InputError
from render_check.goldens.manifest import MANIFEST
from render_check.goldens.scenes import SCENES, folder_of, shipped_folder
from render_check.isolation.launcher import Cancelled
from render_check.isolation.signals import stop_on_signal
from render_check.matrix.case_runner import CaseRunner, start_launcher
from render_check.matrix.options import DEFAULT_TIMEOUT, Options
from render_check.matrix.record import Recording, record
from render_check.matrix.user_env_run import check_may_record, record_user_env
from render_check.renderers.starting import choose_for
from render_check.renderers.table import RENDERERS
from render_check.report.progress import show_progress
from render_check.report.terminal import Printer


def main(arguments: list[str]) -> int:
    parser = kinds.Parser(
        "golden",
        "Render the reference scenes, or your own env or model, twice,\n and keep the pictures if they are sound.",
    )
    parser.add_argument("action", choices=["record"])
    parser.add_argument("--golden", type=Path, metavar="DIR", help="the folder (default, in a checkout: golden/)")
    parser.add_argument("--renderer", choices=list(RENDERERS), help="default: classic")
    parser.add_argument("--backend", choices=BACKENDS, help="default: MUJOCO_GL, or else the first that starts")
    parser.add_argument("--device", type=kinds.whole_number(9999, 0), metavar="N", help="an EGL device")
    parser.add_names("--scene", SCENES)
    parser.add_argument("--timeout", type=kinds.seconds, default=DEFAULT_TIMEOUT, metavar="SECONDS")
    parser.add_argument(
        "--force", action="store_true", help="record a look that contradicts the goldens of this MuJoCo"
    )
    parser.add_argument("--size", type=kinds.size, metavar="WxH", help="for --env or --model (default: 84x84)")
    parser.add_reports()
    add_env_arguments(parser)
    parsed = parser.parse_args(arguments)
    env, renderers = parse_env_arguments(parsed), (parsed.renderer,) if parsed.renderer else ()
    (options,) = Options(
        renderers, parsed.backend, scenes=tuple(parsed.scene), env=env, size=parsed.size
    ).for_each_renderer()
    renderer = options.renderer
    folder = parsed.golden if env and parsed.golden else folder_of(renderer.name, parsed.golden)
    outputs = Outputs(parsed, "golden", arguments, [folder / MANIFEST])
    if env and parsed.golden is None:
        raise InputError("name a folder for the goldens with --golden DIR")
    if env:
        check_may_record(parsed.golden, force=parsed.force)
    elif parsed.size:
        raise InputError("--size needs --env or --model; the reference scenes have their own sizes")
    if parsed.golden is None and not (shipped_folder().parent / "pyproject.toml").exists():
        raise InputError("name a folder with --golden DIR; the installed goldens are not changed")
    scenes = tuple(dict.fromkeys(parsed.scene or renderer.scenes or SCENES))
    outputs.withdraw()
    with start_launcher([]) as launcher, stop_on_signal(launcher.cancelled.set) as signals, show_progress("Recording"):
        try:
            choice = choose_for(launcher, renderer, parsed.backend, parsed.device, parsed.timeout)
            if not choice.targets:
                for found in with_causes(choice.findings, parsed.backend, [renderer]):
                    Printer(sys.stderr).finding(found)
                raise CannotCheck("no backend starts, so nothing was recorded")
            target = choice.targets[0]
            cases = CaseRunner(launcher, 1, parsed.timeout)
            if env:
                plan = options.plans(target.hardware)[0][0]
                saved = record_user_env(cases, target, folder, env, plan, force=parsed.force)
                recording = (
                    Recording({env.text: f"{saved} frames recorded"}, [])
                    if isinstance(saved, int)
                    else Recording({}, [saved])
                )
            else:
                recording = record(cases, target, renderer, folder, scenes, force=parsed.force)
        except Cancelled:
            return 128 + signals[0]
    out = Printer()
    out.line(f"{renderer.title} {target.version} on {target.renderer} ({target.label})")
    for scene, done in recording.done.items():
        out.line(f"  {scene}: {done}")
    for found in recording.refusals:
        out.finding(found)
    headline = "Refused: nothing was written." if recording.refusals else f"Saved in {folder}. Look at the images."
    out.line(headline)
    code = Exit.FAULT if recording.refusals else Exit.SOUND
    fields = {"findings": recording.refusals, "scenes": recording.done, "headline": headline}
    outputs.save(outputs.document(code, environment=describe_environment(), **fields))
    return code
