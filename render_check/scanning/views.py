"""One early frame of a camera in each sampled episode, and how an episode's own stands out from them."""

from __future__ import annotations

import base64
import io

import numpy as np
from PIL import Image

from render_check.frames.pixels import Array
from render_check.likeness.aligning import details, pair_likeness

_LEAST_FELLOWS = 5
# An episode is odd if it is this many times as far from its nearest fellows as they usually are from theirs.
_TIMES_USUAL = 4
# It must also be at least this far: in likeness, and in the logarithm of its brightness.
_LEAST_UNLIKE, _LEAST_LIGHT = 0.4, 0.25


def _grey(view: str) -> Array:
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(view)), formats=["JPEG"]).convert("L"), np.float32)


class Views:
    def __init__(self, views: dict[int, str]) -> None:
        self._numbers = np.array(list(views))
        if len(views) >= _LEAST_FELLOWS:
            greys = np.stack(list(map(_grey, views.values())))
            self._details, self._lights = details(greys), np.log(greys.mean((1, 2)) + 1)
            self._usual = np.percentile(np.abs(list(map(self._distances, greys, views))), 60, axis=0)

    def _distances(self, grey: Array, number: int) -> tuple[float, float]:
        """From the nearest, in the details and in the light."""
        others = self._numbers != number
        unlike = 1 - pair_likeness(details(grey)[None], self._details[others])[0]
        lights = np.log(grey.mean() + 1) - self._lights[others]
        return float(unlike.min()), float(lights[np.abs(lights).argmin()])

    def oddness(self, view: str, number: int) -> str:
        """In words, or ""."""
        if len(self._numbers) < _LEAST_FELLOWS:
            return ""
        unlike, light = self._distances(_grey(view), number)
        if unlike > max(_TIMES_USUAL * self._usual[0], _LEAST_UNLIKE):
            return "the view is cropped, shifted, or from a camera that was moved"
        if abs(light) > max(_TIMES_USUAL * self._usual[1], _LEAST_LIGHT):
            return f"the frames are {abs(np.expm1(light)):.0%} {'brighter' if light > 0 else 'darker'}"
        return ""
