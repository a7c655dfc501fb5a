"""`render-check scan`."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
from pathlib import Path

from render_check.cli import arguments as kinds
from render_check.cli.outputs import Outputs, split_outputs
from render_check.cli.scan_reports import add_keep, deliver, refuse_writing_into
from render_check.cluster.ray_scan import RayEngine
from render_check.datasets.finding_datasets import find_datasets
from render_check.environment import describe_environment
from render_check.findings import InputError
from render_check.isolation.launcher import Cancelled
from render_check.isolation.signals import stop_on_signal
from render_check.report.progress import show_progress
from render_check.report.terminal import Printer
from render_check.scanning import run
from render_check.scanning.jobs import Engine, LocalEngine, start_launcher
from render_check.scanning.settings import DEFAULT_RERENDER
from render_check.scanning.shards import shard_field
from render_check.scanning.showing import add_evidence
from render_check.scanning.store import Store, place_for
from render_check.wording import counted


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected I/N, with I from 0 to N - 1, got {text!r}")
    return int(match[1]), int(match[2])


def _rerender(text: str) -> int | str:
    if text != "all" and not re.fullmatch(r"[0-9]{1,7}", text):
        raise argparse.ArgumentTypeError(f"expected a number of frames, or 'all', got {text!r}")
    return text if text == "all" else int(text)


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = kinds.Parser("scan", "Find the corrupt frames in recorded datasets and videos.")
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a dataset, a video, a folder that holds several, or hf://OWNER/NAME",
    )
    add(
        "--rerender",
        type=_rerender,
        metavar="N|all",
        help=f"frames of each episode to render again from their states (default: {DEFAULT_RERENDER}, where possible)",
    )
    add("--assets", type=Path, action="append", default=[], metavar="DIR", help="the meshes of the dataset's own model")
    add("--model", metavar="FILE", help="an MJCF, URDF or MJB file, for a dataset that holds only states")
    add("--skip-camera", action="append", default=[], metavar="KEY", help="leave out a camera that is not used")
    add_keep(parser)
    add("--jobs", type=kinds.whole_number(256), metavar="N", help="processes that read (default: by cores)")
    add("--shard", type=_shard, metavar="I/N", help="scan only this part, from 0; `merge` joins their --json reports")
    add("--ray", action="store_true", help="share the episodes out over the Ray cluster at RAY_ADDRESS")
    parser.add_reports()
    parsed = parser.parse_args(arguments)
    if parsed.shard and (not parsed.json or parsed.keep):
        raise InputError("a shard needs --json, and --keep goes with `merge`, which judges all the shards together")
    return parsed


def main(arguments: list[str]) -> int:
    parsed = _parse(arguments)
    outputs, environment = Outputs(parsed, "scan", arguments), describe_environment()
    settings = run.make_settings(parsed.rerender, parsed.assets, parsed.model, parsed.skip_camera)
    # The nodes of a cluster have working folders of their own.
    datasets = find_datasets(parsed.paths, absolute=parsed.ray)
    refuse_writing_into(datasets, split_outputs("scan", arguments)[0])
    outputs.reserve(environment=environment, findings=[])
    launcher = start_launcher(dataset.format for dataset in datasets)
    store, notes = Store(place_for(parsed.paths, settings, parsed.shard)), Printer(sys.stderr)
    with launcher, contextlib.closing(store), stop_on_signal(launcher.cancelled.set) as signals:
        engine: Engine = LocalEngine(launcher, parsed.jobs or run.default_jobs())
        if parsed.ray:
            engine = RayEngine(os.environ.get("RAY_ADDRESS", "auto"), launcher.cancelled)
        try:
            with show_progress("Scanning", "episodes") as show:
                resumed = run.scan_tasks(run.tasks_of(datasets, parsed.shard), settings, store, engine, show)
            result = run.result_of(datasets, store, settings)
            if parsed.json or parsed.html:
                add_evidence(result, datasets, store, launcher)
        except Cancelled:
            notes.line("render-check: the scan was interrupted; the same command goes on from where it stopped")
            return 128 + signals[0]
        if resumed:
            notes.line(
                f"render-check: {counted(resumed, 'episode was', 'episodes were')} taken over from a stopped scan"
            )
        shard = {"shard": shard_field(parsed.shard, datasets, settings, store)} if parsed.shard else {}
        code = deliver(result, outputs, parsed.keep, environment=environment, **shard)
        store.discard()
    return code
