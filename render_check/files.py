"""Files and folders: telling two names of one file, walking a folder, and writing so that no one sees half a file."""

from __future__ import annotations

import fcntl
import os
import re
import secrets
import shutil
import stat
import tempfile
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from render_check.findings import InputError

MAX_WALKED = 2_000_000
# A few folders that all link to each other make millions of paths.
_MOST_PATHS_TO_A_FOLDER = 1000
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(?:dev|proc/self)/fd/(\d+)")


def identity(path: Path) -> Hashable:
    """The same for every name of a file, through symbolic and hard links, and also before the file exists."""
    real = os.path.realpath(path)
    for name in (path, real):  # they differ for absent/../file
        with suppress(OSError):
            status = os.stat(name)
            return status.st_dev, status.st_ino
    return real


@dataclass
class Walk:
    files: list[Path] = field(default_factory=list)
    # What may be or hold a wanted file and could not be read, and why.
    problems: dict[Path, str] = field(default_factory=dict)


def walk(
    folder: Path,
    suffixes: tuple[str, ...],
    *,
    hidden_folders: bool = False,
    each_once: bool = False,
    most: int = MAX_WALKED,
) -> Walk:
    """The files below `folder` that have one of the suffixes, in order, without hidden ones such as macOS's ._ files.

    Links are followed, except to a folder that the link itself lies in, or with `each_once` to one already walked.
    """
    found, seen = Walk(), 0
    visits: Counter[Hashable] = Counter()
    waiting = [(folder, frozenset(map(identity, Path(os.path.realpath(folder)).parents)))]
    while waiting:
        path, above = waiting.pop()
        hidden = path != folder and path.name.startswith(".")
        try:
            status = path.stat()
            mode, this = status.st_mode, (status.st_dev, status.st_ino)
            if stat.S_ISDIR(mode):
                if (hidden and not hidden_folders) or this in above or (each_once and visits[this]):
                    continue
                visits[this] += 1
                if visits[this] > _MOST_PATHS_TO_A_FOLDER:
                    limit = f"the limit of {_MOST_PATHS_TO_A_FOLDER:,} paths"
                    raise InputError(f"the links in {folder} lead to {os.path.realpath(path)} by more than {limit}")
                names, above = sorted(os.listdir(path), reverse=True), above | {this}
                waiting += [(path / name, above) for name in names]
                seen += len(names)
            elif not hidden and path.suffix.lower() in suffixes:
                if stat.S_ISREG(mode):
                    found.files.append(path)
                else:
                    found.problems[path] = f"cannot read {path}: it is not a regular file"
        except OSError as error:
            if not hidden:
                what = "follow the link" if os.path.islink(path) else "read"
                found.problems[path] = f"cannot {what} {path}: {error.strerror}"
        if seen > most:
            raise InputError(f"{folder} is past the limit of {most:,} files and folders")
    return found


def is_stream(path: Path) -> bool:
    """A pipe, a device, or a descriptor such as /dev/stdout wherever it leads. It is written to, and not replaced."""
    special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return special or bool(_DESCRIPTOR.fullmatch(str(path)))


def write_atomically(path: Path, content: bytes) -> None:
    if named := _DESCRIPTOR.fullmatch(str(path)):
        # Opening it again would empty a log that it is redirected to.
        with open(int(named[2] or (1 if named[1] == "out" else 2)), "wb", closefd=False) as stream:
            stream.write(content)
        return
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        draft.write_bytes(content)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder. Failing to remove it is no error, as a process that outlives us may still write there."""
    folder = tempfile.mkdtemp(prefix="render-check-")
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Two writers of one folder take turns, so that neither loses the other's work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            # Some network file systems cannot lock a folder; each file is still replaced whole.
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
