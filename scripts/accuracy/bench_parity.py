"""Hold each recorded dataset against sound and changed evaluations, and count what parity names and its false errors.

Usage: python scripts/accuracy/bench_parity.py FOLDER [--only REGEX] [--verbose]
FOLDER is where record_parity.py has put them. Each fix that is a line of Python is applied, and must then pass.
"""

from __future__ import annotations

import argparse
import itertools
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np
from PIL import Image

from render_check.likeness.parity import parity
from render_check.likeness.sides import side_of

_HELD_OUT = "aloha"


def _resized(image: Any, height: int, width: int) -> Any:
    return np.asarray(Image.fromarray(np.ascontiguousarray(image)).resize((width, height), Image.Resampling.BILINEAR))


def _cropped(image: Any, share: float) -> Any:
    top, left = (round(side * (1 - share) / 2) for side in image.shape[:2])
    return image[top:-top, left:-left]


# What is done to the first camera's pictures, and the codes that must then be errors.
CHANGES: dict[str, tuple[Callable[[Any], Any], set[str]]] = {
    "resized": (lambda image: _resized(image, *(side * 3 // 4 for side in image.shape[:2])), set()),
    "floats": (lambda image: image.transpose(2, 0, 1) / np.float32(255), set()),
    "upside down": (np.flipud, {"flipped"}),
    "mirrored": (np.fliplr, {"flipped"}),
    "half turn": (lambda image: image[::-1, ::-1], {"flipped"}),
    "quarter turn": (np.rot90, {"flipped"}),
    "BGR": (lambda image: image[..., ::-1], {"channels-swapped"}),
    "cropped": (lambda image: _cropped(image, 0.9), {"framing-changed"}),
    "padded": (lambda image: np.pad(image, ((16, 16), (0, 0), (0, 0))), {"framing-changed"}),
    "divided twice": (lambda image: image / np.float32(255 * 255), {"badly-scaled"}),
    "normalised twice": (lambda image: np.float32(((image / 255 - 0.45) / 0.225 - 0.45) / 0.225), {"badly-scaled"}),
    "three at once": (
        lambda image: _cropped(image[::-1, :, ::-1], 0.85),
        {"flipped", "channels-swapped", "framing-changed"},
    ),
}
# The same for what was done to the env.
RECORDED = {"sound": set(), "sound again": set(), "moved": {"camera-moved"}, "wider": {"framing-changed"}}
RECORDED.update({"dim": {"look-changed"}, "repainted": {"look-changed"}})


def _frames(folder: Path, name: str) -> list[dict[str, Any]]:
    with np.load(folder / "evaluation.npz") as file:
        cameras = {key.partition("/")[2]: file[key] for key in file if key.startswith(f"{name}/")}
    return [dict(zip(cameras, images)) for images in zip(*cameras.values())]


def _cases(folder: Path, others: list[Path]) -> Iterator[tuple[str, list[dict[str, Any]], set[str]]]:
    yield from ((name, _frames(folder, name), codes) for name, codes in RECORDED.items())
    yield from ((f"another task ({other.name})", _frames(other, "sound"), set()) for other in others)
    sound = _frames(folder, "sound")
    first, second, *_ = sound[0]
    yield "augmented", sound, set()
    for name, (change, codes) in CHANGES.items():
        yield name, [{**each, first: change(each[first])} for each in sound], codes
    yield "exchanged", [{**each, first: each[second], second: each[first]} for each in sound], {"wrong-camera"}
    yield "missing", [{key: image for key, image in each.items() if key != first} for each in sound], {"missing-camera"}


def _is_mended(trained: Any, frames: list[dict[str, Any]], errors: list[Any]) -> bool | None:
    lines = [re.findall("`(image = .*)`", each.fix) for each in errors]
    if not errors or not all(lines):
        return None
    frames = [dict(each) for each in frames]
    for (found, (line,)), frame in itertools.product(zip(errors, lines), frames):
        exec(line, names := {"image": frame[found.key], "np": np})
        frame[found.key] = names["image"]
    return not any(each.severity == "error" for each in parity(trained, frames).findings)


def _augmented(path: Path) -> list[dict[str, Any]]:
    """The training frames as a loader gives them, with a random shift, brightness and contrast."""
    random, cameras = np.random.default_rng(0), side_of(path, "").profile.cameras

    def augment(image: Any) -> Any:
        (top, left), (height, width, _) = random.integers(0, 7, 2), image.shape
        shifted = np.pad(image, ((3, 3), (3, 3), (0, 0)), "edge")[top : top + height, left : left + width]
        varied = (shifted - shifted.mean()) * random.uniform(0.8, 1.2) + shifted.mean()
        return (varied * random.uniform(0.8, 1.2)).clip(0, 255).astype(np.uint8)

    moments = list(zip(*(each.pictures for each in cameras.values()))) * 4
    return [dict(zip(cameras, map(augment, images))) for images in moments]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--verbose", action="store_true")
    options, totals = parser.parse_args(), {"tuning": Counter[str](), "held out": Counter[str]()}
    folders = sorted(each.parent for each in options.folder.glob("*/evaluation.npz"))
    for folder, form in itertools.product(folders, ("lerobot", "robomimic.hdf5")):
        library = folder.name.partition("-")[0]
        counts, trained = totals["held out" if library == _HELD_OUT else "tuning"], None
        for name, frames, wanted in _cases(
            folder, [each for each in folders if each.name.startswith(library) and each != folder]
        ):
            if not re.search(options.only, label := f"{folder.name} {form} {name}"):
                continue
            trained = trained or side_of(folder / form, "").profile
            result = parity(_augmented(folder / form) if name == "augmented" else trained, frames)
            errors = [each for each in result.findings if each.severity == "error"]
            codes, is_unchecked = (
                {each.code for each in errors},
                any(each.code == "not-compared" for each in result.findings),
            )
            if not wanted:
                said = "sound, false error" if codes else "sound, not checked" if is_unchecked else "sound, passed"
            elif codes:
                said = "changed, named" if codes == wanted else "changed, named otherwise"
            else:
                said = (
                    "changed, not checked"
                    if is_unchecked
                    else "changed, warned"
                    if result.findings
                    else "changed, passed"
                )
            counts[said] += 1
            if (is_mended := _is_mended(trained, frames, errors) if wanted else None) is not None:
                counts["fix worked" if is_mended else "fix failed"] += 1
                said = said if is_mended else "fix failed"
            if options.verbose or said not in ("changed, named", "sound, passed"):
                print(
                    f"{label}: {said}:",
                    [f"{each.key[:12]} {each.severity[0]} {each.message[:70]}" for each in result.findings],
                )
    for split, counts in totals.items():
        print(f"== {split}: {dict(sorted(counts.items()))}")
    return int(
        any(each[name] for each in totals.values() for name in ("sound, false error", "changed, passed", "fix failed"))
    )


if __name__ == "__main__":
    sys.exit(main())
