"""`render-check doctor`."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, Dict, Tuple

from render_check.cli import arguments as kinds
from render_check.cli.outputs import Outputs
from render_check.devices.backends import BACKENDS
from render_check.doctor.examine import examine
from render_check.doctor.gather import DEFAULT_TIMEOUT, Probing
from render_check.doctor.layers import report_fields, without_home
from render_check.doctor.preamble import read_preamble, sets_backend_to
from render_check.environment import describe_environment
from render_check.findings import CannotCheck, Exit, finding
from render_check.renderers.table import CLASSIC, RENDERERS, Renderer
from render_check.report.doctor_text import doctor_headline, print_doctor
from render_check.report.progress import show_progress
from render_check.report.terminal import Printer

_Result = Tuple[Exit, Dict[str, Any]]


def main(arguments: list[str]) -> int:
    parser = kinds.Parser(
        "doctor", "Say why headless rendering does not start, or is not on the GPU, and how to mend it."
    )
    add = parser.add_argument
    add("script", nargs="?", type=Path, metavar="SCRIPT", help="first run its imports and the variables that it sets")
    parser.add_names("--renderer", [*RENDERERS, "all"])
    add("--backend", choices=BACKENDS, help="as if MUJOCO_GL were this (default: the variables as they are)")
    add("--timeout", type=kinds.seconds, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="for each step of a probe")
    parser.add_reports()
    parsed = parser.parse_args(arguments)
    script = str(parsed.script.absolute()) if parsed.script else ""
    preamble = read_preamble(parsed.script, backend_given=bool(parsed.backend)) if script else []
    outputs = Outputs(parsed, "doctor", arguments)
    outputs.command = without_home(outputs.command)
    environment = describe_environment()
    outputs.reserve(environment=environment, findings=[])
    # Where the script sets that backend itself, the question is whether it does so in time.
    is_assumed = parsed.backend and not sets_backend_to(parsed.backend, preamble)
    variables = {**os.environ, **({"MUJOCO_GL": parsed.backend} if is_assumed else {})}
    probing, names = Probing(parsed.timeout, script=script, preamble=preamble), parsed.renderer or [CLASSIC]
    rows = [row for row in RENDERERS.values() if row.name in names or ("all" in names and row.api.installed())]
    with show_progress("Examining"):
        code, fields = _joined({row.name: _examine(row, variables, probing, environment) for row in rows})
    document = outputs.document(code, **fields)
    document["headline"] = doctor_headline(document)
    print_doctor(document, Printer())
    outputs.save(document)
    return code


def _examine(row: Renderer, variables: dict[str, str], probing: Probing, environment: dict[str, Any]) -> _Result:
    if row.is_classic:
        diagnosis = examine(variables, probing)
        return diagnosis.exit_code, report_fields(diagnosis, environment)
    # Not at the top: it needs numpy, and the classic doctor must work where that does not load.
    from render_check.doctor.renderer_exam import RendererExam
    from render_check.renderers.starting import not_installed

    reason = not_installed(row)
    try:
        if row.api.installed():
            found = RendererExam(row, probing.timeout, probing.script, probing.preamble).examine(variables)
            return found.exit_code, found.report_fields(environment)
    except CannotCheck as error:
        reason = finding("incomplete", str(error), fix=error.details)
    nothing: dict[str, Any] = {name: [] for name in ("layers", "egl_devices", "attempts")}
    return Exit.UNCHECKED, {"environment": environment, "findings": [asdict(reason)], **nothing}


def _joined(results: dict[str, _Result]) -> _Result:
    """Several renderers as one report, with each layer under its renderer's name."""
    (code, joined), *others = results.values()
    if not others:
        return code, joined
    every = [fields for _, fields in results.values()]
    for key in ("findings", "attempts", "egl_devices", "vulkan_devices"):
        joined[key] = [each for fields in every for each in fields.get(key, ())]
    joined["layers"] = [
        {**layer, "layer": f"{name} {layer['layer']}"} for name, (_, own) in results.items() for layer in own["layers"]
    ]
    codes = [code for code, _ in results.values()]
    return Exit.FAULT if Exit.FAULT in codes else max(codes), joined
