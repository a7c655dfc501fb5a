"""Which files an output may replace: one that is empty or carries our mark, and is no input of the same command."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path

from render_check.documents import MAX_BYTES, VERDICTS
from render_check.files import identity, is_stream, walk
from render_check.findings import InputError

# By the flag that names a file to write, the mark by which that file is known. Released reports have these too.
_MARKS = {
    "--json": re.compile(rb'\s*\{\s*"schema":\s*\d+,\s*"kind":\s*"\w+",\s*"verdict":\s*"[a-z-]+",\s*"exit_code"'),
    "--junit": re.compile(rb'(<\?xml[^>]*>)?\s*<testsuites [^>]*name="render-check"'),
    "--html": re.compile(rb"(?s)\s*<!doctype html>.{,1000}<title>[A-Z ]+: render-check \w+</title>"),
    "--plot": re.compile(rb'(?s)\x89PNG.{,64}tEXtSoftware\0render-check|<svg [^>]*data-written-by="render-check"'),
    "--keep": re.compile(rb'\s*\{\s*"written_by":\s*"render-check"'),
    "--save": re.compile(rb'\s*\{\s*"written_by":\s*"render-check parity"'),
}
OUTPUT_FLAGS = tuple(_MARKS)
# What an earlier run wrote with these stays true, and is kept until there is a new one.
NO_VERDICTS = ("--save",)
_HEAD_BYTES = 4096


def _has_content(path: Path) -> bool:
    return not is_stream(path) and os.path.isfile(path) and path.stat().st_size > 0


def _document(path: Path) -> dict[str, object]:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if _has_content(path) and path.stat().st_size <= MAX_BYTES:
            document = json.loads(path.read_bytes())
            return document if isinstance(document, dict) else {}
    return {}


def report_kind(path: Path) -> str | None:
    """The `kind` of a JSON report of ours, even one that another tool has indented or sorted anew."""
    document = _document(path)
    has_mark = isinstance(document.get("schema"), int) and "kind" in document
    return str(document["kind"]) if has_mark and document.get("verdict") in list(VERDICTS.values()) else None


def is_keep_list(path: Path) -> bool:
    """For reading only: a user's own file may have this form, and early ones have no mark."""
    return "sound_episodes" in _document(path)


def written_by(path: Path) -> str | None:
    """The flag whose earlier output this file is."""
    with contextlib.suppress(OSError):
        if _has_content(path):
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
            flag = next((flag for flag, mark in _MARKS.items() if mark.match(head)), None)
            return flag or ("--json" if b"{" in head[:8] and report_kind(path) else None)
    return None


def paths_in(words: Iterable[str]) -> Iterator[Path]:
    """Whatever these words may name: as they are, and within --flag=FILE, -fFILE, FILE:factory or `sh -c` text."""
    for word in words:
        pieces = {word, word.partition("=")[2], word.rpartition("=")[2], word.rpartition(":")[0]}
        pieces.update(re.split(r"""[\s=:,;@<>|&()\[\]'"]+""", word), re.findall(r"""["']([^"']+)["']""", word))
        if re.match(r"-\w.", word):
            pieces.add(word[2:])
        yield from (Path(os.path.expanduser(piece)) for piece in pieces if piece and "\0" not in piece)


def is_among(path: Path, others: Iterable[Path]) -> bool:
    return identity(path) in set(map(identity, others))


def is_inside(path: Path, folders: Iterable[Path]) -> bool:
    """Whether a walk of one of the folders comes to this file, by any name."""
    for folder in filter(os.path.isdir, folders):
        if Path(os.path.realpath(folder)) in Path(os.path.realpath(path)).parents:
            return True
        with contextlib.suppress(InputError):  # too big to be a folder that we read
            if is_among(path, walk(folder, (path.suffix.lower(), ".json"), each_once=True, most=20_000).files):
                return True
    return False


def refusal(flag: str, path: Path, inputs: list[Path]) -> str | None:
    """Why `flag` may not write to `path`."""
    if is_stream(path):
        return None
    if is_among(path, [*inputs, Path("/dev/stdin")]):
        return f"{path} is an input, and {flag} would replace it"
    real = Path(os.path.realpath(path))
    if real.suffix == ".py":
        return f"a report would replace {path.name}; name the report's file first"
    if _has_content(real) and not written_by(real):
        return f"{flag} would replace {path}, which does not have the mark of render-check; move it or remove it"
    return None


def shared_file(files: dict[str, Path]) -> str | None:
    flags: dict[Hashable, str] = {}
    for flag, path in files.items():
        if not is_stream(path) and (first := flags.setdefault(identity(path), flag)) != flag:
            return f"{first} and {flag} both name {path}, and each needs a file of its own"
    return None
