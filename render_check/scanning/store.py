"""The summaries of a scan, saved as they come, so that it can be resumed and its memory stays flat."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import sqlite3
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any, Iterator

from render_check import __version__
from render_check.findings import CannotCheck
from render_check.scanning.settings import Settings
from render_check.scanning.summary import EpisodeSummary
from render_check.scanning.worker import Task


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]


def place_for(paths: list[Path], settings: Settings, shard: tuple[int, int] | None) -> Path:
    """In the user's cache, and so never in the dataset, even when the scan is started from inside it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "render-check")
    return cache / f"scan-{_digest([list(map(os.path.realpath, paths)), asdict(settings), shard, __version__])}.db"


def _state_of(path: str) -> str:
    """It changes with a file, and with any file in a folder."""
    files = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    states = []
    for file in (path, *files):
        with contextlib.suppress(OSError):
            status = os.stat(file)
            states.append((file, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return _digest(sorted(states))


class Store:
    """With no path, it is a temporary file."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._lock = path, threading.Lock()
        # By episode, the state of its files before it was read.
        self._stamps: dict[tuple[int, int], str] = {}
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._table = self._open(str(path or ""))
            except sqlite3.DatabaseError as error:
                if "locked" in str(error):
                    raise
                self.discard()  # it is damaged
                self._table = self._open(str(path or ""))
        except (OSError, sqlite3.Error):  # a home that is read-only costs the resuming, and not the scan
            self._path, self._table = None, self._open("")

    @staticmethod
    def _open(name: str) -> sqlite3.Connection:
        table = sqlite3.connect(name, isolation_level=None, check_same_thread=False, timeout=1)
        # The lock is held to the end, so that a second scan of the same paths keeps out.
        table.executescript(
            "PRAGMA synchronous = OFF; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; "
            "CREATE TABLE IF NOT EXISTS episodes (dataset, number, stamp, summary, PRIMARY KEY (dataset, number)); "
            "COMMIT"
        )
        if table.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it is damaged")
        return table

    def left_to_do(self, tasks: list[Task]) -> list[Task]:
        """Whatever else is stored is dropped. An episode that could not be read or drawn is tried again."""
        state_of = functools.lru_cache(maxsize=None)(_state_of)
        self._stamps = {
            (task.dataset, task.number): _digest([*map(state_of, task.entry.files), task.entry.name, task.entry.where])
            for task in tasks
        }
        stored = {
            (dataset, number): stamp == _digest([self._stamps.get((dataset, number)), summary.decode("latin-1")])
            for dataset, number, stamp, summary in self._rows("dataset, number, stamp, CAST(summary AS BLOB)")
        }
        dropped = [key for key, is_valid in stored.items() if not is_valid]
        self._table.executemany("DELETE FROM episodes WHERE dataset = ? AND number = ?", dropped)
        return [task for task in tasks if not stored.get((task.dataset, task.number))]

    def add(self, dataset: int, summary: dict[str, Any]) -> None:
        is_done, text = not summary["problems"] and not summary["not_rerendered"], json.dumps(summary)
        stamp = _digest([self._stamps.get((dataset, summary["number"]), ""), text]) if is_done else ""
        try:
            with self._lock:
                row = dataset, summary["number"], stamp, text
                self._table.execute("INSERT OR REPLACE INTO episodes VALUES (?, ?, ?, ?)", row)
        except sqlite3.Error as error:
            raise CannotCheck(f"cannot save the scan in {self._path or 'a temporary file'}: {error}") from error

    def numbers(self, dataset: int) -> list[int]:
        return [number for (number,) in self._rows("number", "WHERE dataset = ? ORDER BY number", dataset)]

    def get(self, dataset: int, number: int) -> EpisodeSummary:
        ((text,),) = self._rows("summary", "WHERE dataset = ? AND number = ?", dataset, number)
        return EpisodeSummary.from_json(json.loads(text))

    def _rows(self, columns: str, rest: str = "", *values: int) -> Iterator[Any]:
        return self._table.execute(f"SELECT {columns} FROM episodes {rest}", values)

    def close(self) -> None:
        self._table.close()

    def discard(self) -> None:
        """Once the scan is complete."""
        if self._path:
            for suffix in ("", "-journal"):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
