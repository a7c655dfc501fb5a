"""`render_check.protect()`."""

from __future__ import annotations

import logging
import warnings

from render_check.contexts.journal import JournalEntry
from render_check.contexts.monitor import the_monitor
from render_check.findings import Finding, RenderWarning, finding
from render_check.wording import counted

_HOLDER = "protect"
_log = logging.getLogger("render_check")


class Protection:
    """What `protect()` returns. As a context manager, it leaves things as that call found them."""

    # What cannot be covered, because renderers existed already.
    uncovered: list[Finding]

    def __init__(self, uncovered: list[Finding], *, was_active: bool) -> None:
        self.uncovered = uncovered
        self._was_active = was_active

    @property
    def repairs(self) -> list[Finding]:
        """Each fault that was prevented in this process, with its places and its `count`."""
        return [entry.finding for entry in the_monitor().state.journal.counted() if entry.repaired]

    def undo(self) -> None:
        """End the protection, however often `protect()` was called."""
        monitor = the_monitor()
        monitor.release(_HOLDER)
        if _log_entry in monitor.state.journal.listeners:
            monitor.state.journal.listeners.remove(_log_entry)

    def __enter__(self) -> Protection:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._was_active:
            self.undo()


def protect() -> Protection:
    """Prevent GL context faults in this process, and in the children that it forks.

    Each renderer then draws, reads and is freed in its own context. What cannot be made safe raises `RenderFault`.
    Call it before any renderer is made, and again in each spawned worker.
    """
    monitor = the_monitor()
    was_active = monitor.holds(_HOLDER)
    if not was_active:
        monitor.state.journal.listeners.append(_log_entry)
    monitor.hold(_HOLDER, protect=True)
    gaps = {
        "will draw in their own context, but can still break another if they are dropped or collected": monitor.adopted,
        "are not protected, because their GL context could not be found": monitor.unknown,
    }
    uncovered = [
        finding("not-covered", f"{counted(count, 'renderer')} made before protect() {gap}", severity="warning")
        for gap, count in gaps.items()
        if count
    ]
    if not was_active:
        for found in uncovered:
            warnings.warn(f"{found.message}. Call protect() before any renderer is made.", RenderWarning, stacklevel=2)
    return Protection(uncovered, was_active=was_active)


def _log_entry(entry: JournalEntry, first: bool) -> None:
    if first and entry.finding.code == "check-failed":
        _log.warning("render_check: %s", entry.finding.explain())
    elif first and entry.repaired:
        _log.warning("render_check repaired: %s", "\n  ".join([entry.finding.message, *map(str, entry.finding.sites)]))
