"""Where a command's files go."""

import argparse
import os
import shlex
import shutil
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from render_check.files import write_atomically
from render_check.findings import Exit, InputError
from render_check.report.documents import Document, make_document, to_json

DEFAULT_OUT = Path("render-check-out")
_VIEWS = {"json": to_json}


def run_folder(out: Path | None) -> Path:
    """A folder of this run's own, so that no run overwrites another's evidence. It is made when first used."""
    if out is not None:
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot use {out} for --out: {error.strerror}") from error
        if not os.access(out, os.W_OK):
            raise InputError(f"cannot use {out} for --out: it is not writable")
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


class Outputs:
    """The reports that one command was asked for."""

    def __init__(
        self, parsed: argparse.Namespace, kind: str, arguments: list[str], inputs: Iterable[Path | None] = ()
    ) -> None:
        self._kind = kind
        words = {"matrix": [], "record": ["golden"], "merged": []}.get(kind, [kind])
        self.command = f"{program()} {shlex.join([*words, *arguments])}".strip()
        self._files = {path: view for flag, view in _VIEWS.items() if (path := getattr(parsed, flag))}
        read = {path.resolve() for path in inputs if path}
        if clash := next((path for path in self._files if path.resolve() in read), None):
            raise InputError(f"{clash} is an input, and a report would replace it")

    def document(self, exit_code: Exit, **fields: Any) -> Document:
        return make_document(self._kind, exit_code, **{"command": self.command, "complete": True, **fields})

    def reserve(self, **fields: Any) -> None:
        """Written first: it shows a bad path at once, and a killed run cannot leave an older run's verdict behind."""
        document = self.document(Exit.UNCHECKED, **{**fields, "complete": False})
        for path, view in self._files.items():
            if not path.exists() or path.is_file() or path.is_dir():
                save_file(path, view(document))

    def save(self, exit_code: Exit, **fields: Any) -> None:
        document = self.document(exit_code, **fields)
        for path, view in self._files.items():
            save_file(path, view(document))
