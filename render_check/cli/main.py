"""The entry point: pick the command, and turn its errors into one line and an exit code."""

from __future__ import annotations

import contextlib
import importlib
import os
import signal
import sys
import traceback

from render_check.cli import outputs
from render_check.cli.no_verdict import replace_older_verdicts
from render_check.findings import CannotCheck, Exit, InputError
from render_check.isolation.exits import FailedAfterProgram, shell_code

# By the user's question, each command and its summary. A command is a module of this package with a `main(arguments)`.
# With none given, the matrix runs.
QUESTIONS = {
    "Is this machine rendering correctly? (with no command, it is checked)": {
        "doctor": "why rendering does not start, or is not on the GPU",
        "soak": "rare and late faults: render for a long time, and prove every frame",
        "cluster": "the check on every node of a Slurm or Ray cluster",
    },
    "Are my frames right while I train? (in Python: render_check.guard)": {
        "run": "watch a program and name the line at fault; --fix prevents it",
    },
    "Does my policy see what it was trained on?": {
        "parity": "hold an evaluation's pictures against the training data's",
    },
    "Is my dataset sound?": {"scan": "corrupt frames in recorded datasets and videos"},
    "Where is my memory going?": {"memory": "leaks and capacity, in RAM and on the GPU"},
    "Helpers:": {
        "compare": "two images, or two folders of them",
        "golden": "record goldens: `golden record`",
        "merge": "many nodes' JSON reports, or a scan's shards, as one",
        "report": "a stored JSON report as a page, or as JUnit XML",
        "list": "patterns, APIs, scenes and finding codes",
    },
}
COMMANDS = [name for commands in QUESTIONS.values() for name in commands]


def main(argv: list[str] | None = None) -> int:
    command, arguments = "", sys.argv[1:] if argv is None else argv
    if arguments and not arguments[0].startswith("-"):
        command, *arguments = arguments
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed, and a watched program still finds it so
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    outputs.delivered.clear()
    try:
        if command and command not in COMMANDS:
            raise InputError(f"unknown command {command!r}; choose from {', '.join(COMMANDS)}, or give none")
        return int(importlib.import_module(f"render_check.cli.{command or 'matrix'}_command").main(arguments))
    except FailedAfterProgram as failed:
        code = _give_up(command, arguments, failed.__cause__ or failed)
        return shell_code(failed.returncode) or code
    except KeyboardInterrupt as error:
        _give_up(command, arguments, error)
        return 128 + signal.SIGINT
    except Exception as error:
        return _give_up(command, arguments, error)


def _give_up(command: str, arguments: list[str], error: BaseException) -> Exit:
    """Say why there is no verdict, in the report files and on standard error."""
    # Python's own exit code would be 1, which says that a rendering fault was found.
    code, details = Exit.BAD_INPUT if isinstance(error, InputError) else Exit.UNCHECKED, ""
    if isinstance(error, (InputError, CannotCheck)):
        why, details = " ".join(str(error).splitlines()), error.details
    elif isinstance(error, ImportError):
        why = f"a library does not load: {error}\nRun `render-check doctor`."
    elif isinstance(error, KeyboardInterrupt):
        why = "the run was interrupted"
    else:
        why = "this is a bug in render-check, and says nothing about your rendering"
        details = "".join(traceback.format_exception(type(error), error, error.__traceback__)).rstrip()
    # The first failure is the one to tell of.
    with contextlib.suppress(Exception):
        replace_older_verdicts(command, arguments, code, why)
    if not isinstance(error, KeyboardInterrupt):
        _say("\n".join(filter(None, [details, f"render-check: {why}"])))
    return code


def _say(text: str) -> None:
    with contextlib.suppress(OSError, ValueError):
        try:
            from render_check.report.terminal import Printer
        except ImportError:
            print(text, file=sys.stderr)
        else:
            Printer(sys.stderr).line(text)
