"""`render-check merge`."""

from __future__ import annotations

from pathlib import Path

from render_check.baseline import read_baseline
from render_check.cli.arguments import Parser
from render_check.cli.outputs import Outputs, split_outputs
from render_check.cli.replacing import is_among, is_keep_list, report_kind
from render_check.cli.scan_reports import add_keep, merge_shards
from render_check.cluster.conclusion import conclude
from render_check.cluster.merge import KINDS, Merger
from render_check.documents import read_document
from render_check.environment import describe_environment
from render_check.files import Walk, identity, walk
from render_check.findings import InputError
from render_check.report.merged_text import print_merged
from render_check.report.progress import show_progress
from render_check.report.terminal import Printer


def _walk(folder: Path) -> Walk:
    found = walk(folder, (".json",), hidden_folders=True, each_once=True)
    if not found.files and not found.problems:
        raise InputError(f"{folder} holds no .json file")
    return found


def _is_merged(path: Path) -> bool:
    kind = report_kind(path)
    return kind == "merged" or (kind == "scan" and "shard" not in read_document(path))


def _shards(named: list[Path], found: list[Path]) -> list[Path]:
    """The reports of scans, if those are what is to be merged. A folder may also hold an earlier merge of them."""
    first = next(iter([*named, *found]), None)
    if first is None or report_kind(first) != "scan" or (not named and any(report_kind(f) in KINDS for f in found)):
        return []
    return [*named, *(path for path in found if report_kind(path) == "scan" and not _is_merged(path))] or [first]


def main(arguments: list[str]) -> int:
    parser = Parser("merge", "Merge many nodes' reports into a node-by-GPU table, and point at the odd one out.")
    parser.add_argument("reports", nargs="+", type=Path, metavar="REPORT", help="a JSON report, or a folder of them")
    parser.add_baseline()
    add_keep(parser)
    parser.add_reports()
    parsed = parser.parse_args(arguments)
    named = [path for path in parsed.reports if not path.is_dir()]
    walks = [_walk(path) for path in parsed.reports if path.is_dir()]
    found = [file for each in walks for file in each.files]
    # The last merge's report may lie among those that it was made from.
    last = parsed.json and is_among(parsed.json, found) and _is_merged(parsed.json)
    inputs = [file for file in found if not (last and identity(file) == identity(parsed.json))]
    inputs = [file for file in inputs if not is_keep_list(file)]
    outputs, environment, merger = Outputs(parsed, "merge", arguments, inputs), describe_environment(), Merger()
    if shards := _shards(named, inputs):
        if parsed.baseline:
            raise InputError("--baseline does not go with the shards of a scan")
        outputs.change_kind("scan")
        outputs.withdraw()
        reports = ((str(path), read_document(path)) for path in shards)
        return merge_shards(reports, outputs, split_outputs("merge", arguments)[0])
    if parsed.keep:
        raise InputError("--keep goes with the shards of a scan")
    baseline = parsed.baseline and read_baseline(parsed.baseline, "merged")
    outputs.reserve(environment=environment, findings=[])
    explicit = set(named)
    for each in walks:
        for path, problem in each.problems.items():
            merger.add_missing(path.name, problem, "bad-report")
    paths = {identity(path): path for path in inputs + named}.values()
    with show_progress("Merging", "reports") as show:
        for done, path in enumerate(paths):
            show(done, len(paths), "")
            try:
                document = read_document(path)
                # A nightly folder also holds the doctor's and the memory check's reports.
                if path in explicit or document["kind"] in KINDS:
                    merger.add(document, str(path))
            except InputError as error:
                merger.add_missing(path.name, str(error), "bad-report")
    code, fields = conclude(merger, environment, baseline, complete=True)
    merged = outputs.document(code, **fields)
    print_merged(merged, Printer())
    outputs.save(merged)
    return code
