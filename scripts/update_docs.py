"""Write the docs' generated tables from the code. With --check, change nothing, and exit 1 if one is out of date."""

from __future__ import annotations

import argparse
import contextlib
import json
import re
import sys
from pathlib import Path
from typing import Any, Iterable, Sequence
from unittest import mock

from render_check.cli import main as entry
from render_check.cli.arguments import REPORT_FLAGS, Parser
from render_check.codes import CODES

ROOT = Path(__file__).resolve().parent.parent
SCHEMA = json.loads((ROOT / "render_check/report/schema.json").read_text())


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def keys(part: dict[str, Any]) -> str:
    return table(("Key", "Holds"), ((f"`{key}`", each["description"]) for key, each in part["properties"].items()))


def flags(command: str) -> str:
    with mock.patch.object(Parser, "print_help", autospec=True) as shown, contextlib.suppress(SystemExit):
        entry.main([*command.split(), "--help"])
    (parser,), rows = shown.call_args.args, []
    for each in parser._actions:
        value = each.metavar or "|".join(each.choices or ())
        if {"--help", *REPORT_FLAGS}.isdisjoint(each.option_strings):
            rows.append((f"`{' '.join([*each.option_strings, value]).strip()}`", (each.help or "") % vars(each)))
    described = f"### {parser.prog}\n\n{' '.join(parser.description.split())}\n"
    return f"{described}\n{table(('Argument', 'Meaning'), rows)}" if rows else described


TABLES = {
    "codes": lambda: table(("Code", "Meaning"), ((f"`{code}`", meaning) for code, (meaning, _) in CODES.items())),
    "flags": lambda: "\n".join(map(flags, ("", *entry.COMMANDS))),
    "report": lambda: keys(SCHEMA),
    "result": lambda: keys(SCHEMA["$defs"]["result"]),
    "finding": lambda: keys(SCHEMA["$defs"]["finding"]),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    page = ROOT / "docs/reference.md"
    before = page.read_text()
    after = re.sub(
        r"<!-- generated: (\w+) -->.*?<!-- end -->",
        lambda block: f"<!-- generated: {block[1]} -->\n{TABLES[block[1]]()}<!-- end -->",
        before,
        flags=re.DOTALL,
    )
    if parser.parse_args().check:
        return int(after != before)
    page.write_text(after)
    return 0


if __name__ == "__main__":
    sys.exit(main())
