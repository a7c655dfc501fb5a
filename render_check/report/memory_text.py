"""A memory report for a person: each series, the capacity, the findings, and the verdict last."""

from __future__ import annotations

import itertools
import sys
import time

from render_check.devices.backends import place_of
from render_check.findings import Exit
from render_check.memory import after_close, batches, formatting
from render_check.memory.results import COUNTED, QUANTITIES, Capacity, Cost, LogColumns, MemoryReport, Series
from render_check.memory.watch import ProgramWatch
from render_check.report.terminal import Printer
from render_check.wording import counted

_STYLES = {"leak": "bold red", "too-short": "yellow", "held-until-gc": "yellow", "held-until-reset": "yellow"}
_PIPED_LIVE_SECONDS = 60.0
_MOST_NAMED = 12
# Less than this, in the live line, is only jitter.
_WORTH_NAMING_BYTES = 4e6


def print_memory(report: MemoryReport, out: Printer) -> None:
    for device in report.environment.get("devices", []):
        out.line((f"{place_of(device)}: {device['renderer']}", "bold"))
    if report.log_columns:
        _print_columns(report.log_columns, out)
    twins = {(each.of, each.per, each.quantity): each for each in report.series if each.rendering is False}
    shown = (each for each in report.series if each.rendering is not False)
    for (name, per), grouped in itertools.groupby(shown, lambda each: (each.of, each.per)):
        group = list(grouped)
        span = group[0].x[-1] - (group[0].x[0] if group[0].rendering is None else 0)
        out.line()
        length = formatting.duration(span) if per == "second" else f"{span:,.0f} {per}s"
        out.line((name, "bold"), f": {length}" + " of create and close, read after closing" * (per == "cycle"))
        quiet = [s for s in group if s.quantity in (*COUNTED, "shared") and s.trend.verdict in ("flat", "levelled-off")]
        for series in group:
            if series not in quiet:
                _print_series(series, twins.get((name, per, series.quantity)), out)
        if quiet:
            out.line((f"  no growth in {', '.join(QUANTITIES[series.quantity] for series in quiet)}", "dim"))
    for renderers in sorted(report.renderers, key=lambda each: -each.most_alive)[:_MOST_NAMED]:
        out.line()
        out.line((renderers.of, "bold"), f": up to {counted(renderers.most_alive, 'GL context')} alive at once")
        out.sites(renderers.sites, 2)
    for capacity in report.capacity:
        _print_capacity(capacity, out)
    for closed in report.after_close:
        out.line()
        out.line((closed.of, "bold"), ": after it is closed")
        for sentence in after_close.describe(closed):
            out.item(sentence)
    out.line()
    for found in report.findings:
        out.finding(found)
    out.verdict(report.exit_code, memory_headline(report))


def _print_columns(read: LogColumns, out: Printer) -> None:
    memory = [f"{each.name} in {each.unit}" + " (free, so a fall is growth)" * each.free for each in read.memory]
    times = read.time or ["none, so the rows are taken in order"]
    parts = {"Time": times, "Memory": memory, "Grouped by": read.groups, "Not judged": read.not_judged}
    for label, names in parts.items():
        if names:
            more = f", and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
            out.line((f"{label}: ", "bold"), ", ".join(names[:_MOST_NAMED]) + more)


def _print_series(series: Series, twin: Series | None, out: Printer) -> None:
    peak = formatting.amount(max(series.y), series.quantity)
    style = _STYLES.get(series.trend.verdict, "green")
    out.line(f"  {formatting.name(series):<17} up to {peak:<9} ", (formatting.verdict(series), style))
    if twin:
        out.line(
            (
                f"    {'rendering off':<15} up to {formatting.amount(max(twin.y), twin.quantity):<9} "
                f"{formatting.verdict(twin)}",
                "dim",
            )
        )


def describe_cost(cost: Cost) -> str:
    further = "" if cost.further is None else f", each further one {formatting.amount(cost.further)}"
    together = "" if cost.fit_in_one_process is None else f"{cost.fit_in_one_process:,} fit in one process, and "
    return (
        f"the first env takes {formatting.amount(cost.first)}{further}{' (device-wide)' * cost.device_wide}. "
        f"In {formatting.amount(cost.room)}, {together}{cost.fit_as_processes:,} with a process each"
    )


def _print_capacity(capacity: Capacity, out: Printer) -> None:
    out.line()
    out.line((capacity.of, "bold"), ": capacity")
    for cost in capacity.costs:
        out.line(f"  {QUANTITIES[cost.quantity]}: {describe_cost(cost)}")
    for each in capacity.batch:
        out.line(f"  {QUANTITIES[each.quantity]}: {batches.describe(each)}")
    if capacity.savings:
        out.line("  Each further env, measured again with a change to <visual>; shadows and edges then look different:")
    for saving in capacity.savings:
        costs = ", ".join(f"{formatting.amount(cost)} {QUANTITIES[name]}" for name, cost in saving.further.items())
        out.line(f"    {saving.change + ':':<30}{costs}  ", (saving.xml, "dim"))


def memory_headline(report: MemoryReport) -> str:
    if report.exit_code == Exit.SOUND:
        held = any(found.code == "held-until-gc" for found in report.findings)
        other = "it fits" if report.capacity else "what stays after close() was measured, and leaks were not looked for"
        return "no leak was seen" + ", but memory waits for gc.collect()" * held if report.series else other
    fault = report.exit_code == Exit.FAULT
    reasons = [
        found.message
        for found in report.findings
        if found.severity == "error" or (not fault and found.code in ("too-short", "leak"))
    ]
    return (reasons or ["the run did not finish"])[0] + f" (and {len(reasons) - 1} more)" * (len(reasons) > 1)


class LiveLine:
    """Redrawn in place on a terminal that is ours alone, and otherwise a plain line each minute."""

    def __init__(self, *, own_terminal: bool) -> None:
        self._in_place, self._out = own_terminal and sys.stderr.isatty(), Printer(sys.stderr)
        self._due = 0.0

    def show(self, watch: ProgramWatch) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (1 if self._in_place else min(_PIPED_LIVE_SECONDS, max(5, watch.seconds)))
        amounts = [f"{QUANTITIES[q]} {formatting.amount(watch.totals[q])}" for q in ("ram", "gpu") if q in watch.totals]
        processes = counted(watch.processes, "process", "processes")
        text = f"render-check: {formatting.duration(watch.seconds)}, {processes}, {', '.join(amounts)}"
        if (rise := watch.fastest_growing()) and rise[1] > _WORTH_NAMING_BYTES:
            text += f"; +{formatting.amount(rise[1])} in {rise[0]}"
        if self._in_place:
            self._out.overwrite(text)
        else:
            self._out.line((text, "dim"))

    def close(self) -> None:
        if self._in_place:
            self._out.overwrite("")
