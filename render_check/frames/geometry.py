"""Judging rendered depth and segmentation against rays cast in the simulator, which no driver touches."""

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
    """What a ray through every `stride`-th pixel hits: depth along the camera's axis, and geom id (-1 for none)."""

    depth: Array
    geom: Array
    # False at see-through geoms, which some APIs write to the depth buffer and some do not.
    opaque: Mask
    stride: int

    def sample(self, image: Array) -> Array:
        return image[:: self.stride, :: self.stride]


def judge_depth(rays: Rays, depth: Array) -> Finding | None:
    # Against the 3x3 range, as multisampling takes depth off the pixel's centre.
    near, far = neighbourhood_range(np.where(rays.geom >= 0, rays.depth, np.inf))
    seen = rays.sample(depth)
    agrees = (seen >= near * (1 - DEPTH_TOLERANCE)) & (seen <= far * (1 + DEPTH_TOLERANCE))
    return _verdict("depth", agrees, neighbourhood_range(rays.opaque)[0] & np.isfinite(near))


def judge_segmentation(rays: Rays, geom_ids: Array) -> Finding | None:
    seen = rays.sample(geom_ids)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(rays.geom, 1, mode="edge"), (3, 3))
    agrees = (windows == seen[..., None, None]).any(axis=(2, 3))
    return _verdict("segmentation", agrees, neighbourhood_range(rays.opaque)[0])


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
