"""The reference scenes: small models that ship with the package, made so that a fault in a driver shows plainly."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from render_check.sim.cameras import Size

# Multisampled depth is taken off the pixel's centre, and strays at edges. In a smaller image most pixels are at one.
_LEAST_SIDE_FOR_MULTISAMPLED_DEPTH = 120


@dataclass(frozen=True)
class Scene:
    summary: str
    multisampled: bool

    def agrees_with_rays(self, size: Size) -> tuple[Literal["depth", "segmentation"], ...]:
        """What a sound driver draws as the ray cast sees it. Multisampling blends ids into ids that do not exist."""
        if not self.multisampled:
            return "depth", "segmentation"
        return ("depth",) if min(size) >= _LEAST_SIDE_FOR_MULTISAMPLED_DEPTH else ()


SCENES = {
    "workshop": Scene("Textured meshes under a spotlight, with shadows", multisampled=False),
    "terrain": Scene("A height field and meshes under a skybox", multisampled=False),
    "gallery": Scene("A mirror floor and tinted glass, multisampled", multisampled=True),
    "crowd": Scene("Every primitive and a cube map, at MuJoCo's default quality", multisampled=True),
}
DEFAULT_SCENES = ("workshop", "terrain", "gallery")
DEFAULT_SIZE: Size = (160, 120)
# The sizes that have goldens: the smallest in use, an odd one whose rows need padding, and a large one.
SIZES: tuple[Size, ...] = (DEFAULT_SIZE, (16, 16), (97, 61), (640, 480))
# The poses that have goldens. A pose's number also picks its camera, so these show both.
GOLDEN_POSES = (0, 1)


def shipped_folder() -> Path:
    package = Path(__file__).resolve().parent.parent
    return package / "golden" if (package / "golden").is_dir() else package.parent / "golden"


def folder_of(renderer: str, goldens: Path | None = None) -> Path:
    """A golden folder holds those of the classic renderer, and a folder for each other."""
    return (goldens or shipped_folder()) / ("" if renderer == "classic" else renderer)


def scene_path(name: str) -> Path:
    return shipped_folder() / "scenes" / f"{name}.xml"


def scene_digest(name: str) -> str:
    """Changes when anything that the scene is built from does."""
    text = scene_path(name).read_text(encoding="utf-8")
    assets = sorted(path for path in (scene_path(name).parent / "assets").iterdir() if f'{path.name}"' in text)
    return hashlib.sha256(b"".join(path.read_bytes() for path in [scene_path(name), *assets])).hexdigest()[:16]
