"""Which files an output may replace. Every command is held to these rules, and needs no list of its own.

An input is never replaced. Most are named on the command line. The rest, such as a model's assets, are safe because
a file with content is replaced only if it is an earlier report, or a placeholder that the command cannot be reading.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import struct
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path

from render_check.documents import MAX_BYTES, VERDICTS
from render_check.files import identity, is_stream, walk
from render_check.findings import InputError

# flag: the suffixes of its form. A new flag that names a file to write gets a row.
OUTPUT_FLAGS = {
    "--json": (".json",),
    "--junit": (".xml",),
    "--html": (".html", ".htm"),
    "--plot": (".png", ".svg"),
    "--keep": (".json",),
}
_PLAIN_SUFFIXES = ("", ".txt", ".out", ".tmp")
_PLACEHOLDER_BYTES = 4096
_HEAD_BYTES = 65_536
# How our outputs begin, in every release so far.
_BEGINNINGS = {
    "--json": re.compile(rb'\s*\{\s*"schema":\s*\d+,\s*"kind":\s*"\w+",\s*"verdict"'),
    "--keep": re.compile(rb'\{\s*"sound_episodes":\s*\{'),
    "--junit": re.compile(rb'(<\?xml[^>]*>)?\s*<testsuites [^>]*name="render-check"'),
    "--html": re.compile(rb"(?s)\s*<!doctype html>.{,1000}<title>[A-Z ]+: render-check "),
    "--plot": re.compile(rb'<svg xmlns="[^"]*" viewBox="0 0 480 \d+" role="img" aria-label='),
}
# A PNG plot has no text, and is known by its size: one width, and a panel's height for each series.
_PLOT_WIDTH, _PANEL_HEIGHT = 960, 480
_ROOTS = {"--junit": (b"testsuites", b"testsuite"), "--html": (b"html",), "--plot": (b"svg",)}


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _has_content(path: Path) -> bool:
    return not is_stream(path) and os.path.isfile(path) and path.stat().st_size > 0


def report_kind(path: Path) -> str | None:
    """The `kind` of a JSON report of ours, even one that another tool has reformatted or cut down."""
    with contextlib.suppress(OSError, ValueError, RecursionError, TypeError, KeyError):
        if _has_content(path) and path.stat().st_size <= MAX_BYTES:
            document = json.loads(path.read_bytes())
            if document["verdict"] in VERDICTS.values():
                return str(document.get("kind", "unknown"))
    return None


def written_by(path: Path) -> str | None:
    """The flag whose earlier output this file is."""
    with contextlib.suppress(OSError, struct.error):
        head = _head(path) if _has_content(path) else b""
        if head.startswith(b"\x89PNG"):
            width, height = struct.unpack(">II", head[16:24])
            return "--plot" if width == _PLOT_WIDTH and not height % _PANEL_HEIGHT and _has_axes(path) else None
        if flag := next((flag for flag, beginning in _BEGINNINGS.items() if beginning.match(head)), None):
            return flag
        if b"{" in head[:8] and report_kind(path):
            return "--json"
    return None


def _has_axes(path: Path) -> bool:
    """So that a texture of a plot's size is not taken for one: a white margin, and our grey at the axis."""
    from PIL import Image

    with contextlib.suppress(Image.DecompressionBombError), Image.open(path) as image:
        column = [image.getpixel((144, y)) for y in range(96, 424)]
        return image.getpixel((0, 0)) == (255, 255, 255) and (0x8B, 0x92, 0x9B) in column
    return False


def _could_be_placeholder(flag: str, path: Path, *, reads_unnamed: bool) -> bool:
    """A short text under a name that suits the report, or another tool's report of the same form."""
    head, suffix = _head(path), path.suffix.lower()
    plain = suffix in _PLAIN_SUFFIXES and not reads_unnamed
    if b"\0" in head or not (suffix in OUTPUT_FLAGS[flag] or plain):
        return False
    text = re.sub(rb"(?s)^\xef\xbb\xbf|<!--.*?(-->|$)|<[?!][^>]*>", b"", head)
    if root := re.match(rb"\s*<([\w:.-]+)", text):
        # Any other XML may be a part of a model.
        return root[1].lower() in _ROOTS.get(flag, ()) or suffix in OUTPUT_FLAGS["--html"]
    holds_data = re.match(rb'\s*(\{\s*"|\[)', text)
    return len(head) <= _PLACEHOLDER_BYTES and not (holds_data and reads_unnamed)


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


def refusal(flag: str, path: Path, inputs: list[Path], named: list[Path], *, reads_unnamed: bool) -> str | None:
    """Why `flag` may not write to `path`.

    `inputs` are certainly read, and `named` may be. With `reads_unnamed`, the user's code or model may read any file.
    """
    if is_stream(path):
        return None
    an_input = f"{path} is an input, and {flag} would replace it"
    if is_among(path, [*inputs, Path("/dev/stdin")]):
        return an_input
    if Path(os.path.realpath(path)).suffix == ".py":
        return f"a report would replace {path.name}; name the report's file first"
    if not _has_content(path) or written_by(path):
        return None
    if is_among(path, named):
        return an_input
    with contextlib.suppress(OSError):
        if _could_be_placeholder(flag, Path(os.path.realpath(path)), reads_unnamed=reads_unnamed):
            return an_input if is_inside(path, named) else None
    return f"{flag} would replace {path}, which is no report of render-check and may be an input; move it or remove it"


def shared_file(files: dict[str, Path]) -> str | None:
    flags: dict[Hashable, str] = {}
    for flag, path in files.items():
        if not is_stream(path) and (first := flags.setdefault(identity(path), flag)) != flag:
            return f"{first} and {flag} both name {path}, and each needs a file of its own"
    return None
