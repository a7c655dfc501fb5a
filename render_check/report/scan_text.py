"""A scan for a person: a few lines for each dataset, and the verdict last."""

from __future__ import annotations

from render_check.findings import Exit, Finding
from render_check.grouping import grouped
from render_check.report.terminal import STYLES, Printer
from render_check.scanning.results import GAPS, ScanResult
from render_check.wording import counted

_MOST_FINDINGS = 12
# With more datasets than this, only those that have a finding are shown.
_MOST_DATASETS = 12


def print_scan(result: ScanResult, code: Exit, out: Printer) -> None:
    by_dataset = grouped(result.findings, lambda found: found.dataset)
    shown = [each for each in result.datasets if each.name in by_dataset or len(result.datasets) <= _MOST_DATASETS]
    for dataset in shown:
        counts = {"episode": len(dataset.episodes), "frame": sum(dataset.frames), "camera": len(dataset.cameras)}
        extent = ", ".join(counted(count, thing) for thing, count in counts.items())
        out.line((dataset.name, "bold"), f": {dataset.format}, {extent}")
        _print_findings(by_dataset.get(dataset.name, []), out)
        if dataset.checked:
            out.line((f"  checked: {'; '.join(dataset.checked)}", "dim"))
        for text in dataset.not_checked:
            out.line((f"  not checked: {text}", "dim"))
        out.line()
    _print_findings(by_dataset.get("", []), out)
    for fix in list(dict.fromkeys(found.fix for found in result.findings if found.fix))[:4]:
        out.field("fix", fix, 0)
    out.verdict(code, scan_headline(result))


def _print_findings(findings: list[Finding], out: Printer) -> None:
    for found in sorted(findings, key=lambda each: each.severity)[:_MOST_FINDINGS]:
        style = "bold red" if found.severity == "error" else STYLES["warning"]
        where = f" {found.place}:" * bool(found.place)
        out.line("  ", (f"{found.severity} [{found.code}]", style), f"{where} {found.message}{out.times(found)}")
    if len(findings) > _MOST_FINDINGS:
        out.line(f"  ... and {len(findings) - _MOST_FINDINGS:,} more; --json and --html have them")


def scan_headline(result: ScanResult) -> str:
    count = sum(len(each.episodes) for each in result.datasets)
    errors = (found for found in result.findings if found.severity == "error" and found.code not in GAPS)
    corrupt = {(found.dataset, found.episode) for found in errors if found.episode is not None}
    gaps = [found for found in result.findings if found.code in GAPS]
    unread = f" {counted(len(gaps), 'part')} could not be checked, such as: {gaps[0].message}" if gaps else ""
    kinds = [[text.lstrip("0123456789, ") for text in each.checked] for each in result.datasets if each.checked]
    everywhere = [text for text in kinds[0] if all(text in each for each in kinds)] if kinds else []
    checked = f" Checked: {'; '.join(everywhere)}." * bool(everywhere)
    episodes, sound = counted(count, "episode"), len(result.sound_episodes)
    if result.exit_code == Exit.FAULT:
        verdict = f"corrupt frames were found in {len(corrupt):,} of {episodes}"
    elif sound == count:
        verdict = "the episode is sound" if count == 1 else f"all {episodes} are sound"
    else:
        verdict = f"only {sound:,} of {episodes} could be read whole and found sound"
    return f"{verdict}.{checked}{unread}"
