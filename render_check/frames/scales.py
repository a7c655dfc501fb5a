"""What a picture's scale of values is called, from the value of black and the span from there to white."""

from __future__ import annotations

import math

# Outside these, the levels were divided, or multiplied, by 255 once too often.
_LEAST_SPAN, _MOST_SPAN = 0.02, 10_000
# The means and deviations that are in common use: ImageNet's, CLIP's, and a half for both.
_NORMALISATIONS = (0.449, 0.226), (0.449, 0.269), (0.5, 0.5)
_RANGES = {(0, 255): "", (0, 1): "from 0 to 1", (-1, 2): "from -1 to 1", (-0.5, 1): "from -0.5 to 0.5"}


def _is_near(black: float, span: float, other_black: float, other_span: float) -> bool:
    return math.isclose(span, other_span, rel_tol=0.06) and abs(black - other_black) < 0.04 * span


def scale_mistake(black: float, span: float) -> str:
    """ "" for a scale that someone may have meant."""
    if not _LEAST_SPAN <= span <= _MOST_SPAN:
        return "divided by 255 again" if span < _LEAST_SPAN else "multiplied by 255 again"
    for mean, deviation in _NORMALISATIONS:
        once = -mean / deviation
        if _is_near(black, span, (once - mean) / deviation, deviation**-2):
            return "normalised twice"
        if _is_near(black, span, once, 255 / deviation):
            return "normalised as bytes"
    return ""


def known_scale(black: float, span: float) -> tuple[float, float] | None:
    """The usual scale, or the usual mistake, that these are a rough measure of."""
    scales = [*_RANGES, (0, 1 / 255), (0, 255 * 255)]
    return next(
        (each for each in scales if abs(math.log(span / each[1])) < 0.25 and abs(black - each[0]) < span / 6), None
    )


def scale_words(black: float, span: float) -> str:
    known = (words for scale, words in _RANGES.items() if _is_near(black, span, *scale))
    return scale_mistake(black, span) or next(known, "normalised" if black < -span / 10 else "rescaled")
