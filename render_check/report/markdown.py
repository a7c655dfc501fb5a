"""A short summary of a report, for a CI job's page."""

from __future__ import annotations

import re
from collections.abc import Sequence

from render_check.documents import Document
from render_check.findings import Finding
from render_check.report.baseline_text import CHANGE_COLUMNS, change_rows
from render_check.report.checks import checks_of, headline, verdict_word
from render_check.report.junit import xml_text

# GitHub takes 1 MiB a step, and a person takes less.
_MOST_ROWS = 20
_LONGEST_TEXT = 400


def _text(text: object) -> str:
    """Every mark that Markdown or HTML could act on becomes a character reference."""
    line = " ".join(xml_text(str(text)).split())[:_LONGEST_TEXT]
    return re.sub(r"[\\`*_\[\]<>|&~#!@$]|:(?=//)|\.(?<=www\.)", lambda match: f"&#{ord(match[0])};", line)


def _table(title: str, heading: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    if not rows:
        return []
    lines = [heading, ["---"] * len(heading), *([_text(cell) for cell in row] for row in rows[:_MOST_ROWS])]
    more = [f"\nAnd {len(rows) - _MOST_ROWS} more."] * (len(rows) > _MOST_ROWS)
    return ["", f"**{title}**", "", *(f"| {' | '.join(line)} |" for line in lines), *more]


def to_markdown(document: Document) -> bytes:
    failed = [
        (check.group, check.name, check.message) for check in checks_of(document)[1:] if check.outcome == "failed"
    ]
    findings = [
        (each.severity, each.code, f"{each.place}: " * bool(each.place) + each.message, each.fix)
        for each in map(Finding.from_json, document.get("findings", []))
    ]
    lines = [f"### render-check {_text(document['kind'])}: {verdict_word(document)}", "", _text(headline(document))]
    lines += _table("Failed", ["Where", "What", "Seen"], failed)
    lines += _table("Findings", ["Severity", "Code", "Seen", "Fix"], findings)
    if difference := document.get("baseline"):
        for title in ("worse", "better"):
            lines += _table(f"{title.capitalize()} than the baseline", CHANGE_COLUMNS, change_rows(difference[title]))
        lines += _table("Changed since the baseline", ["What", "Before", "Now"], difference["changes"])
    return ("\n".join(lines) + "\n\n").encode()
