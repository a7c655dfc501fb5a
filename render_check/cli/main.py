"""The entry point: pick the command, and turn its errors into one line and an exit code."""

import importlib
import signal
import sys
import traceback

from render_check.findings import CannotCheck, Exit, InputError

# command: summary. Each is a module of this package with a `main(arguments)`; with none given, the matrix runs.
COMMANDS = {
    "list": "patterns, APIs, scenes and finding codes",
    "compare": "two images, or two folders of them",
    "run": "watch a program and name the line at fault; --fix prevents it",
    "memory": "leaks and capacity, in RAM and on the GPU",
    "doctor": "why rendering does not start, or is not on the GPU",
    "cluster": "the check on every node of a Slurm or Ray cluster",
    "merge": "many nodes' JSON reports as one",
    "report": "a stored JSON report as a page, or as JUnit XML",
    "golden": "record goldens: `golden record`",
}


def main(argv: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    try:
        command = "matrix"
        if arguments and not arguments[0].startswith("-"):
            command, *arguments = arguments
            if command not in COMMANDS:
                raise InputError(f"unknown command {command!r}; choose from {', '.join(COMMANDS)}, or give none")
        return int(importlib.import_module(f"render_check.cli.{command}_command").main(arguments))
    except (InputError, CannotCheck) as error:
        from render_check.report.terminal import Printer

        if error.details:
            Printer(sys.stderr).line(error.details)
        Printer(sys.stderr).line(f"render-check: {' '.join(str(error).splitlines())}")
        return Exit.BAD_INPUT if isinstance(error, InputError) else Exit.UNCHECKED
    except ImportError as error:
        print(f"render-check: a library does not load: {error}\nRun `render-check doctor`.", file=sys.stderr)
        return Exit.UNCHECKED
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception:
        # Python's own exit code would be 1, which says that a rendering fault was found.
        traceback.print_exc()
        print("render-check: this is a bug in render-check, and says nothing about your rendering", file=sys.stderr)
        return Exit.UNCHECKED
