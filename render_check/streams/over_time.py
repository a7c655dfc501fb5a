"""The rules over the frames of one recorded camera, many at a time. Each gets what it would have got as it came."""

from __future__ import annotations

import numpy as np

from render_check.frames.pixels import Array
from render_check.streams import changes
from render_check.streams.rules import SYMPTOMS, Symptom, broken_rules
from render_check.streams.sketch import BLACK, Measures

_AHEAD = 256


class OverTime:
    def __init__(self) -> None:
        self._usual = np.full(len(Measures._fields), np.nan)
        self._last_good: Array | None = None

    def symptoms(self, measures: Array, grids: Array) -> dict[int, Symptom]:
        """Of the next frames, by their place among these."""
        found: dict[int, Symptom] = {}
        start = 0
        while start < len(measures):
            # Up to the first suspect, what is usual is the largest of all before.
            rows = measures[start : start + (1 if start - 1 in found else _AHEAD)]
            usual = np.fmax.accumulate(np.vstack([self._usual, rows]))
            broken = broken_rules(rows, usual[:-1])
            is_suspect = rows[:, BLACK] > usual[:-1, BLACK] + changes.BLACKER
            passing = int(np.append(is_suspect if broken is None else is_suspect | (broken >= 0), True).argmax())
            self._usual, at = usual[passing], start + passing
            self._last_good = grids[at - 1].copy() if passing else self._last_good
            if passing < len(rows):
                symptom = None if broken is None or broken[passing] < 0 else SYMPTOMS[broken[passing]]
                if self._last_good is not None and (symptom is None or symptom.may_be_damage):
                    symptom = changes.damage(self._last_good, grids[at]) or symptom
                if symptom:
                    found[at] = symptom
                else:
                    self._usual, self._last_good = usual[passing + 1], grids[at].copy()
            start = min(at + 1, start + len(rows))
        return found
