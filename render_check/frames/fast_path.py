"""A test of a frame of bytes that costs a few microseconds even with cold caches, as they are after a render.

It can only say "much like the frame that was last measured". Anything else goes on to the pixel rules.
"""

from __future__ import annotations

# Counting bits is only fast from Python 3.10 on.
AVAILABLE = hasattr(int, "bit_count")

# The rules still see one frame in this many, so that they follow a slow change.
_MOST_IN_A_ROW = 31
_BLANK_DRIFT = 0.02
_TEXTURE_DRIFT = 0.25
_BRIGHTNESS_DRIFT = 0.1
_BRIGHTNESS_STRIDE = 13


class FastPath:
    def __init__(self) -> None:
        self._size = self._left = self._top_bits = 0
        self._rows = b""
        self._measured = self._latest = (0, 0, 0, 0)

    def like_last_frame(self, rows: bytes, channels: int) -> bool:
        if len(rows) != self._size:
            self._size, self._top_bits = len(rows), int.from_bytes(b"\xe0" * len(rows), "little")
        # As one big integer, in which the bits that differ between neighbours stand in for roughness.
        bits = int.from_bytes(rows, "little") & self._top_bits
        steps = (bits ^ (bits >> 8 * channels)).bit_count()
        black, white, bright, _ = self._latest = rows.count(0), rows.count(255), sum(rows[::_BRIGHTNESS_STRIDE]), steps
        was_black, was_white, was_bright, was_steps = self._measured
        previous, self._rows = self._rows, rows
        self._left -= 1
        return (
            self._left >= 0
            and previous != rows
            and abs(black - was_black) + abs(white - was_white) < _BLANK_DRIFT * self._size
            and abs(steps - was_steps) < _TEXTURE_DRIFT * was_steps
            and abs(bright - was_bright) < _BRIGHTNESS_DRIFT * was_bright
        )

    def measured(self, *, passed: bool) -> None:
        self._measured, self._left = self._latest, _MOST_IN_A_ROW if passed else 0
