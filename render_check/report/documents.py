"""Reports as JSON documents. docs/findings.md describes the format."""

import json
from dataclasses import asdict, is_dataclass
from typing import Any

from render_check.findings import Exit

SCHEMA = 1
VERDICTS = {Exit.SOUND: "sound", Exit.FAULT: "fault", Exit.BAD_INPUT: "bad-input", Exit.UNCHECKED: "unchecked"}


Document = dict[str, Any]


def make_document(kind: str, exit_code: Exit, **fields: Any) -> Document:
    """As it would be read back from its file, so that every view sees the same data."""
    document = {"schema": SCHEMA, "kind": kind, "verdict": VERDICTS[exit_code], "exit_code": int(exit_code), **fields}
    return dict(json.loads(json.dumps(document, default=_plain)))


def to_json(document: Document) -> bytes:
    return (json.dumps(document, indent=1) + "\n").encode()


def _plain(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    raise TypeError(f"{type(value).__name__} does not belong in a report")
