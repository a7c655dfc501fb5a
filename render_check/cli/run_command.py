"""`render-check run`."""

from __future__ import annotations

import argparse
import os
import sys
from dataclasses import replace

from render_check.cli.arguments import Parser, own_options
from render_check.cli.outputs import Outputs, run_folder
from render_check.contexts.children import watched_environment
from render_check.contexts.journal import Tally, read_journals
from render_check.devices.backends import BACKENDS
from render_check.environment import describe_environment
from render_check.files import scratch_folder
from render_check.findings import CannotCheck, Exit, Finding, InputError, check_codes, finding
from render_check.isolation.exits import describe_exit, keeping_returncode, shell_code
from render_check.isolation.foreground import run_in_foreground
from render_check.isolation.signals import unless_interrupted
from render_check.report.run_evidence import save_pictures
from render_check.report.run_text import LiveFindings, print_run, run_headline
from render_check.report.terminal import Printer


def _parse(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Our options, and the program's words, which start at the script or at -m and are never looked into."""
    parser = Parser("run", "Run a Python program, and name the lines that corrupt its frames.")
    parser.usage = (
        "%(prog)s [--fix] [--ignore CODE] [--json FILE] [--html FILE] [--junit FILE] (SCRIPT | -m MODULE) [ARGS ...]"
    )
    parser.add_argument("--fix", action="store_true", help="prevent the faults, as render_check.protect() does")
    parser.add_argument(
        "--ignore",
        action="extend",
        type=lambda text: text.split(","),
        default=[],
        metavar="CODE",
        help="leave out a finding code that you have judged",
    )
    parser.add_reports()
    end = own_options("run", arguments)
    parsed, program = parser.parse_args(arguments[:end]), arguments[end + (arguments[end : end + 1] == ["--"]) :]
    check_codes(parsed.ignore)
    if not program or program == ["-m"]:
        raise InputError("name the program: render-check run SCRIPT [ARGS], or render-check run -m MODULE [ARGS]")
    if not program[0].startswith("-") and not os.path.exists(program[0]):
        hint = "; leave out the word python" if program[0].startswith("python") else ""
        raise InputError(f"{program[0]} does not exist{hint}")
    return parsed, program


def _anything_checked(tally: Tally) -> bool:
    """A guard checks frames from any renderer."""
    return bool(tally.frames or tally.checks["pixels"])


def _findings(tally: Tally, ignored: list[str]) -> list[Finding]:
    """Without the warnings that a later error made redundant."""
    kept = [found for found in tally.findings if found.code not in ignored]
    errors = {found.code for found in kept if found.severity == "error"}
    findings = [each for each in kept if each.severity == "error" or each.code not in errors & {"freed-under-other"}]
    if not _anything_checked(tally) and not errors:
        findings.append(finding("nothing-rendered", "nothing was rendered, so nothing was checked", severity="warning"))
    return findings


def _why_nothing_rendered(out: Printer) -> list[Finding]:
    from render_check.doctor.startup_failure import diagnose_backend  # not at the top, where it would delay every start

    out.line("render-check: the program failed before its first frame; trying the backend alone (Ctrl-C skips this)")
    # Only suspected: the program may have failed for a reason of its own.
    return [replace(found, severity="warning") for found in diagnose_backend(None)]


def main(arguments: list[str]) -> int:
    parsed, program = _parse(arguments)
    facts = {"environment": describe_environment(), "program": program, "fix": parsed.fix, "ignored": parsed.ignore}
    outputs = Outputs(parsed, "run", arguments)
    outputs.reserve(findings=[], **facts)
    out = Printer(sys.stderr)
    try:
        with scratch_folder() as folder:
            environment = watched_environment(os.environ, folder, fix=parsed.fix)
            live = LiveFindings(folder, out, parsed.ignore)
            returncode = run_in_foreground([sys.executable, *program], environment, lambda _pid: live.update())
            with keeping_returncode(returncode):
                tally = read_journals(folder)
                images = save_pictures(
                    folder, {each.code for each in _findings(tally, parsed.ignore)}, run_folder(None)
                )
    except OSError as error:
        raise CannotCheck(f"cannot watch the program: {error}") from error
    with keeping_returncode(returncode):
        findings = _findings(tally, parsed.ignore)
        faulty = any(found.severity == "error" for found in findings)
        if returncode > 0 and not tally.frames and not faulty and os.environ.get("MUJOCO_GL") in BACKENDS:
            findings += unless_interrupted(lambda: _why_nothing_rendered(out), [])
        watched = _anything_checked(tally) and all(found.code != "check-failed" for found in tally.findings)
        code = Exit.FAULT if faulty else Exit.SOUND if watched and not returncode else Exit.UNCHECKED
        headline = run_headline(tally, findings, describe_exit(returncode), fix=parsed.fix)
        print_run(tally, findings, images, headline, code, out)
        fields = {**vars(tally), "findings": findings, "images": images, "returncode": returncode, "headline": headline}
        outputs.save(outputs.document(code, **facts, **fields))
    return shell_code(returncode) or code
