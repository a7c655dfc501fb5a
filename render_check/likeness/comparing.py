"""Holding one profile against another, camera by camera. It is a pure function of the two."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace
from typing import Any, Mapping

import numpy as np

from render_check.findings import Exit, Finding, finding
from render_check.frames.images import small_png
from render_check.frames.placing import WHOLE
from render_check.frames.turns import Turn
from render_check.likeness import differences
from render_check.likeness.aligning import (
    AS_ALIKE,
    Alignment,
    CameraPictures,
    align,
    align_by_motion,
    is_better,
    likeness,
    overlap,
    pair_likeness,
)
from render_check.likeness.keys import by_name
from render_check.likeness.looks import Colouring
from render_check.likeness.profiles import Profile, Sample

_IN_DOUBT = "Compare the two by eye on the page that --html writes, or use a dataset that holds the simulator's states."


@dataclass
class CameraResult:
    # The evaluation's key and the training's. One is "" if only the other side has it.
    key: str
    trained_key: str
    # "same", "differs" or "not checked".
    status: str
    # Whether the dataset's own states were drawn.
    is_exact: bool = False
    sizes: list[str] = field(default_factory=list)
    # PNGs in base64, by "trained", "evaluated" and "fixed".
    pictures: dict[str, str] = field(default_factory=dict, repr=False)


@dataclass
class ParityResult:
    """What `render_check.parity` returns. It is true if every camera was compared, and none differs."""

    findings: list[Finding] = field(default_factory=list)
    cameras: list[CameraResult] = field(default_factory=list)

    @property
    def exit_code(self) -> Exit:
        if any(each.severity == "error" for each in self.findings):
            return Exit.FAULT
        return Exit.UNCHECKED if any(each.code == "not-compared" for each in self.findings) else Exit.SOUND

    @property
    def ok(self) -> bool:
        return self.exit_code == Exit.SOUND

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        lines = [f"{each.key}: {each.severity} {each.explain()}" for each in self.findings]
        return "\n".join(lines) or f"{', '.join(each.key for each in self.cameras)}: as in training"


def compare_profiles(
    trained: Profile, evaluated: Profile, keys: Mapping[str, str], redrawn: Profile | None = None
) -> ParityResult:
    ours, its = ({key: CameraPictures(each) for key, each in side.cameras.items()} for side in (trained, evaluated))
    alignment = functools.lru_cache(maxsize=None)(lambda own, other: align(ours[own], its[other]))
    pairs, result = by_name(list(ours), list(its), keys), ParityResult()
    left = [(own, other) for own in ours if own not in pairs.values() for other in its if other not in pairs]
    for own, other in sorted(left, key=lambda pair: -alignment(*pair).way.likeness):
        is_last = len(ours) == len(its) == len(pairs) + 1
        if own not in pairs.values() and other not in pairs and (is_last or alignment(own, other).is_found):
            pairs[other] = own
    for key in its:
        if key not in pairs:
            found = [finding("extra-camera", "the training data has no camera like this one", severity="warning")]
            camera = CameraResult(
                key, "", "not checked", pictures={"evaluated": small_png(its[key].sample.pictures[0])}
            )
        else:
            own, found = pairs[key], []
            if not alignment(own, key).is_close:
                other = max(ours, key=lambda each: alignment(each, key).way.likeness)
                if alignment(other, key).is_close and is_better(alignment(other, key).way, alignment(own, key).way):
                    message = f"the pictures are those of {other!r} in training, and not of {own!r}"
                    found, own = (
                        [finding("wrong-camera", message, fix=f"Give the policy these pictures as {other!r}.")],
                        other,
                    )
            exact = _at_same_states(ours[own].sample, its[key].sample, redrawn.cameras.get(key) if redrawn else None)
            pair = exact or (ours[own], its[key], alignment(own, key))
            camera, more = _compare(key, own, *pair, trained, evaluated, bool(exact))
            found += more
            camera.status = "differs" if any(each.severity == "error" for each in found) else camera.status
        result.cameras.append(camera)
        result.findings += [replace(each, key=key) for each in found]
    for key in (each for each in ours if each not in pairs.values()):
        unpaired = [each for each in its if each not in pairs]
        hint = (
            f" If it is {unpaired[0]!r}, say so with --key {key}={unpaired[0]}, or keys= in Python." if unpaired else ""
        )
        fix = f"Render that camera too. If the policy does not use it, leave it out with --key {key}=.{hint}"
        result.findings.append(
            replace(finding("missing-camera", "the evaluation has no camera like this one", fix=fix), key=key)
        )
        result.cameras.append(
            CameraResult("", key, "differs", pictures={"trained": small_png(ours[key].sample.pictures[0])})
        )
    return result


def without(profile: Profile, keys: Mapping[str, str]) -> tuple[Profile, dict[str, str]]:
    """A training camera that is paired with nothing is left out."""
    cameras = {key: each for key, each in profile.cameras.items() if keys.get(key, True)}
    return replace(profile, cameras=cameras), {
        key: other for key, other in keys.items() if other or key in cameras or key not in profile.cameras
    }


def _at_same_states(
    trained: Sample, evaluated: Sample, redrawn: Sample | None
) -> tuple[CameraPictures, CameraPictures, Alignment] | None:
    firsts = [
        at
        for at, episode in enumerate(trained.episodes)
        if redrawn and episode in redrawn.episodes and not trained.frames[at]
    ]
    if not redrawn or not firsts:
        return None
    chosen: dict[str, Any] = {
        name: [getattr(trained, name)[at] for at in firsts] for name in ("episodes", "frames", "pictures")
    }
    drawn = {name: getattr(redrawn, name) for name in (*chosen, "black", "white")}
    pair = CameraPictures(replace(trained, **chosen, pose=redrawn.pose)), CameraPictures(replace(evaluated, **drawn))
    # Without the dataset's model, only the pictures can say that the states are this task's.
    alignment, by_motion = align(*pair), align_by_motion(*pair)
    is_alike = alignment.way.likeness > max(AS_ALIKE, pair[0].own_likeness)
    if by_motion and not is_alike:
        return (*pair, by_motion)
    return (*pair, alignment) if redrawn.pose or is_alike else None


def _compare(
    key: str,
    own: str,
    trained: CameraPictures,
    evaluated: CameraPictures,
    alignment: Alignment,
    ours: Profile,
    its: Profile,
    is_exact: bool,
) -> tuple[CameraResult, list[Finding]]:
    samples, way = (trained.sample, evaluated.sample), alignment.way
    camera = CameraResult(key, own, "same", is_exact, [f"{each.width}x{each.height}" for each in samples])
    nearest = pair_likeness(way.turn.of(evaluated.details[:1, ..., None]), trained.details)[0].argmax()
    camera.pictures = {
        "trained": small_png(samples[0].pictures[nearest]),
        "evaluated": small_png(samples[1].pictures[0]),
    }
    # Another task has its cameras elsewhere, so their places count only where the same states were drawn.
    found = list(differences.of_pose(*samples)) if is_exact else []
    if not alignment.is_found:
        if is_exact and not found:
            fix = (
                "Compare the two on the page that --html writes. If one is damaged, `render-check run` names the cause."
            )
            found.append(finding("wrong-scene", "the dataset's own states give quite another picture", fix=fix))
        why = (
            "it never sees quite the same thing"
            if alignment.own_likeness < 0.5
            else "it shows another scene, or from elsewhere"
        )
        return _unless_told(camera, found, f"no picture is like those of training, as {why}")
    colouring = Colouring(trained, evaluated, alignment)
    framing = [] if found else list(differences.of_framing(trained, evaluated, alignment))
    # Resampling costs some likeness. So does another task's table, but that is not the same picture at another size.
    is_zoom = way.rectangle != WHOLE and abs(np.log(np.divide(*np.diff(way.rectangle)[::2]))) < 1 - AS_ALIKE**0.5
    is_sure = is_exact or alignment.is_close or (is_zoom and way.likeness > AS_ALIKE**2 * alignment.own_likeness)
    claims = [*differences.of_turn(way.turn, samples[1]), *framing]
    if (
        claims
        and not is_sure
        and (
            framing
            or not is_better(way._replace(likeness=way.likeness * AS_ALIKE), likeness(trained, evaluated, Turn()))
        )
    ):
        return _unless_told(camera, found, f"it may be another scene, or else {claims[0].message}")
    is_moved = any(each.code == "camera-moved" for each in (*found, *framing))
    colours = colouring.findings(trained_is_raw=ours.is_raw, evaluated_is_raw=its.is_raw, is_exact=is_exact)
    # From another place, things cover each other differently.
    found = [
        *claims,
        *found,
        *(each for each in colours if not (is_moved and each.code in ("look-changed", "markers-shown"))),
    ]
    found += differences.of_form(*samples, alignment, are_final=not ours.is_raw and not its.is_raw)
    if any(each.severity == "error" for each in found):
        camera.pictures["fixed"] = small_png(
            _fixed(samples, alignment, colouring, any(each.code == "badly-scaled" for each in found))
        )
    if alignment.doubts:
        return _unless_told(
            camera,
            found,
            f"the scene looks the same when it is {alignment.doubts[0] if way.turn == Turn() else 'turned otherwise'}",
        )
    return camera, found


def _unless_told(camera: CameraResult, found: list[Finding], why: str) -> tuple[CameraResult, list[Finding]]:
    camera.status = "not checked"
    is_told = any(each.severity == "error" for each in found)
    return camera, found if is_told else [*found, finding("not-compared", why, severity="warning", fix=_IN_DOUBT)]


def _fixed(samples: tuple[Sample, Sample], alignment: Alignment, colouring: Colouring, is_rescaled: bool) -> np.ndarray:
    """The evaluation's first picture, where it lies in the training's frame."""
    from PIL import Image

    picture = alignment.way.turn.of(samples[1].pictures[0])[..., np.argsort(colouring.order)]
    if is_rescaled:
        picture = (picture * colouring.gains + colouring.offsets).clip(0, 255).astype(np.uint8)
    (height, width, _), (ours, its) = samples[0].pictures[0].shape, overlap(alignment.way.rectangle)
    top, bottom, left, right = np.multiply(ours, (height, height, width, width)).round().astype(int).tolist()
    box = np.multiply(its, np.repeat(picture.shape[:2], 2))[[2, 0, 3, 1]].clip(0).tolist()
    fixed = np.zeros((height, width, 3), np.uint8)
    fixed[top:bottom, left:right] = np.asarray(
        Image.fromarray(np.ascontiguousarray(picture)).crop(box).resize((right - left, bottom - top))
    )
    return fixed
