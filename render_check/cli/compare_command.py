"""`render-check compare`."""

from __future__ import annotations

from pathlib import Path

from render_check.cli.arguments import Parser
from render_check.cli.outputs import Outputs, run_folder
from render_check.environment import describe_environment
from render_check.findings import Exit
from render_check.frames.folders import Pair, compare_paths
from render_check.frames.kinds import KINDS
from render_check.report.progress import show_progress
from render_check.report.terminal import STYLES, Printer


def main(arguments: list[str]) -> int:
    parser = Parser("compare", "Judge an image against a reference, or a folder of images against another.")
    parser.add_argument("reference", type=Path, metavar="REFERENCE")
    parser.add_argument("observed", type=Path, metavar="OBSERVED")
    parser.add_argument("--exact", action="store_true", help="forgive only two levels, as for frames of one machine")
    parser.add_argument("--kind", choices=KINDS, help="what the images hold (default: guessed from the reference)")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="save golden, observed and diff images of each mismatch"
    )
    parser.add_reports()
    parsed = parser.parse_args(arguments)
    outputs = Outputs(parsed, "compare", arguments)
    outputs.withdraw()
    evidence = run_folder(parsed.out) if parsed.out or parsed.html else None
    with show_progress("Comparing", "images") as show:
        pairs = compare_paths(
            parsed.reference, parsed.observed, show, exact=parsed.exact, kind=parsed.kind, evidence=evidence
        )
    statuses = {pair.status for pair in pairs}
    code = Exit.BAD_INPUT if "error" in statuses else Exit.FAULT if "corrupt" in statuses else Exit.SOUND
    _print(pairs)
    findings = [found for pair in pairs for found in pair.findings]
    headline = f"{sum(pair.status == 'ok' for pair in pairs)} of {len(pairs)} images match"
    if len(pairs) > 1:
        Printer().line(headline)
    outputs.save(
        outputs.document(code, environment=describe_environment(), findings=findings, pairs=pairs, headline=headline)
    )
    return code


def _print(pairs: list[Pair]) -> None:
    out = Printer()
    words = {"ok": "match", "corrupt": "MISMATCH", "error": "not compared", "skipped": "not compared"}
    for pair in pairs:
        figures = f"SSIM {pair.ssim:.4f}, worst region {pair.worst_region_ssim:.3f}" if pair.ssim is not None else ""
        out.line((words[pair.status], STYLES[pair.status]), f"  {pair.name}  {figures}".rstrip())
        for found in pair.findings:
            out.finding(found, 2)
        if pair.images:
            out.field("diff", pair.images["diff"], wrap=False)
