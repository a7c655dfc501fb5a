"""The checks at a render that cost too much for every frame. They only warn, so they may come a few frames late."""

from __future__ import annotations

from typing import Any

import numpy as np

from render_check.contexts import assets
from render_check.findings import Finding, finding
from render_check.frames.pixels import Array
from render_check.sim.cameras import Camera, Size
from render_check.sim.depth import Projection
from render_check.sim.explanations import asset_not_uploaded, at_this_render, name_of
from render_check.sim.rays import rays_of_scene
from render_check.sim.updates import SceneUpdate

# A prime, so that the samples do not all fall into one column or one channel.
_ASSET_SAMPLES = 61
_RAYS = 16 * 16
# An object is cut away if the near plane hides it in this share of the picture.
_CUT_SHARE = 0.02
# Far beyond what multisampling or facets explain, and in far more pixels than a marker or a tendon covers.
_WRONG_DEPTH, _WRONG_DEPTH_SHARE = 0.05, 0.4
_LEAST_HITS = 20


def asset_arrays(model: Any) -> list[Array]:
    return [each.reshape(-1) for each in (assets.texels(model), model.hfield_data, model.mesh_vert) if each.size]


def asset_sample(model: Any) -> list[bytes]:
    return [each[:: each.size // _ASSET_SAMPLES | 1].tobytes() for each in asset_arrays(model)]


def assets_not_uploaded(model: Any, uploaded: assets.Assets) -> list[Finding]:
    """The first of each kind."""
    changed = {
        key[0]: key for key, now in reversed(assets.model_assets(model).items()) if uploaded.get(key, now) != now
    }
    return [asset_not_uploaded(model, *key) for kind, key in changed.items() if kind != "Rest"]


def _is_pinhole(scene: Any) -> bool:
    """Whether the picture is what one eye sees of the world as it is."""
    return not (Projection.of(scene).is_orthographic or int(scene.stereo) or scene.enabletransform)


def cut_by_near_plane(update: SceneUpdate, model: Any, data: Any, scene: Any, size: Size) -> Finding | None:
    projection = Projection.of(scene)
    if not _is_pinhole(scene) or not model.ngeom:
        return None
    camera = Camera.of_scene(scene, update.option)
    # What the camera is mounted on is cut away on purpose, and a plane is no object.
    objects = (model.geom_rbound > 0) & ~np.isin(model.body_weldid[model.geom_bodyid], _mount(model, update.camera_id))
    if not (
        objects & (np.linalg.norm(data.geom_xpos - camera.position, axis=1) - model.geom_rbound < projection.near)
    ).any():
        return None
    rays = rays_of_scene(model, data, scene, update.option, size, _RAYS)
    cut = (rays.geom >= 0) & objects[rays.geom] & rays.opaque & (rays.depth < projection.near)
    if cut.mean() < _CUT_SHARE:
        return None
    geom = int(np.bincount(rays.geom[cut]).argmax())
    nearest = rays.depth[cut].min()
    return at_this_render(
        finding(
            "near-plane",
            f"{name_of(model, 'geom', geom)} is cut away by the near plane",
            severity="warning",
            cause=f"it is {nearest:.3g} m from the camera, and nothing nearer than {projection.near:.3g} m is drawn",
            fix=f"Set model.vis.map.znear, a share of the model's extent, to {nearest / model.stat.extent / 2:.2g}.",
        )
    )


def _mount(model: Any, camera: int) -> list[int]:
    """The moving bodies from the camera's own up to the root, such as a hand and its arm."""
    bodies, body = [], model.body_weldid[model.cam_bodyid[camera]] if camera >= 0 else 0
    while body:
        bodies.append(body)
        body = model.body_weldid[model.body_parentid[body]]
    return bodies


def depth_against_rays(update: SceneUpdate, model: Any, data: Any, scene: Any, metres: Array) -> Finding | None:
    """`metres` has its top row first. Rays know nothing of markers, skins or flexes, so such scenes are left out."""
    projection = Projection.of(scene)
    if not _is_pinhole(scene) or scene.ngeom > update.geoms or model.nskin or getattr(model, "nflex", 0):
        return None
    rays = rays_of_scene(model, data, scene, update.option, (metres.shape[1], metres.shape[0]), _RAYS)
    nearby, seen = rays.around(np.where(rays.geom >= 0, rays.depth, np.inf)), rays.sample(metres)
    near, far = nearby.min(axis=(2, 3)), nearby.max(axis=(2, 3))
    comparable = rays.all_opaque() & (near > projection.near) & (far < projection.far / 2)
    wrong = (seen < near * (1 - _WRONG_DEPTH)) | (seen > far * (1 + _WRONG_DEPTH))
    if comparable.sum() < _LEAST_HITS or wrong[comparable].mean() < _WRONG_DEPTH_SHARE:
        return None
    found = finding(
        "depth-mismatch",
        "the depth that was read disagrees with the ray cast",
        severity="warning",
        cause=f"{wrong[comparable].mean():.0%} of the rays hit something over {_WRONG_DEPTH:.0%} nearer or further",
        fix="Run `render-check` to test the driver. If that passes, look for a shape that was never uploaded.",
    )
    return at_this_render(found)


def converted_as_perspective(returned: Array, metres: Array, projection: Projection) -> Finding | None:
    """A library's depth from an orthographic camera, against the true distances."""
    hits = metres < projection.far * (1 - _WRONG_DEPTH)
    if not hits.any() or np.median(np.abs(returned[hits] / metres[hits] - 1)) < _WRONG_DEPTH:
        return None
    found = finding(
        "depth-mismatch",
        "the depth from an orthographic camera is not the distance to what it shows",
        severity="warning",
        cause="this version of the library converts it with the formula for a perspective camera, and so gives "
        f"{np.median(returned[hits]):.3g} m for {np.median(metres[hits]):.3g} m",
        fix="Upgrade it, or convert the result with `far - near * (far / depth - 1)`, where near and far are "
        "model.vis.map.znear and zfar times model.stat.extent.",
    )
    return at_this_render(found)
