"""Reports as JSON documents. docs/findings.md describes the format."""

import json
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

from render_check.files import write_atomically
from render_check.findings import Exit

SCHEMA = 1
VERDICTS = {Exit.SOUND: "sound", Exit.FAULT: "fault", Exit.BAD_INPUT: "bad-input", Exit.UNCHECKED: "unchecked"}


def write_document(path: Path, kind: str, exit_code: Exit, **fields: Any) -> None:
    document = {"schema": SCHEMA, "kind": kind, "verdict": VERDICTS[exit_code], "exit_code": int(exit_code), **fields}
    write_atomically(path, (json.dumps(document, indent=1, default=_plain) + "\n").encode())


def _plain(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    raise TypeError(f"{type(value).__name__} does not belong in a report")
