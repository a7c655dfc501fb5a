"""How often a costly check runs: as often as it can within its share of the time."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator


class TimeShare:
    """The first `free` runs are due whatever they cost, so that a short program is checked as surely as a long one."""

    def __init__(self, share: float, free: int = 1) -> None:
        self._share, self._free, self._free_left = share, free, free
        self._began = self._cost = 0.0

    def is_due(self, times_its_share: float = 1) -> bool:
        return self._free_left > 0 or (time.monotonic() - self._began) * self._share * times_its_share >= self._cost

    @contextlib.contextmanager
    def spent(self) -> Iterator[None]:
        self._began = time.monotonic()
        try:
            yield
        finally:
            self._cost, self._free_left = time.monotonic() - self._began, self._free_left - 1

    def renew(self) -> None:
        self._free_left = self._free
