"""Checking a stream of arrays that has no reference: splitting each into its images, and gathering the evidence."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Callable, Iterable

import numpy as np

from render_check.findings import Finding, InputError
from render_check.frames import stacks
from render_check.frames.arrays import as_array, copy_of, on_host
from render_check.frames.history import History
from render_check.frames.kinds import KINDS, Kind, guess_kind, kind_from_name
from render_check.frames.layout import Axes, check_layout, find_axes, group_channels, some_of
from render_check.frames.part import PartChecker
from render_check.frames.pixels import Array
from render_check.frames.stacks import CHANNELS, Stack
from render_check.policy import Evidence, decide

_SAMPLED_ROWS = 10
# A stack has moved along by the time that its frames have changed this often within an episode.
_CHANGES_TO_FIND_A_STACK = 8


@dataclass(frozen=True)
class Suspect:
    """A finding whose severity is still to be decided. `place` picks its image out of the arranged array."""

    finding: Finding
    evidence: Evidence
    place: tuple[Any, ...] = ()


def verdicts(suspects: Iterable[Suspect]) -> list[Suspect]:
    """Those that the policy does not let pass, with its severity."""
    outcomes = [(each, decide(each.evidence)) for each in suspects]
    return [
        replace(each, finding=replace(each.finding, severity=outcome))
        for each, outcome in outcomes
        if outcome != "ignore"
    ]


def check_options(layout: str | None, kind: str | None, max_blank: float | None) -> None:
    if layout is not None:
        check_layout(layout)
    if kind is not None and kind not in KINDS:
        raise InputError(f"kind is {kind!r}; choose from {', '.join(KINDS)}")
    if max_blank is not None and not 0 < max_blank <= 1:
        raise InputError(f"max_blank is {max_blank!r}; it is a share of the pixels, above 0 and at most 1")


class StreamChecker:
    """What is behind `FrameChecker` and `guard`. `batch_axes` says how many leading axes are known to be a batch."""

    # The latest array until `release`, arranged as (leading axes..., height, width, channels).
    view: Any = None

    def __init__(
        self,
        *,
        layout: str | None = None,
        kind: Kind | None = None,
        max_blank: float | None = None,
        batch_axes: int = 0,
        name: str = "",
    ) -> None:
        check_options(layout, kind, max_blank)
        self._layout, self._kind, self._max_blank, self._batch_axes = layout, kind, max_blank, batch_axes
        self._named = kind_from_name(name)
        self._signature: object = None
        self._parts: list[PartChecker] = []
        self._stack: Stack | None = None
        self._new_episode = self._learned = False
        # The sampled rows of the array before, while a stack is known or is still looked for.
        self._before: Any = None
        self._row_step = self._changes_left = 0

    def begin_episode(self, envs: Any = True) -> None:
        """The next frame opens an episode: in every env, or in those of a batch for which `envs` is true."""
        envs = on_host(envs)
        envs = envs.reshape(len(envs), -1).any(1) if envs.ndim else envs
        if not envs.any():
            return
        self._new_episode = True
        for part in self._parts:
            by_env = envs.ndim and self._leading[:1] == envs.shape
            each = len(part.histories) // len(envs) if by_env else len(part.histories)
            for env in np.flatnonzero(envs) if by_env else [0]:
                for history in part.histories[env * each : (env + 1) * each]:
                    history.begin_episode()

    def check(self, frame: Any, state: Any = None, only: Array | None = None) -> list[Suspect]:
        """`state` is the simulator's, or a function that returns it. For a batch it may have a row for each env.

        With `only`, a flag for each env, the other envs' images are passed over.
        """
        array = frame if type(frame) is np.ndarray else as_array(frame)
        if (array.shape, array.dtype) != self._signature or not self._learned:
            self._read_layout(array)
        view = self.view = self._axes.arrange(array)
        rows = view[..., :: self._row_step, :, :]
        absent: set[int] = set()
        if only is not None:
            absent = set(np.flatnonzero(~only.ravel().repeat(math.prod(self._leading) // only.size)).tolist())
            if self._before is not None:
                rows, others = copy_of(rows), tuple(each.tolist() for each in np.nonzero(~only))
                rows[others] = self._before[others]
        if self._changes_left:
            self._look_for_stack(rows)
        self._state, suspects = state, []
        for part in self._parts:
            images, sample = (view, rows) if self._whole else (view[..., part.channels], rows[..., part.channels])
            for number, found, evidence in part.check(images, sample, self._state_of, absent):
                suspects.append(self._place(part, number, found, evidence, rows))
        self._learned = self._learned or any(part.has_passed for part in self._parts)
        self._before = copy_of(rows) if self._stack or self._changes_left else None
        self._new_episode, self._state = False, None
        return suspects

    def release(self) -> None:
        self.view = self._state = None

    def quick_test(self) -> tuple[int, Callable[[bytes], bool]] | None:
        """If the array is one plain picture: the step between its sampled rows, and a test that may replace `check`."""
        is_plain = self._axes.letters == "HWC" and self._whole and not self._stack and not self._changes_left
        return (self._row_step, self._parts[0].passes_quickly) if is_plain and self._parts[0].has_quick_test else None

    def describe(self) -> dict[str, Any]:
        """What was decided about the stream, as plain data."""
        letters, stack = self._axes.letters, self._stack
        if stack and stack.axis != CHANNELS:
            place = [place for place, axis in enumerate(letters) if axis not in "HWC"][stack.axis]
            letters = f"{letters[:place]}T{letters[place + 1 :]}"
        return {
            "layout": letters if self._changes_left else letters.replace("?", "N"),
            "kind": "+".join(dict.fromkeys(part.kind for part in self._parts)),
            "parts": [
                {"channels": [part.channels.start, part.channels.stop], "kind": part.kind} for part in self._parts
            ],
            "stack": stack and {"frames": stack.frames, "newest": "last" if stack.newest_last else "first"},
        }

    def newest_of_first_env(self) -> list[Any]:
        """Its pictures, each height x width x channels. Of a stack, only those of the newest frame."""
        if self.view.ndim == 3 and self._whole:
            return [self.view]
        *position, _, _ = self.newest_place(0)
        view, stack = self.view[tuple(position)], self._stack
        frame = stack.newest if stack and stack.axis == CHANNELS else slice(0, view.shape[-1])
        if frame.stop - frame.start == 3:
            return [view[..., frame]]  # whole, even if a scrambled picture has passed for three grey ones
        return [view[..., part.channels] for part in self._parts if frame.start <= part.channels.start < frame.stop]

    def older_of_first_env(self) -> Any:
        """The picture before the newest in its stack, or None if the stream is no stack."""
        stack, place = self._stack, list(self.newest_place(0))
        if stack is None or not stack.confirmed:
            return None
        back = -stack.width if stack.newest_last else stack.width
        own = place[stack.axis]
        place[stack.axis] = slice(own.start + back, own.stop + back) if stack.axis == CHANNELS else own + back
        return self.view[tuple(place)]

    def frames_of_first_env(self) -> list[Any]:
        """All that may be the frames of a stack."""
        view = self.view[tuple(0 if axis == "N" else slice(None) for axis in self._axes.leading)]
        images = view.reshape(-1, *view.shape[-3:])
        return [image[..., part.channels] for image in images for part in self._parts]

    def newest_place(self, env: int) -> tuple[Any, ...]:
        """Where to find one picture of this env in the arranged array."""
        position, stack, channels = [0] * (self.view.ndim - 3), self._stack, self._parts[0].channels
        if position and env < len(self.view):
            position[0] = env
        if stack and stack.axis == CHANNELS:
            channels = next(part.channels for part in self._parts if part.channels.start == stack.newest.start)
        elif stack:
            position[stack.axis] = stack.newest.start
        return (*position, ..., channels)

    def _read_layout(self, array: Any) -> None:
        """For the first frame of a size and type, and again until one has passed, as a bad frame misleads."""
        axes, signature = find_axes(array, self._layout, self._batch_axes), (array.shape, array.dtype)
        view = self.view = axes.arrange(array)
        if signature != self._signature or axes != self._axes:
            self._signature, self._parts, self._learned = signature, [], False
            self._axes: Axes = axes
            self._leading = tuple(view.shape[:-3])
            self._before = None
            self._row_step = max(1, (view.shape[-3] - 1) // (_SAMPLED_ROWS - 1))
            self._possible = list(stacks.possible_stacks(tuple(view.shape), axes.leading))
            self._changes_left = _CHANGES_TO_FIND_A_STACK if self._possible else 0
            padded = next((each for each in self._possible if stacks.opens_padded(each, view)), None)
            self._stack = padded or (self._possible[0] if "T" in axes.leading and self._possible else None)
            # A stack that is full on an episode's first frame does not pad with zeros.
            self._opened_full = self._new_episode and not padded and bool(view[..., 0].any())
        self._group()

    def _group(self) -> None:
        stack, count = self._stack, self.view.shape[-1]
        frame = stack.newest if stack and stack.axis == CHANNELS else slice(0, count)
        images = some_of(self.view)[..., frame]
        kind = self._kind or (guess_kind(images[..., :3], self._named) if images.shape[-1] >= 3 else None)
        groups = [
            slice(start + group.start, start + group.stop)
            for start in range(0, count, images.shape[-1])
            for group in group_channels(images, kind if count != 4 or self._kind else None)
        ]
        self._parts = [self._part_for(group) for group in groups]
        self._whole = groups == [slice(0, count)]

    def _part_for(self, channels: slice) -> PartChecker:
        old = next((part for part in self._parts if part.channels.start <= channels.start < part.channels.stop), None)
        if old and old.channels == channels:
            return old
        part = PartChecker(channels, self.view, self._kind, self._named, self._max_blank)
        if old and old.histories[0].established:
            part.inherit(old)
        return part

    def _look_for_stack(self, rows: Any) -> None:
        before = self._before
        if before is None or bool((rows == before).all()):
            return
        if moved := next((each for each in self._possible if stacks.has_moved(each, rows, before)), None):
            self._stack, self._changes_left = replace(moved, confirmed=True), 0
            self._group()
        elif not self._stack and (
            likely := next((each for each in self._possible if stacks.only_newest_changed(each, rows, before)), None)
        ):
            self._stack = likely
            self._group()
        elif not self._new_episode:
            self._changes_left -= 1

    def _state_of(self, number: int) -> Array | None:
        if callable(self._state):
            self._state = self._state()
        if self._state is None:
            return None
        state = self._state = on_host(self._state)
        if self.view.ndim == 3 or state.ndim < 2 or len(state) != len(self.view):
            return state
        return np.asarray(state[np.unravel_index(number, tuple(self.view.shape[:-3]))[0]])

    def _place(self, part: PartChecker, number: int, found: Finding, evidence: Evidence, rows: Any) -> Suspect:
        """Say where in the array the image is, and what its place in a stack explains."""
        shape, stack = tuple(self.view.shape[:-3]), self._stack
        position = tuple(map(int, np.unravel_index(number, shape)))
        of_batch = [
            place
            for axis, (place, letter) in enumerate(zip(position, self._axes.leading))
            if not (stack and stack.axis == axis) and letter != "T" and (letter == "N" or shape[axis] > 1)
        ]
        first, last = part.channels.start, part.channels.stop - 1
        channels = (
            "" if len(self._parts) == 1 else f"channel {first}: " if first == last else f"channels {first}-{last}: "
        )
        found = replace(found, index=of_batch[0] if of_batch else None, message=channels + found.message)
        if stack:
            evidence = self._in_stack(stack, position, part.channels, part.histories[number], evidence, rows)
        return Suspect(found, evidence, (*position, ..., part.channels))

    def _in_stack(
        self, stack: Stack, position: tuple[int, ...], channels: slice, history: History, evidence: Evidence, rows: Any
    ) -> Evidence:
        own = channels if stack.axis == CHANNELS else slice(position[stack.axis], position[stack.axis] + 1)
        if stack.newest.start <= own.start < stack.newest.stop:
            return evidence

        def at(array: Any, place: slice) -> Any:
            index = [*(slice(each, each + 1) for each in position), slice(None), slice(None), channels]
            index[stack.axis] = place
            return array[tuple(index)]

        image, older = at(rows, own), at(rows, stack.older)
        moved = self._before is not None and bool(_same(image, at(self._before, stack.one_newer(own))))
        blank = evidence.blank or not bool(image.any())
        begins = blank and (not bool(older.any()) or bool((older == older.min()).all()))
        history.padded = blank and (history.padded or (begins and (history.opening or not self._opened_full)))
        in_time = history.blank_run <= stack.longest_padding or 0 < evidence.opening_frame <= stack.frames
        return replace(evidence, judged_before=moved and stack.confirmed, padding=history.padded and in_time)


def _same(a: Any, b: Any) -> Any:
    return ((a == b) | ((a != a) & (b != b))).all()
