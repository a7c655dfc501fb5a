"""`render-check run`."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import sys
from collections import Counter
from dataclasses import replace

from render_check.cli.arguments import Parser, own_options
from render_check.cli.outputs import Outputs, run_folder
from render_check.contexts.children import MARK, watched_environment
from render_check.contexts.journal import Tally, read_journals
from render_check.devices.backends import BACKENDS
from render_check.environment import describe_environment
from render_check.files import scratch_folder
from render_check.findings import CannotCheck, Exit, Finding, InputError, check_codes, finding
from render_check.isolation.exits import describe_exit, keeping_returncode, shell_code
from render_check.isolation.foreground import run_in_foreground
from render_check.isolation.signals import unless_interrupted
from render_check.isolation.unwatched import UnwatchedFinder
from render_check.report.run_evidence import save_pictures
from render_check.report.run_text import LiveFindings, has_idle_guards, print_run, run_headline
from render_check.report.terminal import Printer

# A process that only imports MuJoCo and draws one frame lives for a few of these.
_TICK_SECONDS = 0.05


def _parse(arguments: list[str]) -> tuple[argparse.Namespace, list[str], list[str]]:
    """Our options, and the program's words, which start at the script, at -m or after --, and are never looked into."""
    parser = Parser("run", "Run a program, and name the lines that corrupt the frames of any Python process in it.")
    parser.usage = "%(prog)s [OPTIONS] (SCRIPT | -m MODULE | -- COMMAND) [ARGS ...]"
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
        raise InputError("name the program: render-check run SCRIPT [ARGS], -m MODULE [ARGS] or -- COMMAND [ARGS]")
    return parsed, program, _command(program, may_be_any=arguments[end : end + 1] == ["--"])


def _command(program: list[str], *, may_be_any: bool) -> list[str]:
    """A Python script is run by this Python, even after --."""
    first = program[0]
    is_script = first.endswith(".py") and os.path.exists(first)
    if may_be_any and not is_script and not first.startswith("-") and shutil.which(first):
        return program
    if first.endswith((".sh", ".bash")) and os.path.exists(first):
        raise InputError(f"{first} is not a Python script; write: render-check run -- bash {shlex.join(program)}")
    if not first.startswith("-") and not os.path.exists(first):
        hint = f"; for a command, write: render-check run -- {shlex.join(program)}" if shutil.which(first) else ""
        raise InputError(f"{first} does not exist{hint}")
    return [sys.executable, *program]


def _anything_checked(tally: Tally) -> bool:
    """A guard checks frames from any renderer."""
    return bool(tally.frames or (tally.checks["pixels"] and tally.checks["guards"]))


def _not_watched(finder: UnwatchedFinder) -> list[Finding]:
    gaps = [(f"`{words}` loaded a simulator, and could not be watched", "") for words in finder.found.values()]
    fix = "Have the program wait for it, as a shell's `wait` does."
    gaps += [(f"`{words}` was still running when the program ended", fix) for words in finder.still_running()]
    return [
        replace(finding("not-watched", message, severity="warning", fix=fix), count=count)
        for (message, fix), count in Counter(gaps).items()
    ]


def _findings(tally: Tally, ignored: list[str]) -> list[Finding]:
    """Without the warnings that a later error made redundant."""
    kept = [found for found in tally.findings if found.code not in ignored]
    errors = {found.code for found in kept if found.severity == "error"}
    findings = [each for each in kept if each.severity == "error" or each.code not in errors & {"freed-under-other"}]
    if not _anything_checked(tally) and not errors and all(found.code != "not-watched" for found in kept):
        findings.append(finding("nothing-rendered", "nothing was rendered, so nothing was checked", severity="warning"))
    return findings


def _why_nothing_rendered(out: Printer) -> list[Finding]:
    from render_check.doctor.startup_failure import diagnose_backend  # not at the top, where it would delay every start

    out.line("render-check: the program failed before its first frame; trying the backend alone (Ctrl-C skips this)")
    # Only suspected: the program may have failed for a reason of its own.
    return [replace(found, severity="warning") for found in diagnose_backend(None)]


def main(arguments: list[str]) -> int:
    parsed, program, command = _parse(arguments)
    facts = {"environment": describe_environment(), "program": program, "fix": parsed.fix, "ignored": parsed.ignore}
    outputs = Outputs(parsed, "run", arguments)
    outputs.reserve(findings=[], **facts)
    out = Printer(sys.stderr)
    try:
        with scratch_folder() as folder:
            environment = watched_environment(os.environ, folder, fix=parsed.fix)
            live, unwatched = LiveFindings(folder, out, parsed.ignore), UnwatchedFinder(folder / MARK)

            def tick(pid: int) -> None:
                live.update()
                unwatched.look(pid)

            returncode = run_in_foreground(command, environment, tick, _TICK_SECONDS)
            with keeping_returncode(returncode):
                gaps = _not_watched(unwatched)
                tally = read_journals(folder)
                tally.findings.extend(gaps)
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
        gaps = [found for found in tally.findings if found.code == "check-failed"]
        gaps += [found for found in findings if found.code == "not-watched"]
        watched = _anything_checked(tally) and not gaps and not has_idle_guards(tally)
        code = Exit.FAULT if faulty else Exit.SOUND if watched and not returncode else Exit.UNCHECKED
        headline = run_headline(tally, findings, describe_exit(returncode), fix=parsed.fix)
        print_run(tally, findings, images, headline, code, out)
        fields = {**vars(tally), "findings": findings, "images": images, "returncode": returncode, "headline": headline}
        outputs.save(outputs.document(code, **facts, **fields))
    return shell_code(returncode) or code
