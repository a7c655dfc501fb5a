"""Draw the textures, height field and meshes that the reference scenes use.

The output is committed. Changing it changes the scenes, and so outdates every golden folder.
"""

from __future__ import annotations

from pathlib import Path
from typing import List, Tuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

ASSETS = Path(__file__).resolve().parent.parent / "golden" / "scenes" / "assets"
SIDE = 64

Colours = List[Tuple[int, int, int]]
WARM: Colours = [(235, 170, 60), (205, 85, 60), (240, 215, 140), (150, 110, 170), (225, 130, 95)]
COOL: Colours = [(60, 150, 215), (90, 205, 170), (190, 225, 235), (85, 100, 195), (150, 200, 90)]
CANDY: Colours = [(225, 90, 165), (240, 200, 215), (130, 90, 205), (235, 220, 90), (80, 190, 205)]
FOREST: Colours = [(110, 175, 70), (200, 205, 95), (70, 140, 110), (190, 150, 90), (160, 215, 150)]


def save(name: str, pixels: NDArray[np.floating] | NDArray[np.integer]) -> None:
    Image.fromarray(pixels.round().astype(np.uint8)).save(ASSETS / f"{name}.png", optimize=True)


def draw_textures() -> None:
    """Patterns with no mirror symmetry, in colours that no swap of channels preserves."""
    y, x = np.mgrid[:SIDE, :SIDE]
    save("tiles", np.array(WARM)[(x // 8 + 2 * (y // 8) + (x // 8) * (y // 8) // 3) % 5])
    save("stripes", np.array(COOL)[((x + 2 * y) // 14 + x // 40) % 5])
    save("rings", np.array(CANDY)[(np.hypot(x - 18, y - 42) // 8).astype(int) % 5])
    save("fields", np.array(FOREST)[(x // 11 + 3 * ((y + x // 3) // 13)) % 5])
    y, x = np.mgrid[:12, :12] / 11
    hills = 0.55 * y[::-1] ** 2 + 0.2 * np.sin(7 * x + 1) * np.cos(5 * y) + 0.25 * x
    save("hills", 255 * (hills - hills.min()) / np.ptp(hills))


def prism(outline: list[tuple[float, float]], top_scale: float, size: tuple[float, float, float]) -> str:
    """A convex outline drawn out along z, as OBJ text: MuJoCo 2.3.7 crashes on texture coordinates given in XML.

    No vertex is shared between faces, so every MuJoCo derives the same flat normals. The size is baked in,
    because MuJoCo 3.11 changed the normals of meshes with an uneven `scale`.
    """
    low = [(x, y, -1.0) for x, y in outline]
    high = [(x * top_scale, y * top_scale, 1.0) for x, y in outline]
    cap = [((x + 1) / 2, (1 - y) / 2) for x, y in outline]
    polygons = [(high, cap), (low[::-1], cap[::-1])]
    for i in range(len(outline)):
        j = (i + 1) % len(outline)
        polygons.append(([low[i], low[j], high[j], high[i]], [(0, 0), (1, 0), (1, 1), (0, 1)]))
    lines, first = [], 1
    for corners, uvs in polygons:
        for corner, uv in zip(corners, uvs):
            lines += ["v {:g} {:g} {:g}".format(*np.multiply(corner, size)), "vt {:g} {:g}".format(*uv)]
        for k in range(first + 1, first + len(corners) - 1):
            lines.append(f"f {first}/{first} {k}/{k} {k + 1}/{k + 1}")
        first += len(corners)
    return "\n".join(lines) + "\n"


def write_meshes() -> None:
    square = [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)]
    triangle = [(-1.0, -0.8), (1.0, -0.5), (-0.2, 1.0)]
    pentagon = [(-0.7, -0.9), (0.6, -1.0), (1.0, 0.2), (0.1, 1.0), (-1.0, 0.4)]
    meshes = {
        "floor": prism(square, 1.0, (3.2, 3.2, 0.1)),
        "wall": prism(square, 1.0, (3.2, 2, 0.1)),
        "anvil": prism(pentagon, 0.6, (0.4, 0.3, 0.35)),
        "wedge": prism(triangle, 1.0, (0.35, 0.3, 0.25)),
        "spire": prism(triangle, 0.3, (0.4, 0.4, 0.6)),
        "crate": prism(square, 0.9, (0.3, 0.25, 0.2)),
        "plinth": prism(square, 0.5, (0.35, 0.3, 0.45)),
        "gem": prism(pentagon, 0.8, (0.3, 0.3, 0.15)),
        "token": prism(pentagon, 0.9, (0.17, 0.15, 0.1)),
    }
    for name, text in meshes.items():
        (ASSETS / f"{name}.obj").write_text(text)


if __name__ == "__main__":
    draw_textures()
    write_meshes()
