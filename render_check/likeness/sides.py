"""The profile of either side of `parity`, from whatever the user has given: a path, an env or some observations."""

from __future__ import annotations

import contextlib
import itertools
import os
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import numpy as np

from render_check.datasets.finding_datasets import find_datasets
from render_check.datasets.format import Entry, StoredCamera, StoredScene
from render_check.datasets.formats import all_formats
from render_check.datasets.libraries import describe_error
from render_check.findings import InputError
from render_check.frames.finder import BARE
from render_check.frames.kinds import usual_range
from render_check.frames.pixels import Array
from render_check.grouping import spread
from render_check.likeness.gathering import Gatherer
from render_check.likeness.profiles import Profile, Sample, is_profile, read_profile
from render_check.streams.sketch import to_levels
from render_check.streams.spec import Part

# Of so many episodes the first frame is taken, and of the first few of them a later one too.
_EPISODES, _WITH_LATER_FRAME, _LATER_FRAME = 20, 8, 20
_MOST_ITEMS, _MOST_STATES = 64, 5


class Side(NamedTuple):
    profile: Profile
    # By the episode of a picture that is its first, the simulator's model and its one state.
    states: dict[int, StoredScene]


def side_of(source: Any, role: str) -> Side:
    """For anything but an env. `role` is what an iterable is called."""
    if isinstance(source, Profile):
        return Side(source, {})
    if isinstance(source, (str, os.PathLike)):
        path = Path(source)
        side = Side(read_profile(path), {}) if is_profile(path) else _of_dataset(path)
    else:
        side = Side(_of_items(source, role), {})
    return side._replace(profile=with_images(side.profile))


def with_images(profile: Profile) -> Profile:
    if not profile.cameras:
        others = f", only {', '.join(profile.left_out)}" if profile.left_out else ""
        raise InputError(f"{profile.name} has no colour images{others}")
    return profile


def _of_items(items: Any, role: str) -> Profile:
    if hasattr(items, "shape") or hasattr(items, "keys"):
        items = [items]
    if not hasattr(items, "__iter__") and not hasattr(items, "__getitem__"):
        raise InputError(f"{role} is a {type(items).__name__}; give a path, an env, or an iterable of observations")
    gatherer = Gatherer(role, is_raw=False)
    for number, item in enumerate(itertools.islice(items, _MOST_ITEMS)):
        gatherer.add(item, number, number)
        if gatherer.has_enough and number >= 3:
            break
    profile = gatherer.profile()
    for sample in profile.cameras.values():
        sample.frames = [0] * len(sample.frames)  # where in an episode each lies is not known
    return profile


def _of_dataset(path: Path) -> Side:
    datasets = find_datasets([path])
    entries = [(each.format, entry) for each in datasets for entry in each.entries]
    side, problems = Side(Profile(str(path)), {}), [problem for each in datasets for problem in each.problems]
    for turn, number in enumerate(spread(len(entries), _EPISODES)):
        try:
            # A lone video has only its own later frames to show how much it varies.
            later = (
                range(_LATER_FRAME, 400, _LATER_FRAME)
                if len(entries) == 1
                else [_LATER_FRAME] * (turn < _WITH_LATER_FRAME)
            )
            kind, entry = entries[number]
            _add_episode(side, number, kind, entry, [0, *later])
        except Exception as error:  # each library has errors of its own for a damaged file
            problems.append(describe_error(error))
    if problems and not side.profile.cameras:
        raise InputError(f"{path} cannot be read: {problems[0]}")
    return side


def _add_episode(side: Side, number: int, kind: str, entry: Entry, wanted: list[int]) -> None:
    profile = side.profile
    with all_formats()[kind].open(entry) as episode:
        scene = episode.scene or (None if episode.state is None else StoredScene(episode.state))
        for key, camera in episode.cameras.items():
            if camera.kind != "colour":
                profile.left_out += [] if key in profile.left_out else [key]
            if camera.kind != "colour" or key.startswith("next"):
                continue
            for frame, image in _frames(camera, wanted):
                black, white = usual_range(image) if image.dtype != np.uint8 else (0, 255)
                new = Sample(image.shape[0], image.shape[1], "HWC", str(image.dtype), [black] * 3, [white] * 3)
                sample = profile.cameras.get(key or BARE, new)
                if image.any() and image.shape == (sample.height, sample.width, 3):
                    sample.add(to_levels(image, Part(0, 3, range=(sample.black[0], sample.white[0]))), number, frame)
                    profile.cameras[key or BARE] = sample
        if scene is not None and len(scene.states) > scene.is_replayed and len(side.states) < _MOST_STATES:
            side.states[number] = StoredScene(np.array(scene.states[int(scene.is_replayed) :][:1]), scene.model)


def _frames(camera: StoredCamera, wanted: list[int]) -> Iterator[tuple[int, Array]]:
    count, chunks = 0, camera.chunks()
    with contextlib.closing(chunks):  # type: ignore[type-var]
        for chunk in chunks:
            first, count = count, count + (1 if chunk is None else len(chunk))
            yield from ((each, chunk[each - first]) for each in wanted if first <= each < count and chunk is not None)
            if count > wanted[-1]:
                return
