"""What changed since the baseline, for a person."""

from typing import Any

from render_check.environment import moment
from render_check.report.terminal import Printer

_MOST_LINES = 12


def print_difference(difference: dict[str, Any] | None, out: Printer) -> None:
    if not difference:
        return
    out.line()
    out.line((f"Since the baseline of {moment(difference['time'])}", "bold"))
    sections = {"changed": ["{}: {} > {}".format(*change) for change in difference["changes"]]}
    for name in ("worse", "better"):
        broken_first = sorted(difference[name], key=lambda change: change["now"] in (None, "skipped"))
        sections[name] = [
            f"{each['place']} {each['api']} {each['pattern']}: {each['before'] or 'absent'} > {each['now'] or 'absent'}"
            for each in broken_first
        ]
    for name, lines in sections.items():
        more = [f"and {len(lines) - _MOST_LINES} more"] * (len(lines) > _MOST_LINES)
        out.field(name, "\n".join(lines[:_MOST_LINES] + more) or "nothing", 2, wrap=False)
