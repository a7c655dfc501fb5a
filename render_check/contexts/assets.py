"""Checksums of all that a model puts into a GL context.

Two contexts that hold the same, under the same GL names, draw the same. That is why two envs of one model get right
frames from each other's context, and how the monitor proves it.
"""

from __future__ import annotations

import zlib
from operator import attrgetter
from typing import Any, Dict, Tuple

offset_arrays = attrgetter("geom_pos", "geom_quat", "site_pos", "site_quat")
Assets = Dict[Tuple[str, int], int]

_GL_NAMES = ("offFBO", "offFBO_r", "shadowFBO", "shadowTex", "basePlane", "baseMesh", "baseHField", "baseBuiltin")
_PLANE = 0
_MESH_PARTS = {
    "vert": "vert",
    "normal": "normal",
    "texcoord": "texcoord",
    "face": "face",
    "facenormal": "face",
    "facetexcoord": "face",
}


def _checksum(*parts: Any) -> int:
    total = 0
    for part in parts:
        total = zlib.crc32(part if hasattr(part, "flags") and part.ndim else repr(part).encode(), total)
    return total


def gl_names(context: Any) -> tuple[int, ...]:
    """The offscreen framebuffer comes first."""
    return tuple(getattr(context, name) for name in _GL_NAMES)


def texels(model: Any) -> Any:
    return model.tex_data if hasattr(model, "tex_data") else model.tex_rgb


def checksum(model: Any, kind: str, index: int) -> int:
    """Of one asset; `kind` is as in the name of its mjr_upload function."""
    if kind == "Texture":
        data = texels(model)
        start, end = (*model.tex_adr[index : index + 2], len(data))[:2]
        space = model.tex_colorspace[index] if hasattr(model, "tex_colorspace") else 0
        return _checksum(data[start:end], model.tex_type[index], model.tex_width[index], space)
    if kind == "HField":
        start, count = model.hfield_adr[index], model.hfield_nrow[index] * model.hfield_ncol[index]
        return _checksum(model.hfield_data[start : start + count], model.hfield_size[index], model.hfield_nrow[index])
    parts = []
    for field, counted_as in _MESH_PARTS.items():
        # Early versions keep one normal and one texture coordinate for each vertex.
        prefix = f"mesh_{counted_as if hasattr(model, f'mesh_{counted_as}num') else 'vert'}"
        if hasattr(model, f"mesh_{field}"):
            start = getattr(model, f"mesh_{counted_as}adr", model.mesh_vertadr)[index]
            parts.append(
                getattr(model, f"mesh_{field}")[max(start, 0) :][: getattr(model, f"{prefix}num")[index] * (start >= 0)]
            )
    return _checksum(*(part for part in parts if part.size))


def fog_checksum(model: Any) -> int:
    """Fog is set in the GL context, once, but shows only in a scene that turns it on."""
    extent = model.stat.extent
    return _checksum(model.vis.map.fogstart * extent, model.vis.map.fogend * extent, model.vis.rgba.fog.tolist())


def model_assets(model: Any) -> Assets:
    counts = {"Texture": model.ntex, "Mesh": model.nmesh, "HField": model.nhfield}
    assets = {(kind, index): checksum(model, kind, index) for kind, count in counts.items() for index in range(count)}
    planes = model.geom_size[model.geom_type == _PLANE].tolist()
    # An endless plane is drawn out to the far clipping plane.
    reach = model.vis.map.zfar * model.stat.extent if any(0 in plane[:2] for plane in planes) else 0
    quality = [
        getattr(model.vis.quality, name) for name in ("shadowsize", "offsamples", "numslices", "numstacks", "numquads")
    ]
    assets["Rest", 0] = _checksum(planes, reach, quality, model.skin_face.tobytes(), model.skin_texcoord.tobytes())
    return assets


def offset_bytes(model: Any) -> bytes:
    """Where the geoms and sites are in their bodies."""
    return b"".join(offset_arrays(model))
