"""Judging rendered depth and segmentation against rays cast in the simulator, which no driver touches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from render_check.findings import Finding, finding
from render_check.frames.pixels import Array, Mask, neighbourhood_range

# Curved geoms are drawn as facets and cast as exact shapes.
DEPTH_TOLERANCE = 0.01
# Thin slivers and facet corners can be hit by one witness alone.
MAX_DISAGREEING_SHARE = 0.005
MAX_DISAGREEING_PIXELS = 2


@dataclass(frozen=True)
class Rays:
    """What a grid of rays hits: depth along the camera's axis, and geom id (-1 for none).

    A large image has one ray in every `stride` pixels. A small one has `density` rays across each pixel, or
    else a corner that a pixel's samples hit could fall between the rays.
    """

    depth: Array
    geom: Array
    # False at see-through geoms, which some APIs write to the depth buffer and some do not.
    opaque: Mask
    stride: int
    density: int

    def around(self, values: Array) -> Array:
        """For each sampled pixel, the values of all rays from its neighbours' centres inwards."""
        side, centre = 2 * self.density + 1, slice(self.density // 2, None, self.density)
        padded = np.pad(values, self.density, mode="edge")
        return np.lib.stride_tricks.sliding_window_view(padded, (side, side))[centre, centre]

    def all_opaque(self) -> Mask:
        return np.asarray(self.around(self.opaque).all(axis=(2, 3)))

    def sample(self, image: Array) -> Array:
        return image[:: self.stride, :: self.stride]


def judge_depth(rays: Rays, depth: Array) -> Finding | None:
    # Against a range, as multisampling takes depth off the pixel's centre.
    nearby = rays.around(np.where(rays.geom >= 0, rays.depth, np.inf))
    near, far = nearby.min(axis=(2, 3)), nearby.max(axis=(2, 3))
    seen = rays.sample(depth)
    agrees = (seen >= near * (1 - DEPTH_TOLERANCE)) & (seen <= far * (1 + DEPTH_TOLERANCE))
    return _verdict("depth", agrees, rays.all_opaque() & np.isfinite(near))


def judge_segmentation(rays: Rays, geom_ids: Array) -> Finding | None:
    seen = rays.sample(geom_ids)
    agrees = (rays.around(rays.geom) == seen[..., None, None]).any(axis=(2, 3))
    return _verdict("segmentation", agrees, rays.all_opaque())


def same_depth(before: Array, now: Array) -> bool:
    """Whether two depth images show the same shapes, to within a pixel at edges."""

    def strays(a: Array, b: Array) -> Array:
        near, far = neighbourhood_range(b)
        return np.asarray((a < near * (1 - DEPTH_TOLERANCE)) | (a > far * (1 + DEPTH_TOLERANCE)))

    count = (strays(before, now) | strays(now, before)).sum()
    return bool(count <= max(MAX_DISAGREEING_PIXELS, MAX_DISAGREEING_SHARE * before.size))


def _verdict(kind: str, agrees: Mask, comparable: Mask) -> Finding | None:
    # The outermost pixels have half a neighbourhood, so an edge just outside the frame would count against them.
    inner = (slice(1, -1), slice(1, -1))
    wrong, total = int((comparable & ~agrees)[inner].sum()), int(comparable[inner].sum())
    if wrong <= max(MAX_DISAGREEING_PIXELS, MAX_DISAGREEING_SHARE * total):
        return None
    return finding(
        f"{kind}-mismatch",
        f"{kind} disagrees with the ray cast at {wrong} of {total} pixels",
        expected=f"at most {MAX_DISAGREEING_SHARE:.1%} of them",
    )
