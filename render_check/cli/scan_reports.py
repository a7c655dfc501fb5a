"""What `scan` and the merging of its shards share: the summary, the reports and the list of episodes to keep."""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from typing import Any, Iterable

from render_check.cli.arguments import Parser
from render_check.cli.outputs import Outputs, delivered, save_file
from render_check.datasets.finding_datasets import Dataset
from render_check.datasets.libraries import is_of_library
from render_check.documents import Document
from render_check.environment import describe_environment
from render_check.files import is_stream
from render_check.findings import Exit, InputError
from render_check.report.scan_text import print_scan, scan_headline
from render_check.report.terminal import Printer
from render_check.scanning.jobs import start_launcher
from render_check.scanning.results import ScanResult
from render_check.scanning.run import result_of
from render_check.scanning.shards import gather
from render_check.scanning.showing import add_evidence
from render_check.scanning.store import Store


def add_keep(parser: Parser) -> None:
    parser.add_argument("--keep", type=Path, metavar="FILE", help="write a scan's sound episodes to this JSON file")


def refuse_writing_into(datasets: list[Dataset], files: dict[str, Path]) -> None:
    homes = {Path(os.path.realpath(dataset.path)): dataset.name for dataset in datasets}
    for flag, path in files.items():
        real = Path(os.path.realpath(path))
        if not is_stream(path) and (
            name := next((homes[each] for each in (real, *real.parents) if each in homes), None)
        ):
            raise InputError(f"{flag} would write into the dataset {name}; name a file outside it")


def deliver(result: ScanResult, outputs: Outputs, keep: Path | None, **fields: Any) -> Exit:
    # A shard beyond the last episode has nothing to do, and that is no fault.
    is_idle = "shard" in fields and not result.findings
    code = Exit.SOUND if is_idle else result.exit_code
    lacks_library = any(is_of_library(found.message) for found in result.findings)
    if "shard" not in fields and not lacks_library and not any(any(each.frames) for each in result.datasets):
        code = Exit.BAD_INPUT
    print_scan(result, code, Printer())
    outputs.save(outputs.document(code, headline=scan_headline(result), **vars(result), **fields))
    if keep:
        sound = {dataset.name: dataset.sound_episodes for dataset in result.datasets}
        save_file(keep, (json.dumps({"written_by": "render-check", "sound_episodes": sound}, indent=1) + "\n").encode())
        delivered.add(keep)
    return code


def merge_shards(reports: Iterable[tuple[str, Document]], outputs: Outputs, files: dict[str, Path]) -> Exit:
    with contextlib.closing(Store(None)) as store:
        datasets, settings, gaps = gather(reports, store)
        refuse_writing_into(datasets, files)
        result = result_of(datasets, store, settings)
        result.findings += gaps
        with start_launcher(dataset.format for dataset in datasets) as launcher:
            add_evidence(result, datasets, store, launcher)
    return deliver(result, outputs, files.get("--keep"), environment=describe_environment())
