"""Where a command's files go. Making its `Outputs` refuses any that would replace an input, before touching one."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from render_check.cli import replacing
from render_check.cli.arguments import own_options
from render_check.documents import Document, make_document, to_json
from render_check.environment import describe_environment
from render_check.files import identity, is_stream, write_atomically
from render_check.findings import Exit, InputError

DEFAULT_OUT = Path("render-check-out")
# command: its report's kind.
KINDS = {
    "": "matrix",
    "golden": "record",
    "merge": "merged",
    "cluster": "merged",
    **{name: name for name in ("compare", "run", "scan", "parity", "soak", "memory", "doctor")},
}
_SUMMARY = "GITHUB_STEP_SUMMARY"
# The files that hold this command's own verdict, which a later failure leaves alone.
delivered: set[Path] = set()


def require_writable(folder: Path, flag: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot use {folder} for {flag}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot use {folder} for {flag}: it is not writable")


def run_folder(out: Path | None) -> Path:
    """A folder of this run's own, so that no run overwrites another's evidence. It is made when first used."""
    if out is not None:
        require_writable(out, "--out")
    return (out or DEFAULT_OUT) / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"


def program() -> str:
    """A spelling of this program that works in the user's shell."""
    on_path = shutil.which("render-check")
    if on_path and Path(on_path).parent == Path(sys.executable).parent:
        return "render-check"
    relative = os.path.relpath(sys.executable)
    below_here = "/" in relative and not relative.startswith("..")
    return f"{shlex.quote(relative if below_here else sys.executable)} -m render_check"


def save_file(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


# The views are imported late: jinja2 is slow, and JSON must still be written where rich does not load.
def _to_html(document: Document) -> bytes:
    from render_check.report.html import to_html

    return to_html(document)


def _to_junit(document: Document) -> bytes:
    from render_check.report.junit import to_junit

    return to_junit(document)


VIEWS = {"--json": to_json, "--junit": _to_junit, "--html": _to_html}


def summary_page() -> Path | None:
    return Path(name) if (name := os.environ.get(_SUMMARY)) else None


def add_to_summary(page: Path, document: Document) -> None:
    """The page is shared with the job's other commands, so it is only added to."""
    from render_check.report.markdown import to_markdown
    from render_check.report.terminal import Printer

    try:
        with page.open("ab") as file:
            file.write(to_markdown(document))
        delivered.add(page)
    except OSError as error:
        Printer(sys.stderr).line(f"render-check: cannot add to {_SUMMARY}: {error.strerror}")


def command_line(command: str, arguments: list[str]) -> str:
    return f"{program()} {shlex.join([*command.split(), *arguments])}".strip()


def unfinished_fields(command: str, environment: dict[str, Any]) -> dict[str, Any]:
    """The least that every view needs."""
    empty = ("findings", "series", "capacity") if command == "memory" else ("findings",)
    return {"complete": False, "environment": environment, **{name: [] for name in empty}}


def split_outputs(command: str, arguments: list[str]) -> tuple[dict[str, Path], list[str]]:
    """The files to write by their flags, and the other words but for --out's. The words need not parse."""
    end = own_options(command, arguments)
    files, others, words = {}, arguments[end:], arguments[:end]
    while words:
        word = words.pop(0)
        flag, equals, value = word.partition("=")
        if flag not in (*replacing.OUTPUT_FLAGS, "--out"):
            others.append(word)
            continue
        if not equals and words and not words[0].startswith("-"):
            value = words.pop(0)
        if value and flag != "--out":
            files[flag] = Path(value)
    return files, others


class Outputs:
    """The reports that one command was asked for.

    Every path in `parsed` that is not an output counts as an input, and so does every word for a watched program.
    `inputs` adds any report of ours that the command reads and that no argument names.
    """

    def __init__(
        self, parsed: argparse.Namespace, command: str, arguments: list[str], inputs: Iterable[Path] = ()
    ) -> None:
        self._command, self._kind = command, KINDS.get(command, command)
        self.command = command_line(command, arguments)
        given = {f"--{name}": value for name, value in vars(parsed).items() if value}
        files = {flag: given.pop(flag) for flag in replacing.OUTPUT_FLAGS if flag in given}
        self._files = [(files[flag], view) for flag, view in VIEWS.items() if flag in files]
        self._others = {flag: path for flag, path in files.items() if flag not in VIEWS}
        # A report may replace its baseline, but only once it is fit to be the next one.
        self._baseline = None
        if "--baseline" in given and "--json" in files and identity(given["--baseline"]) == identity(parsed.json):
            self._baseline = parsed.json
            del given["--baseline"]
        out = {"--out": given.pop("--out")} if "--out" in given else {}
        values = [each for value in given.values() for each in (value if isinstance(value, list) else [value])]
        read = [*inputs, *(value for value in values if isinstance(value, Path))]
        read += replacing.paths_in(arguments[own_options(command, arguments) :] if command != "cluster" else [])
        read += replacing.paths_in(value for value in values if isinstance(value, str) and re.search("[=./]", value))
        refusals = (
            replacing.refusal(flag, path, read)
            for flag, path in files.items()
            # Reading the baseline says best what is wrong with one that is no report.
            if path != self._baseline or replacing.is_among(path, read)
        )
        if problem := replacing.shared_file({**files, **out}) or next(filter(None, refusals), None):
            raise InputError(problem)
        if (page := summary_page()) and not is_stream(page) and replacing.is_among(page, [*read, *files.values()]):
            raise InputError(f"{_SUMMARY} names {page}, which this command also reads or writes")

    @property
    def early_json(self) -> Path | None:
        """The --json file, if an unfinished report may stand there."""
        paths = (path for path, view in self._files if view is to_json and path != self._baseline)
        return next((path for path in paths if not is_stream(path)), None)

    def change_kind(self, kind: str) -> None:
        """For a command whose report depends on what it has read."""
        self._kind = kind

    def document(self, exit_code: Exit, **fields: Any) -> Document:
        return make_document(self._kind, exit_code, command=self.command, **fields)

    def reserve(self, **fields: Any) -> None:
        """Written first: it shows a bad path at once, and a killed run cannot leave an older run's verdict behind."""
        self._mark_unfinished(self._files, fields)

    def withdraw(self) -> None:
        """As `reserve`, but only over earlier reports, for a command that has yet to look at its inputs."""
        if earlier := [(path, view) for path, view in self._files if replacing.written_by(path)]:
            self._mark_unfinished(earlier, unfinished_fields(self._command, describe_environment()))

    def _mark_unfinished(
        self, files: Iterable[tuple[Path, Callable[[Document], bytes]]], fields: dict[str, Any]
    ) -> None:
        from render_check.report.checks import UNFINISHED

        document = self.document(Exit.UNCHECKED, **{**fields, "complete": False, "headline": UNFINISHED})
        for path, view in files:
            if path != self._baseline and not is_stream(path):
                save_file(path, view(document))
        for flag, path in self._others.items():
            with contextlib.suppress(OSError):
                if replacing.written_by(path) == flag and flag not in replacing.NO_VERDICTS:
                    path.resolve().unlink()

    def save(self, document: Document) -> None:
        """One that cannot be written does not cost the others."""
        problems = []
        for path, view in self._files:
            try:
                if path != self._baseline or document["complete"]:
                    save_file(path, view(document))
                    delivered.add(path)
            except InputError as error:
                problems.append(str(error))
        if page := summary_page():
            add_to_summary(page, document)
        if problems:
            raise InputError("; ".join(problems))
