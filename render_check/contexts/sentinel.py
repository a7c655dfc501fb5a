"""Telling whether a read-back wrote its buffer, by marking both ends beforehand."""

from typing import Any

# Eight bytes that no picture holds by chance. As floats they are far outside the range of depth.
_MARK = b"\xa5\x17\xc3\xf1\x5a\xe8\x3c\xf7"
_SIZE = len(_MARK)

Marked = tuple[memoryview, int, bytes, bytes]  # the bytes, their count, and what each end held


def mark(buffer: Any, size: int) -> Marked | None:
    """None for a buffer that is absent, too small, or not plain memory."""
    try:
        view = memoryview(buffer).cast("B")
    except (TypeError, ValueError):
        return None
    if view.readonly or not 2 * _SIZE <= size <= len(view):
        return None
    marked = view, size, bytes(view[:_SIZE]), bytes(view[size - _SIZE : size])
    view[:_SIZE] = view[size - _SIZE : size] = _MARK
    return marked


def unwritten_ends(marked: Marked | None) -> int:
    """How many marks survived. Those are put back as they were, so that watching changes no frame."""
    if marked is None:
        return 0
    view, size, first, last = marked
    ends = 0
    if view[:_SIZE] == _MARK:
        view[:_SIZE], ends = first, 1
    if view[size - _SIZE : size] == _MARK:
        view[size - _SIZE : size], ends = last, ends + 1
    return ends
