"""`render-check doctor`."""

from __future__ import annotations

import os
from pathlib import Path

from render_check.cli import arguments as kinds
from render_check.cli.outputs import Outputs
from render_check.devices.backends import BACKENDS
from render_check.doctor.examine import examine
from render_check.doctor.gather import DEFAULT_TIMEOUT, Probing
from render_check.doctor.layers import report_fields, without_home
from render_check.doctor.preamble import read_preamble, sets_backend_to
from render_check.environment import describe_environment
from render_check.report.doctor_text import doctor_headline, print_doctor
from render_check.report.terminal import Printer


def main(arguments: list[str]) -> int:
    parser = kinds.Parser(
        "doctor", "Say why headless rendering does not start, or is not on the GPU, and how to mend it."
    )
    add = parser.add_argument
    add("script", nargs="?", type=Path, metavar="SCRIPT", help="first run its imports and the variables that it sets")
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
    diagnosis = examine(variables, Probing(parsed.timeout, script=script, preamble=preamble))
    document = outputs.document(diagnosis.exit_code, **report_fields(diagnosis, environment))
    document["headline"] = doctor_headline(document)
    print_doctor(document, Printer())
    outputs.save(document)
    return diagnosis.exit_code
