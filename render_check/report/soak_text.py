"""A soak's report for a person: what was done on each device, each fault, and what the result means."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from render_check.devices.backends import driver_of, place_of, where_checked
from render_check.findings import Exit
from render_check.matrix.results import Result
from render_check.memory import formatting
from render_check.report.baseline_text import print_difference
from render_check.report.terminal import Printer
from render_check.soak.run import SoakReport
from render_check.soak.verdicts import meaning
from render_check.soak.worker import UNPROVED
from render_check.wording import counted


def print_soak(report: SoakReport, difference: dict[str, Any] | None, out: Printer) -> None:
    devices = {place_of(device): device for device in report.environment.get("devices", [])}
    for result in report.results:
        device = devices[result.place]
        out.line((f"{result.place}: {device['renderer']}", "bold"), f", {driver_of(device)}")
        out.item(what_was_done(vars(result)))
        for series in (each for each in report.series if each.of == result.place):
            peak = formatting.amount(max(series.y))
            out.item(f"{formatting.name(series)}: up to {peak}, {formatting.verdict(series)}.")
        for found in (each for each in result.findings if each.code != "skipped"):
            out.finding(found)
        if result.stacks:
            out.field("stacks", result.stacks, 2, wrap=False)
        elif result.failed and result.output:
            out.field("output", result.output, 2, wrap=False)
        if result.images:
            out.field("images", f"{Path(result.images['diff']).parent}/{{golden,observed,diff}}.png", 2, wrap=False)
        out.line()
    print_difference(difference, out)
    for found in report.findings:
        out.finding(found)
    out.verdict(report.exit_code, soak_headline(report))


def what_was_done(result: dict[str, Any]) -> str:
    checks = result["checks"]
    text = (
        f"In {formatting.duration(result['seconds'])}, {checks['states']:,} new states were each drawn twice, by "
        f"{counted(checks['renderers'], 'renderer')} in turn. The reference frame was compared "
        f"{counted(checks['references'], 'time')}, and depth with the rays {counted(checks['ray_checks'], 'time')}."
    )
    text += f" {checks['training_steps']:,} steps of training ran beside it." * bool(checks["training_steps"])
    unproved = f" {checks['unproved']:,} frames were not proved, as {UNPROVED}."
    return text + unproved * bool(checks["unproved"])


def _first_fault(result: Result) -> str:
    first, checks = result.findings[0], result.checks
    when = "" if first.step is None else f" (the first fault: frame {first.step:,}, after {first.time:.1f} s)"
    rate = f"; {meaning(checks)}" * bool(checks["faulty"] and checks["checked"])
    where = "" if first.message.startswith(result.place) else f"on {result.place}, "
    return f"{where}{first.message}{when}{rate}"


def soak_headline(report: SoakReport) -> str:
    if failed := [result for result in report.results if result.failed]:
        return _first_fault(failed[0]) + f"; and {counted(len(failed) - 1, 'more device')} failed" * (len(failed) > 1)
    totals = {name: sum(each.checks[name] for each in report.results) for name in ("checked", "faulty", "unproved")}
    shown = meaning(totals)
    if report.exit_code == Exit.SOUND:
        unproved = f"; {totals['unproved']:,} more frames could not be proved" * bool(totals["unproved"])
        warnings = sum(len(result.findings) for result in report.results)
        return (
            shown
            + unproved
            + (f"; all were drawn{where}" if (where := where_checked(report.environment)) else "")
            + f"; {counted(warnings, 'warning')}" * bool(warnings)
        )
    reasons = [found.message for found in report.findings if found.severity == "error"]
    reasons += [found.message for result in report.results for found in result.findings if found.code == "unknown-look"]
    rest = f"; {'in what was soaked' if report.complete else 'so far'}, {shown}" * bool(totals["checked"])
    return (reasons or ["the soak has not finished, or was killed"])[0].rstrip(".") + rest
