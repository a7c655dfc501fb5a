"""Counting the GL contexts that are alive and the frames that wrappers keep, to say what a growth of memory is."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path

from render_check.contexts import sites
from render_check.contexts.kept_frames import KeptFrames, find_kept_frames
from render_check.findings import Site

_MOST_PLACES = 5
# Wrappers are looked into at each doubling of the frames drawn, and after that at this interval.
_FIRST_LOOK, _INTERVAL = 8, 256


@dataclass(frozen=True)
class Counted:
    """Of one process. `made_at` has the places of its GL contexts and their numbers, from when most were alive."""

    alive: int = 0
    most: int = 0
    made_at: list[tuple[Site, int]] = field(default_factory=list)
    kept: list[KeptFrames] = field(default_factory=list)


class Census:
    """With a `folder`, the count is kept in a file there, for the process that watches this one."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self.restart()

    def restart(self) -> None:
        """In a forked child too, whose parent goes on counting its own."""
        self.alive: dict[int, sites.CallStack] = {}
        self._at_most: list[sites.CallStack] = []
        self._frames = 0
        self._seen: dict[str, KeptFrames] = {}
        self._growing: dict[str, KeptFrames] = {}

    def context_made(self, handle: int) -> None:
        self.alive[handle] = sites.capture()
        if len(self.alive) >= len(self._at_most):
            self._at_most = list(self.alive.values())
        self._save()

    def context_destroyed(self, handle: int) -> None:
        if self.alive.pop(handle, None) and not sys.is_finalizing():
            self._save()

    def frame_drawn(self) -> None:
        frames = self._frames = self._frames + 1
        if frames < _FIRST_LOOK or (frames & (frames - 1) and frames % _INTERVAL):
            return
        seen, self._seen = self._seen, {each.holder: each for each in find_kept_frames()}
        for name, kept in self._seen.items():
            self._growing.pop(name, None)
            if name in seen and kept.frames > seen[name].frames:
                self._growing[name] = kept
        if seen or self._seen:
            self._save()

    def counted(self) -> Counted:
        places = Counter(sites.to_site("made here", trace) for trace in self._at_most).most_common(_MOST_PLACES)
        made_at = [(site, count) for site, count in places if site]
        return Counted(len(self.alive), len(self._at_most), made_at, list(self._growing.values()))

    def _save(self) -> None:
        # The program matters more than the count, so a full disk is not its problem.
        with contextlib.suppress(OSError):
            if self._folder:
                draft = self._folder / f"{os.getpid()}-{threading.get_ident()}.draft"
                draft.write_text(json.dumps(asdict(self.counted())))
                draft.replace(self._folder / f"{os.getpid()}.census")


def read_census(folder: Path, pid: int) -> Counted | None:
    """None for a process that has made no GL context, or is not watched."""
    try:
        fields = json.loads((folder / f"{pid}.census").read_text())
    except FileNotFoundError:
        return None
    made_at = [(Site.from_json(site), count) for site, count in fields["made_at"]]
    kept = [KeptFrames(**{**each, "site": each["site"] and Site.from_json(each["site"])}) for each in fields["kept"]]
    return Counted(fields["alive"], fields["most"], made_at, kept)
