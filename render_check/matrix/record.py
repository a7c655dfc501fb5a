"""Recording goldens of the reference scenes."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, Tuple

from packaging.version import Version

from render_check import __version__
from render_check.devices.targets import Target
from render_check.files import locked
from render_check.findings import CannotCheck, Finding, InputError, finding
from render_check.frames import pixels
from render_check.frames.judge import judge
from render_check.frames.measure import same_within_noise
from render_check.frames.pixels import Rgb
from render_check.goldens.manifest import MANIFEST
from render_check.goldens.reference import Goldens, Look, open_goldens
from render_check.goldens.scenes import GOLDEN_POSES, SIZES, scene_digest
from render_check.matrix.case_runner import CaseRunner
from render_check.matrix.control import NOISE, first_frames, judge_consistency
from render_check.renderers.table import Renderer
from render_check.sim.cameras import Size

Frames = Dict[Tuple[Size, int], Rgb]
# The reference scenes are bright and fill the frame, with next to no black or white.
_MAX_BLANK_SHARE = 0.2


@dataclass(frozen=True)
class Recording:
    """What was done for each scene, or why nothing was written."""

    done: dict[str, str]
    refusals: list[Finding]


def record(
    cases: CaseRunner, target: Target, renderer: Renderer, folder: Path, scenes: tuple[str, ...], *, force: bool
) -> Recording:
    if (folder / MANIFEST).exists():
        open_goldens(folder)  # a damaged set is refused before any time is spent
    drawn = {scene: _draw_twice(cases, target, renderer, scene) for scene in scenes}
    if refusals := [each for each in drawn.values() if isinstance(each, Finding)]:
        return Recording({}, refusals)
    with locked(folder):
        goldens = open_goldens(folder) if (folder / MANIFEST).exists() else Goldens(folder)
        frames = {scene: each for scene, each in drawn.items() if not isinstance(each, Finding)}
        matches = {scene: _matching_look(goldens, scene, frames[scene]) for scene in scenes}
        conflicts = [scene for scene in scenes if not matches[scene] and _conflicts(goldens, scene, target.version)]
        if conflicts and not force:
            raise InputError(
                f"{folder} already has other goldens of {', '.join(conflicts)} for {renderer.title} {target.version}, "
                "so this driver may be broken; nothing was changed, and --force records it all the same"
            )
        done = {scene: _enter(goldens, scene, frames[scene], matches[scene], target) for scene in scenes}
        goldens.save()
    return Recording(done, [])


def _draw_twice(cases: CaseRunner, target: Target, renderer: Renderer, scene: str) -> Frames | Finding:
    """In two processes. Of the classic renderer's APIs, every MuJoCo has the raw one."""
    frames: Frames = {}
    for size in renderer.sizes or SIZES:
        where = f"{scene} at {size[0]}x{size[1]}"
        for _ in range(2):
            outcome = cases.golden_poses(target, "raw" if renderer.is_classic else renderer.name, scene, size)
            verdict = judge_consistency(outcome, renderer.most_noise)
            if verdict.status in ("error", "crash", "hang"):
                raise CannotCheck(f"{where} did not render: {verdict.findings[0].message}")
            for pose in GOLDEN_POSES:
                frame = first_frames(outcome)[pose].load()
                if refusal := refuse_picture(
                    frames.setdefault((size, pose), frame), frame, where, verdict.checks.get(NOISE, 0)
                ):
                    return refusal
            for found in verdict.findings:
                return finding(found.code, f"{where}: {found.message}")
    return frames


def refuse_picture(first: Rgb, second: Rgb, where: str, noise: float = 0.0) -> Finding | None:
    fix = "Record on a machine where `render-check` passes."
    for code, mask in (("black", pixels.black_mask), ("white", pixels.white_mask)):
        if (share := mask(first).mean()) > _MAX_BLANK_SHARE:
            return finding(code, f"{where} is blank: {share:.0%} {code}", fix=fix)
    if pixels.is_flat(first):
        return finding("flat", f"{where} is blank: one colour", fix=fix)
    if not same_within_noise(first, second, noise):
        return finding("unstable", f"{where} is unstable: two renders of it differ", fix=fix)
    return None


def _matching_look(goldens: Goldens, scene: str, frames: Frames) -> Look | None:
    for look in goldens.of_scene(scene):
        known = {(size, pose): image for size in SIZES for pose, image in goldens.frames(look, size).items()}
        current = look.scene_digest == scene_digest(scene) and known.keys() == frames.keys()
        if current and all(judge(known[key], frame) for key, frame in frames.items()):
            return look
    return None


def _conflicts(goldens: Goldens, scene: str, mujoco: str) -> list[Look]:
    """The looks that a new one for this version would contradict."""

    def spans(look: Look) -> bool:
        versions = [Version(version) for version in look.mujoco_versions]
        return min(versions) <= Version(mujoco) <= max(versions)

    return [look for look in goldens.of_scene(scene) if spans(look) or look.scene_digest != scene_digest(scene)]


def _enter(goldens: Goldens, scene: str, frames: Frames, match: Look | None, target: Target) -> str:
    if match:
        match.mujoco_versions = sorted({*match.mujoco_versions, target.version}, key=Version)
        return f"matches the look recorded with version {match.recorded['mujoco']}"
    conflicts = _conflicts(goldens, scene, target.version)
    for look in conflicts:
        # It stays for the other versions that draw it.
        look.mujoco_versions = [version for version in look.mujoco_versions if version != target.version]
        if not look.mujoco_versions or look.scene_digest != scene_digest(scene):
            goldens.looks.remove(look)
    recorded = {name: getattr(target, name) for name in ("backend", "vendor", "renderer", "gl_version")}
    recorded = {"mujoco": target.version, **recorded}
    goldens.add(scene, frames, {**recorded, "date": datetime.date.today().isoformat(), "render_check": __version__})
    return "recorded by force" if conflicts else "recorded as a new look"
