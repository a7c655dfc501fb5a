"""Reports as JSON documents, which every other view is made from. report/schema.json is their format."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any, Dict

from render_check.findings import Exit, InputError

SCHEMA = 1
VERDICTS = {Exit.SOUND: "sound", Exit.FAULT: "fault", Exit.BAD_INPUT: "bad-input", Exit.UNCHECKED: "unchecked"}
MAX_BYTES = 200_000_000

Document = Dict[str, Any]


def make_document(kind: str, exit_code: Exit, **fields: Any) -> Document:
    """As it would be read back from its file, so that every view sees the same data."""
    document = {"schema": SCHEMA, "kind": kind, "verdict": VERDICTS[exit_code], "exit_code": int(exit_code)}
    document.update({"complete": True, **fields})
    return dict(json.loads(json.dumps(document, default=_plain)))


def to_json(document: Document) -> bytes:
    return (json.dumps(document, indent=1) + "\n").encode()


def _plain(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    raise TypeError(f"{type(value).__name__} does not belong in a report")


def read_document(path: Path) -> Document:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_BYTES:,} bytes")
        return parse_document(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def parse_document(content: bytes | str, name: str) -> Document:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        text = getattr(error, "doc", "?").strip()
        what = "is empty" if not text else "is truncated or damaged" if text[0] == "{" else "is not JSON"
        raise InputError(f"{name} {what}: {error}") from error
    if not isinstance(document, dict) or not isinstance(document.get("schema"), int) or "kind" not in document:
        raise InputError(f"{name} is not a report of render-check")
    if document["schema"] > SCHEMA:
        raise InputError(f"{name} has schema {document['schema']}, and this release reads up to {SCHEMA}; upgrade it")
    return document


@contextlib.contextmanager
def refusing_damage(name: object) -> Iterator[None]:
    """Around code that walks a stored report. Validating 1,000 against the schema would take minutes."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{name} is damaged: it lacks, or has a wrong value for, {error}") from error
