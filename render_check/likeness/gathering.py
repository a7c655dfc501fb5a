"""Making a profile from observations as they come: from an env, a loader or a preprocessor."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from render_check.frames.arrays import as_array, is_bytes, is_one_colour, on_host
from render_check.frames.finder import BARE, leaves, looks_like_image
from render_check.frames.kinds import kind_from_name, usual_range
from render_check.frames.pixels import Array
from render_check.frames.resampling import shrunk
from render_check.frames.turns import EXPLAINS, levelled
from render_check.grouping import spread
from render_check.likeness.profiles import MOST_PICTURES, Profile, Sample
from render_check.streams.roles import role_of
from render_check.streams.spec import Given, StreamSpec
from render_check.streams.stream import Stream

# Of a stream's pictures, this many are held whole until their range of values is known.
_MOST_HELD = 2 * MOST_PICTURES


@dataclass
class _Held:
    stream: Stream
    dtype: str
    # Each is the pictures that lie on the channel axis of one env's newest frame, with its episode and its frame.
    moments: list[tuple[list[Array], int, int]] = field(default_factory=list)


class Gatherer:
    def __init__(self, name: str, *, is_raw: bool) -> None:
        self._profile = Profile(name, is_raw=is_raw)
        self._held: dict[str, _Held] = {}

    @property
    def has_enough(self) -> bool:
        return bool(self._held) and all(len(each.moments) >= MOST_PICTURES for each in self._held.values())

    def add(self, observation: Any, episode: int, frame: int, *, batch_axes: int = 0, is_kept: bool = True) -> None:
        """One that is not kept only shows how a stack moves along."""
        for key, array in leaves(observation):
            name = key or BARE
            if name not in self._held:
                if not looks_like_image(key, array, batch_axes) or role_of(key, array, batch_axes) is None:
                    continue
                # Whatever has been done to three channels of floats, they were meant as a picture.
                kind = kind_from_name(key)
                if kind not in (None, "colour"):
                    self._profile.left_out += [] if name in self._profile.left_out else [name]
                    continue
                self._held[name] = _Held(
                    Stream(Given(batch_axes=batch_axes, name=key, kind="colour")), str(array.dtype)
                )
            held = self._held[name]
            if not frame:
                held.stream.begin_episode()
            held.stream.see(as_array(array))
            held.stream.pass_over()
            if is_kept:
                self._keep(held, episode, frame)
            held.stream.release()

    @staticmethod
    def _keep(held: _Held, episode: int, frame: int) -> None:
        spec, view = held.stream.spec, held.stream.view
        envs = spec.leading[0] if spec.leading and not (spec.stack and spec.stack.axis == 0) else 1
        for env in range(min(envs, MOST_PICTURES, _MOST_HELD - len(held.moments))):
            places = spec.newest_places(env)
            # Along any other axis lie the frames of a stack, whose last is taken.
            pictures = [np.array(on_host(view[each])) for each in places if each[:-1] == places[-1][:-1]]
            held.moments.append((pictures, episode * MOST_PICTURES + env, frame))

    def profile(self) -> Profile:
        for key, held in self._held.items():
            count = len(held.moments[-1][0])
            moments = [each for each in held.moments if len(each[0]) == count]
            is_stack = count > 1 and _are_one_camera([pictures for pictures, _, _ in moments])
            for number in [count - 1] if is_stack else range(count):
                name = key if is_stack or count == 1 else f"{key}[{number}]"
                own = [(pictures[number], *rest) for pictures, *rest in moments]
                self._profile.cameras[name] = _sample(own, held, count if is_stack else 1)
        return self._profile


def _are_one_camera(moments: list[list[Array]]) -> bool:
    """Frames of a stack that was not seen to move, as in a shuffled batch, are like each other or are its padding."""
    pairs = [(each[0], each[-1]) for each in moments if not is_one_colour(each[0]) and not is_one_colour(each[-1])]
    small = [
        [levelled(255 * shrunk(each, 12, 12) / max(float(np.ptp(each)), 1e-12)) for each in pair] for pair in pairs
    ]
    return not pairs or float(np.median([np.sqrt(np.square(a - b).mean()) for a, b in small])) < EXPLAINS


def _stack_of(spec: StreamSpec, on_channels: int) -> tuple[int, str]:
    if spec.stack:
        return spec.stack.frames, ("last" if spec.stack.newest_last else "first") if spec.stack.confirmed else ""
    return max(on_channels, spec.leading[-1] if len(spec.leading) > 1 else 1), ""


def _sample(moments: list[tuple[Any, ...]], held: _Held, on_channels: int) -> Sample:
    spec, moments = held.stream.spec, [each for each in moments if each[0].shape == moments[-1][0].shape]
    values = np.nan_to_num(np.stack([each[0] for each in moments]), posinf=0, neginf=0)
    black, white = (
        np.full(values.shape[3], each, float) for each in ((0, 255) if is_bytes(values) else usual_range(values))
    )
    low, high = values.min((0, 1, 2)), values.max((0, 1, 2))
    # Where the values fill little of that range, as after a second division, their own range keeps their detail.
    if not is_bytes(values) and (high - low).max() < (white - black).max() / 8:
        black, white = np.full_like(black, low.min()), np.full_like(white, max(high.max(), low.min() + 1e-12))
    sample = Sample(values.shape[1], values.shape[2], spec.layout, held.dtype, black.tolist(), white.tolist())
    sample.stacked, sample.newest = _stack_of(spec, on_channels)
    for at in spread(len(moments), MOST_PICTURES):
        levels = ((values[at] - black) * (255 / (white - black)) + 0.5).clip(0, 255).astype(np.uint8)
        sample.add(levels, *moments[at][1:])
    return sample
