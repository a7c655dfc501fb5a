"""A folder of goldens of the reference scenes: reading it, and adding a look to it.

docs/reference.md describes the format.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from packaging.version import InvalidVersion, Version

from render_check.files import write_atomically
from render_check.findings import InputError
from render_check.frames.images import png_bytes
from render_check.frames.pixels import Rgb
from render_check.goldens.manifest import FORMAT, MANIFEST, REFERENCE_SCENES, read_manifest, read_recorded
from render_check.goldens.scenes import GOLDEN_POSES, scene_digest
from render_check.sim.cameras import Size


@dataclass(frozen=True)
class GoldenImage:
    width: int
    height: int
    pose: int
    file: str
    sha256: str


@dataclass
class Look:
    """One scene as a range of MuJoCo versions draws it."""

    scene: str
    scene_digest: str
    recorded: dict[str, str]
    # The versions that were seen to draw this look. For SAPIEN and MuJoCo Warp, they are that library's.
    mujoco_versions: list[str]
    images: list[GoldenImage]


@dataclass
class Goldens:
    folder: Path
    looks: list[Look] = field(default_factory=list)

    def of_scene(self, scene: str) -> list[Look]:
        """Newest first."""
        looks = [look for look in self.looks if look.scene == scene]
        return sorted(looks, key=lambda look: max(map(Version, look.mujoco_versions)), reverse=True)

    def covers(self, scene: str, mujoco: str) -> bool:
        """Whether this MuJoCo lies within the versions seen, so that a new look is no excuse for a difference."""
        seen = [Version(version) for look in self.of_scene(scene) for version in look.mujoco_versions]
        try:
            return bool(seen) and min(seen) <= Version(mujoco) <= max(seen)
        except InvalidVersion:
            return False

    def frames(self, look: Look, size: Size) -> dict[int, Rgb]:
        """By pose. Empty if the look has no goldens of this size."""
        return {image.pose: self._read(image) for image in look.images if (image.width, image.height) == size}

    def require(self, scene: str, sizes: list[Size]) -> None:
        """Refuse a set that cannot judge this scene, before any time is spent on rendering."""
        if not self.of_scene(scene):
            raise InputError(f"{self.folder} has no goldens of {scene}; record them, or pick scenes with --scene")
        for look in self.of_scene(scene):
            if look.scene_digest != scene_digest(scene):
                raise InputError(f"the goldens in {self.folder} show another version of {scene}; record them again")
            for size in sizes:
                if set(self.frames(look, size)) != set(GOLDEN_POSES):
                    raise InputError(f"{self.folder / MANIFEST} lacks goldens of {scene} at {size[0]}x{size[1]}")

    def add(self, scene: str, frames: dict[tuple[Size, int], Rgb], recorded: dict[str, str]) -> None:
        """Write the images under new names. Nothing refers to them until `save`."""
        images = []
        for ((width, height), pose), frame in frames.items():
            content = png_bytes(frame)
            digest = hashlib.sha256(content).hexdigest()
            name = f"images/{scene}-{width}x{height}-{pose}-{digest[:8]}.png"
            write_atomically(self.folder / name, content)
            images.append(GoldenImage(width, height, pose, name, digest))
        self.looks.append(Look(scene, scene_digest(scene), recorded, [recorded["mujoco"]], images))

    def save(self) -> None:
        manifest = {"format": FORMAT, "kind": REFERENCE_SCENES, "looks": [asdict(look) for look in self.looks]}
        write_atomically(self.folder / MANIFEST, (json.dumps(manifest, indent=1) + "\n").encode())

    def _read(self, image: GoldenImage) -> Rgb:
        pixels = read_recorded(self.folder / image.file, image.sha256)
        if pixels.shape != (image.height, image.width, 3):
            raise InputError(f"{self.folder / MANIFEST} is damaged: it gives the wrong size for {image.file}")
        return pixels


def open_goldens(folder: Path) -> Goldens:
    with read_manifest(folder, REFERENCE_SCENES) as manifest:
        looks = [Look(**{**look, "images": [GoldenImage(**i) for i in look["images"]]}) for look in manifest["looks"]]
        goldens = Goldens(folder, looks)
        for look in looks:
            goldens.of_scene(look.scene)  # parses the versions
        return goldens
