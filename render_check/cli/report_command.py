"""`render-check report`."""

from __future__ import annotations

import os
from pathlib import Path

import jinja2

from render_check.cli.arguments import Parser
from render_check.cli.outputs import Outputs
from render_check.documents import read_document, refusing_damage
from render_check.findings import Exit, InputError
from render_check.report.checks import headline, verdict_word
from render_check.report.terminal import Printer


def _found(image: str, folder: Path) -> str:
    """A report names its images from where it was made, and may since have moved along with them."""
    parts = Path(image).parts
    places = [Path(image), *(folder.joinpath(*parts[start:]) for start in range(max(1, len(parts) - 1)))]
    return str(next((place for place in places if os.path.isfile(place)), image))


def main(arguments: list[str]) -> int:
    parser = Parser("report", "Write a stored JSON report in another form, and exit with its code.")
    parser.add_argument("report", type=Path, metavar="REPORT")
    parser.add_reports()
    parsed = parser.parse_args(arguments)
    outputs, document = Outputs(parsed, "report", arguments), read_document(parsed.report)
    try:
        with refusing_damage(parsed.report):
            for case in document.get("results", []) + document.get("pairs", []):
                case["images"] = {role: _found(path, parsed.report.parent) for role, path in case["images"].items()}
            Printer().line((verdict_word(document), "bold"), f": {headline(document)}")
            outputs.save(document)
    except jinja2.UndefinedError as error:
        raise InputError(f"{parsed.report} is damaged: {error}") from error
    return Exit(document["exit_code"])
