"""What changed since the baseline, for a person."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from render_check.environment import moment
from render_check.report.terminal import Printer
from render_check.wording import counted

_MOST_LINES = 12
CHANGE_COLUMNS = ("Case", "Before", "Now", "Since")


def change_rows(changes: Iterable[Mapping[str, Any]]) -> list[tuple[str, str, str, str]]:
    """A case that broke comes first: it says more than those that were skipped because of it."""
    return [
        ("{place} {api} {pattern}".format(**c), c["before"] or "absent", c["now"] or "absent", moment(c["since"]))
        for c in sorted(changes, key=lambda change: change["now"] in (None, "skipped"))
    ]


def change_lines(changes: Iterable[Mapping[str, Any]]) -> list[str]:
    return [f"{case}: {before} > {now}" for case, before, now, _ in change_rows(changes)]


def print_difference(difference: dict[str, Any] | None, out: Printer) -> None:
    if not difference:
        return
    out.line()
    out.line((f"Since the baseline of {moment(difference['time'])}", "bold"))
    sections = {"changed": ["{}: {} > {}".format(*change) for change in difference["changes"]]}
    sections.update({name: change_lines(difference[name]) for name in ("worse", "better")})
    for name, lines in sections.items():
        more = [f"and {len(lines) - _MOST_LINES} more"] * (len(lines) > _MOST_LINES)
        out.field(name, "\n".join(lines[:_MOST_LINES] + more) or "nothing", 2, wrap=False)
    alarms = [bool(case[3]) for each in difference.get("carried", []) for case in each["cases"] * len(each["places"])]
    if alarms:
        text = (
            f"{counted(len(alarms), 'case')} that this run did not check in full, of which {sum(alarms)} had got worse"
        )
        out.field("carried", text, 2)
