"""Noticing a block that stays in its place, which a cut-out does not."""

from __future__ import annotations

import numpy as np

from render_check.observations.residues import Residue

_CELLS = 48
# Frames in a row; and the same among blocks that come and go, which often cover one place several times.
_STUCK, _STUCK_AMONG_OTHERS = 6, 48


class StuckBlocks:
    def __init__(self) -> None:
        # By cell of the image, and of the render, the frames for which it has been blank.
        self._frames = np.zeros((2, _CELLS, _CELLS), int)
        self._starts = 0

    def is_stuck(self, residue: Residue, *, has_block: bool) -> bool:
        fit, blank = residue.way.fit, np.zeros(self._frames.shape, bool)
        if has_block:
            places = zip(fit.lines(residue.phase), np.nonzero(residue.patch), fit.size)
            rows, columns = ((lines.places[own] + 0.5) / side for lines, own, side in places)
            for cells, (top, bottom, left, right) in zip(blank, ((0, 1, 0, 1), fit.rectangle)):
                shares = top + rows * (bottom - top), left + columns * (right - left)
                cells[tuple((each * _CELLS).astype(int).clip(0, _CELLS - 1) for each in shares)] = True
        self._frames = (self._frames + 1) * blank
        lasted = (self._frames > 1).sum((1, 2)).max()
        self._starts += bool(blank.any() and lasted < 0.7 * blank.sum((1, 2)).max())
        return bool((self._frames >= (_STUCK if self._starts <= 2 else _STUCK_AMONG_OTHERS)).sum() > 3)
