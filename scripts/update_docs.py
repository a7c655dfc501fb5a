"""Write the docs' generated tables from the code. With --check, change nothing, and exit 1 if one is out of date."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path
from typing import Sequence

from render_check.codes import CODES

DOCS = Path(__file__).resolve().parent.parent / "docs"
TABLES: dict[str, Sequence[Sequence[str]]] = {
    "codes": [("Code", "Meaning"), *((f"`{code}`", meaning) for code, (meaning, _) in CODES.items())],
}


def table(block: re.Match[str]) -> str:
    heading, *rows = (f"| {' | '.join(row)} |\n" for row in TABLES[block[1]])
    return f"<!-- generated: {block[1]} -->\n{heading}|---|---|\n{''.join(rows)}<!-- end -->"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    for page in sorted(DOCS.glob("*.md")):
        before = page.read_text()
        after = re.sub(r"<!-- generated: (\w+) -->.*?<!-- end -->", table, before, flags=re.DOTALL)
        if after != before and check:
            print(f"{page.name} is out of date")
            return 1
        if after != before:
            page.write_text(after)
    return 0


if __name__ == "__main__":
    sys.exit(main())
