"""`render-check list`."""

from __future__ import annotations

from render_check.cli.arguments import Parser
from render_check.codes import CODES
from render_check.findings import Exit
from render_check.goldens.scenes import SCENES
from render_check.matrix.patterns import PATTERNS
from render_check.renderers.table import APIS, RENDERERS
from render_check.report.terminal import Printer


def main(arguments: list[str]) -> int:
    Parser("list", "List the patterns, APIs, renderers, scenes and finding codes.").parse_args(arguments)
    sections = {
        "Required patterns": {name: each.summary for name, each in PATTERNS.items() if each.required},
        "Hazards": {name: each.summary for name, each in PATTERNS.items() if not each.required},
        "APIs": {name: api.summary + ("" if api.installed() else " (not installed)") for name, api in APIS.items()},
        "Renderers": {
            name: row.title + " (not installed)" * (not row.api.installed()) for name, row in RENDERERS.items()
        },
        "Scenes": {name: scene.summary for name, scene in SCENES.items()},
        "Finding codes": {code: meaning for code, (meaning, _) in CODES.items()},
    }
    out = Printer()
    for heading, rows in sections.items():
        out.line((heading, "bold"))
        for name, summary in rows.items():
            out.line(f"  {name:<23}{summary}")
    return Exit.SOUND
