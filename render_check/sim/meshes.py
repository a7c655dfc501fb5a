"""A model's meshes, height fields and textures as plain arrays, for a renderer that cannot read an MjModel."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from render_check.contexts.assets import texels
from render_check.frames.pixels import Array

_HEIGHT_FIELD, _MESH = 1, 7


class Triangles(NamedTuple):
    """Three rows for each triangle, in the geom's own frame."""

    corners: Array
    normals: Array
    # In the texture.
    places: Array


def triangles_of(model: Any, geom: int) -> Triangles | None:
    """None for a primitive."""
    kind, index = model.geom_type[geom], model.geom_dataid[geom]
    if kind not in (_HEIGHT_FIELD, _MESH):
        return None
    corners, places = (_mesh if kind == _MESH else _height_field)(model, index)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return Triangles(corners.reshape(-1, 3), normals.repeat(3, axis=0), places.reshape(-1, 2))


def _mesh(model: Any, index: int) -> tuple[Array, Array]:
    faces = slice(model.mesh_faceadr[index], model.mesh_faceadr[index] + model.mesh_facenum[index])
    corners, first = model.mesh_vert[model.mesh_vertadr[index] + model.mesh_face[faces]], model.mesh_texcoordadr[index]
    if first < 0:
        return corners, np.zeros((len(corners), 3, 2))
    # Early versions have one place for each vertex.
    return corners, model.mesh_texcoord[first + getattr(model, "mesh_facetexcoord", model.mesh_face)[faces]]


def _height_field(model: Any, index: int) -> tuple[Array, Array]:
    rows, columns = model.hfield_nrow[index], model.hfield_ncol[index]
    heights = model.hfield_data[model.hfield_adr[index] :][: rows * columns]
    places = np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)), axis=-1).reshape(-1, 2)
    points = np.column_stack([2 * places - 1, heights]) * model.hfield_size[index, :3]
    cells = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    faces = (cells + np.array([0, 1, columns + 1, 0, columns + 1, columns])).reshape(-1, 3)
    return points[faces], places[faces]


def colours_of(model: Any, geom: int) -> tuple[Array, Array | None]:
    """Its RGBA from 0 to 1, and its texture in RGBA bytes if it has one."""
    material = model.geom_matid[geom]
    if material < 0:
        return model.geom_rgba[geom], None
    texture = int(np.max(model.mat_texid[material]))
    if texture < 0:
        return model.mat_rgba[material], None
    shape = model.tex_height[texture], model.tex_width[texture], 3
    rgb = texels(model)[model.tex_adr[texture] :][: np.prod(shape)].reshape(shape)
    return model.mat_rgba[material], np.pad(rgb, ((0, 0), (0, 0), (0, 1)), constant_values=255)
