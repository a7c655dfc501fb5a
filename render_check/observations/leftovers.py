"""How much a way usually leaves over in one picture of a stream, which each new image is held against."""

from __future__ import annotations

from collections import deque

from render_check.frames.colours import ROUNDING
from render_check.observations.residues import Residue, Usual

# Times what is usually left over.
_FAR_WORSE = 4
# The number of frames by which that is known.
LATELY = 32


class Leftovers:
    def __init__(self, earlier: Leftovers | None = None) -> None:
        """A way that replaces an `earlier` one fits the past at least as well."""
        self._lately: deque[tuple[float, float]] = deque(maxlen=LATELY)
        self._misfits: deque[float] = deque(maxlen=LATELY)
        # In any one value, in a pixel's brightness, on average, and as the sum of `Residue.misfit`.
        self.peak = self.brightness_peak = self._mean = self._misfit = 0.0
        # By how many the fits that were far off outnumber the others.
        self._far_offs: int = min(earlier._far_offs, 0) if earlier else 0

    def add(self, residue: Residue) -> None:
        # Otherwise a fault that is not yet proved would soon count as usual.
        self._lately.append((residue.rest, min(residue.worst, self.far_worse) if self._lately else residue.worst))
        self._misfits.append(0 if residue.is_exact else float(residue.misfit.sum()))
        self._misfit = sorted(self._misfits)[len(self._misfits) // 2]
        self._far_offs += 1 if residue.is_far_off else -1
        self._mean, self.brightness_peak = (sorted(each)[len(each) * 3 // 4] for each in zip(*self._lately))
        self.peak = self.peak if residue.patch.any() else max(self.peak, residue.peak)

    def usual(self, *, is_cut_out: bool) -> Usual:
        return Usual(self.brightness_peak, min(self._misfits, default=0), self._misfit, is_cut_out)

    @property
    def is_far_off(self) -> bool:
        """Of all its fits and not only the latest, or a fault that lasts would excuse itself."""
        return self._far_offs > 0

    @property
    def is_lossy(self) -> bool:
        """Whether more than rounding is left over on average."""
        return self._mean > ROUNDING

    @property
    def is_loose(self) -> bool:
        """Whether so much is left over that a few points say little."""
        return max(self.peak, self.brightness_peak) > 8 * ROUNDING

    @property
    def far_worse(self) -> float:
        """In a pixel's brightness."""
        return _FAR_WORSE * (self.brightness_peak + 2 * ROUNDING)

    def is_clean(self, residue: Residue) -> bool:
        return residue.is_exact or (residue.mean <= 1.5 * self._mean + ROUNDING / 2 and not residue.patch.any())

    def is_usual_outside_patch(self, residue: Residue) -> bool:
        return not self._lately or residue.rest <= 1.5 * self._mean + ROUNDING

    def is_far_worse_outside_patch(self, residue: Residue) -> bool:
        return bool(self._lately) and residue.rest > _FAR_WORSE * (self._typical + 2 * ROUNDING)

    def is_far_better(self, residue: Residue) -> bool:
        return bool(self._lately) and self._typical > _FAR_WORSE * (residue.rest + ROUNDING)

    @property
    def _typical(self) -> float:
        return sorted(each[0] for each in self._lately)[len(self._lately) // 2]
