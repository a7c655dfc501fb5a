"""Telling whether a read-back wrote its buffer, by marking both ends beforehand."""

from __future__ import annotations

from typing import Any, Tuple

# Eight bytes that no picture holds by chance. As floats they are far outside the range of depth.
_MARK = 0xF73CE85AF1C317A5
_SIZE = 8

Marked = Tuple[memoryview, int, int, int]  # the buffer, the index of its end, and what each end held


def mark(buffer: Any, size: int) -> Marked | None:
    """None for a buffer that is absent, too small, or not plain memory."""
    try:
        view = memoryview(buffer).cast("B")
    except (TypeError, ValueError):
        return None
    if view.readonly or not 2 * _SIZE <= size <= len(view):
        return None
    # Whole words: the last may stop a few bytes short of the end, which no real fault would tell apart.
    words = (view if len(view) % _SIZE == 0 else view[: size - size % _SIZE]).cast("Q")
    last = size // _SIZE - 1
    marked = words, last, words[0], words[last]
    words[0] = words[last] = _MARK
    return marked


def unwritten_ends(marked: Marked | None) -> int:
    """How many marks survived. Those are put back as they were, so that watching changes no frame."""
    if marked is None:
        return 0
    words, last, was_first, was_last = marked
    ends = 0
    if words[0] == _MARK:
        words[0], ends = was_first, 1
    if words[last] == _MARK:
        words[last], ends = was_last, ends + 1
    return ends
