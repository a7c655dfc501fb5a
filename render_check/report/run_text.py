"""The findings of a watched program, for a person: what went wrong, where, and the fix."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

from render_check.contexts.journal import Tally, read_entries
from render_check.findings import Exit, Finding
from render_check.report.terminal import Printer
from render_check.wording import counted

# More than this is one mistake seen from many lines. The JSON has them all.
_MOST_SHOWN = 10
_UPDATE_SECONDS = 0.5


class LiveFindings:
    """Shows each error as it is found, because the program may run for days, or hang."""

    def __init__(self, folder: Path, out: Printer, ignored: list[str]) -> None:
        self._folder, self._out, self._ignored = folder, out, ignored
        self._sizes: dict[Path, int] = {}
        self.shown: list[Finding] = []
        self._due = 0.0

    def update(self) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _UPDATE_SECONDS
        for file in self._folder.glob("*.jsonl"):
            size = file.stat().st_size
            if self._sizes.get(file) != size:
                self._sizes[file] = size
                for found in (entry.finding for entry in read_entries(file) if entry.finding.code not in self._ignored):
                    if found.severity == "error" and found not in self.shown and len(self.shown) < _MOST_SHOWN:
                        self.shown.append(found)
                        self._out.line(("render-check: ", "bold"), found.explain().partition("\n  fix:")[0])


def _by_line(findings: list[Finding]) -> list[Finding]:
    """Those that differ only in how their lines were reached, added up."""
    merged: dict[tuple[str, ...], Finding] = {}
    for found in findings:
        key = found.code, found.message, *map(str, found.sites)
        merged[key] = replace(found, count=found.count + merged[key].count) if key in merged else found
    return list(merged.values())


def print_run(
    tally: Tally, findings: list[Finding], images: dict[str, dict[str, str]], headline: str, code: Exit, out: Printer
) -> None:
    for found in sorted(findings, key=lambda found: found.severity)[:_MOST_SHOWN]:
        out.line()
        out.finding(found)
        if found.code in images:
            out.field(
                "images", f"{Path(images[found.code]['diff']).parent}/{{golden,observed,diff}}.png", 2, wrap=False
            )
    repairs = _by_line(tally.repairs)
    for found in repairs[:_MOST_SHOWN]:
        out.line()
        out.line((f"repaired [{found.code}]", "green"), f" {found.message}{out.times(found)}")
        for site in found.sites:
            out.line(f"  {site}")
    if hidden := sum(max(0, len(each) - _MOST_SHOWN) for each in (findings, repairs)):
        out.line(f"... and {hidden} more; --json has them all")
    out.line()
    for line in tally.streams:
        out.line(f"render-check: {line}")
    out.verdict(code, headline, prefix="render-check: ")


def run_headline(tally: Tally, findings: list[Finding], ending: str, *, fix: bool) -> str:
    errors, repairs = sum(found.severity == "error" for found in findings), sum(each.count for each in tally.repairs)
    counts = [counted(errors, "fault") if errors else "no fault"]
    if warnings := len(findings) - errors:
        counts.append(counted(warnings, "warning"))
    if fix:
        counts.append(counted(repairs, "repair"))
    extent = f"{counted(tally.frames, 'frame')} from {counted(tally.processes, 'process', 'processes')}"
    if unwatched := sum(found.count for found in findings if found.code == "not-watched"):
        extent += f", and {counted(unwatched, 'more process', 'more processes')} could not be watched"
    return f"{', '.join(counts)} in {extent}; the program {ending}{_checks_made(tally)}"


def has_idle_guards(tally: Tally) -> bool:
    return bool(tally.checks["guards"] and not tally.checks["verified"])


def _checks_made(tally: Tally) -> str:
    checks = tally.checks
    if not tally.frames:
        only_pixels = ". Only pixels were checked, so no frame is proved: no renderer was seen"
        return only_pixels if checks["pixels"] else ""
    contexts = "GL contexts, and " * bool(checks["contexts"])
    made = f". Checked: {contexts}the picture against the state in {counted(checks['state'], 'frame')}"
    if checks["pixels"] or checks["guards"]:
        made += f". Proved to be their renders: {checks['tracing']:,} of {counted(checks['pixels'], 'observed frame')}"
        return f"{made}. The program's guards verified no step" if has_idle_guards(tally) else made
    return f"{made}. Not checked: the observations, as there was no gymnasium env with images and no guard"
