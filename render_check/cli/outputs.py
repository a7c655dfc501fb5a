"""Where a command's files go."""

import os
import time
from pathlib import Path
from typing import Any

from render_check.findings import Exit, InputError
from render_check.report.documents import write_document

DEFAULT_OUT = Path("render-check-out")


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


def save_json(path: Path | None, kind: str, exit_code: Exit, **fields: Any) -> None:
    if path is not None:
        try:
            write_document(path, kind, exit_code, **fields)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error


def reserve_json(path: Path | None, kind: str, **fields: Any) -> None:
    """Written first: it shows a bad path at once, and a killed run cannot leave an older run's verdict behind."""
    if path is not None and (not path.exists() or path.is_file() or path.is_dir()):
        save_json(path, kind, Exit.UNCHECKED, **{**fields, "complete": False})
