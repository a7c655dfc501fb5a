"""The judge: is this frame the same picture as its reference, and if not, what is wrong with it?"""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Union

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from render_check.findings import Finding, InputError, finding
from render_check.frames.classify import name_fault
from render_check.frames.convert import all_channels_last, to_rgb_pair
from render_check.frames.images import Picture, read_image
from render_check.frames.kinds import KINDS, Kind
from render_check.frames.layout import is_depth_beside_colour
from render_check.frames.measure import EXACT_LEVELS, measure, nearly_equal
from render_check.frames.pixels import Array, Rgb
from render_check.wording import counted

Source = Union[ArrayLike, "os.PathLike[str]", Image.Image]


@dataclass(frozen=True)
class Comparison:
    """The verdict on one frame. `reference` and `observed` are the two as they were judged, in 8-bit RGB."""

    ok: bool
    ssim: float
    worst_region_ssim: float
    differing_pixels: int
    findings: list[Finding]
    reference: Rgb = field(repr=False, compare=False)
    observed: Rgb = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        # Otherwise `assert compare(a, b)` would pass on any two frames.
        return self.ok


def compare(reference: Source, observed: Source, *, exact: bool = False, kind: Kind | None = None) -> Comparison:
    """Compare two images: arrays, Pillow images or paths.

    What sound drivers draw differently is forgiven. With `exact`, for two frames from one machine, only a
    difference of two levels is. `kind` is "colour", "depth" or "segmentation", and is guessed from the reference if
    left out. Raises `InputError` if an image cannot be read or the sizes differ.
    """
    if kind is not None and kind not in KINDS:
        raise InputError(f"kind is {kind!r}; choose from {', '.join(KINDS)}")
    names = [
        str(s) if isinstance(s, (str, os.PathLike)) else f"the {role} image" for s, role in _roles(reference, observed)
    ]
    pictures = [_picture(source, role) for source, role in _roles(reference, observed)]
    want, got = (all_channels_last(picture.pixels, name) for picture, name in zip(pictures, names))
    if want.shape[:2] != got.shape[:2]:
        raise InputError(
            f"sizes differ: {names[0]} is {want.shape[1]}x{want.shape[0]}, {names[1]} is {got.shape[1]}x{got.shape[0]}"
        )
    notes = [
        finding("lossy-image", f"{name} is a JPEG, which is lossy: a difference may be its own", severity="warning")
        for picture, name in zip(pictures, names)
        if picture.lossy
    ]
    result = _compare_channels(want[..., :3], got[..., :3], exact, kind, notes)
    if result.ok and want.shape[2] == got.shape[2] == 4 and is_depth_beside_colour(want):
        depth = _compare_channels(want[..., 3:], got[..., 3:], exact, "depth", [])
        if not depth.ok:
            return replace(
                depth, findings=[replace(each, message=f"channel 3: {each.message}") for each in depth.findings]
            )
    return result


def _compare_channels(want: Array, got: Array, exact: bool, kind: Kind | None, notes: list[Finding]) -> Comparison:
    if invalid := int((~np.isfinite(got) & np.isfinite(want).all(axis=2, keepdims=True)).any(axis=2).sum()):
        notes.append(finding("not-finite", f"{counted(invalid, 'pixel is', 'pixels are')} NaN or infinite"))
    return judge(*to_rgb_pair(want, got, kind), exact=exact, notes=notes)


def judge(
    reference: Rgb,
    observed: Rgb,
    *,
    exact: bool = False,
    notes: Iterable[Finding] = (),
) -> Comparison:
    """`compare` for two RGB frames of one size."""
    measures = measure(reference, observed)
    exceeded = "; ".join(measures.exceeded)
    if exact:
        exceeded = "" if nearly_equal(reference, observed) else f"every pixel within {EXACT_LEVELS} levels"
    findings = list(notes)
    if exceeded:
        findings.insert(0, finding(*name_fault(reference, observed), expected=exceeded))
    ok = all(found.severity != "error" for found in findings)
    return Comparison(
        ok, measures.ssim, measures.worst_region_ssim, measures.differing_pixels, findings, reference, observed
    )


def _roles(reference: Source, observed: Source) -> list[tuple[Source, str]]:
    return [(reference, "reference"), (observed, "observed")]


def _picture(source: Source, role: str) -> Picture:
    if isinstance(source, (str, os.PathLike)):
        return read_image(Path(source), role)
    if isinstance(source, Image.Image) and source.mode in ("P", "PA", "LA", "CMYK", "YCbCr", "HSV"):
        source = source.convert("RGBA")
    try:
        return Picture(np.asarray(source))
    except (TypeError, ValueError) as error:
        raise InputError(f"the {role} image is not an array: {error}") from error
