"""Following one stream from frame to frame: the rules over its batch, and what its past says of each suspect."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterator

import numpy as np

from render_check.findings import finding
from render_check.frames.arrays import as_array, is_bytes, on_host
from render_check.frames.kinds import MAX_BYTE_ID, kind_from_name, usual_range
from render_check.frames.layout import some_of
from render_check.frames.pixels import Array
from render_check.streams import changes
from render_check.streams.frozen import FrozenWatch
from render_check.streams.history import LONG_BLANK_RUN, History
from render_check.streams.policy import Evidence, Suspect
from render_check.streams.rules import SYMPTOMS, Symptom, broken_rules
from render_check.streams.sketch import BLACK, NOT_FINITE, STEP, Measures, measure, sketch, to_levels
from render_check.streams.spec import Given, Part, StreamSpec, describe
from render_check.streams.stacks import CHANNELS, StackSearch


class Stream:
    spec: StreamSpec
    # The latest array until `release`, arranged as (leading axes..., height, width, channels).
    view: Any = None

    def __init__(self, given: Given) -> None:
        self.given = given
        self.frames = 0
        self._history: History | None = None
        self._new_episode = self._has_passed = False
        # Those of the array before, whether or not they passed.
        self._last_grids: Any = None

    def begin_episode(self, envs: Any = True) -> None:
        """The next frame opens an episode: in every env, or in those of a batch for which `envs` is true."""
        envs = on_host(envs)
        self._new_episode |= bool(envs.any())
        if self._history:
            self._history.begin_episode(self._pictures_of(envs.reshape(len(envs), -1).any(1) if envs.ndim else envs))

    def _pictures_of(self, envs: Array) -> Array:
        """From a flag for each env to one for each picture."""
        is_by_env = envs.ndim and self.spec.leading[: envs.ndim] == envs.shape
        return (
            envs.ravel().repeat(self.spec.pictures // envs.size)
            if is_by_env
            else np.full(self.spec.pictures, envs.any())
        )

    def release(self) -> None:
        self.view = self._state = None

    def frames_of(self, env: int) -> list[Any]:
        """All of this env's pictures, which may be the frames of a stack."""
        view = self.view[tuple(env if axis == "N" else slice(None) for axis in self.spec.axes.leading)]
        return [image[..., part.channels] for image in view.reshape(-1, *view.shape[-3:]) for part in self.spec.parts]

    def check(self, frame: Any, state: Any = None, only: Array | None = None) -> list[Suspect]:
        """`state` is the simulator's, or a function that returns it. For a batch it may have a row for each env.

        With `only`, a flag for each env, the other envs' places hold nothing and are passed over.
        """
        array = frame if type(frame) is np.ndarray else as_array(frame)
        # Until a picture has passed, the description may come from a bad frame.
        if not self._has_passed or array.shape != self.spec.shape or array.dtype != self.spec.dtype:
            self._start(array)
        self.view, self._state = self.spec.axes.arrange(array), state
        if self._search.is_on and only is None and (stack := self._search.look(self.view, self._new_episode)):
            self._change_to(describe(array, self.given, stack))
            assert self._history
            # The zeros of its first frame may not yet have moved out.
            self._history.is_padding |= self.frames < stack.frames and not self._opened_full
        grids, measures, broken = self._measure()
        if (broken is not None or not self._is_bounded) and (wider := self._outgrown(array)):
            self._change_to(wider)
            grids, measures, broken = self._measure()
        history, absent = self._history, None if only is None else ~self._pictures_of(only)
        assert history
        found = (
            {}
            if broken is None
            else {at: SYMPTOMS[symptom] for at, symptom in enumerate(broken.tolist()) if symptom >= 0}
        )
        self._add_what_the_past_shows(found, history, grids, measures, absent)
        suspects = [
            self._suspect(number, symptom, history, grids, measures) for number, symptom in sorted(found.items())
        ]
        self._remember(found, history, grids, measures, absent)
        return suspects

    def _start(self, array: Any) -> None:
        spec, old = describe(array, self.given), self.spec if self._history else None
        if old and (old.shape, old.dtype, old.axes) == (spec.shape, spec.dtype, spec.axes):
            self._change_to(describe(array, self.given, old.stack) if old.stack else spec)
            return
        self._history, self._has_passed = None, False
        self._change_to(spec)
        view = spec.axes.arrange(array)
        self._search = StackSearch(view, spec.axes.leading, is_known=bool(spec.stack))
        # A stack that is full on an episode's first frame does not pad with zeros.
        self._opened_full = self._new_episode and not self._search.opens_padded and bool(view[..., 0].any())

    def _change_to(self, spec: StreamSpec) -> None:
        if self._history is None:
            self._history, self._last_grids, self._frozen = History(spec.pictures, len(spec.parts)), None, FrozenWatch()
        elif spec.parts != self.spec.parts:
            old = self.spec.parts
            homes = [max(at for at, each in enumerate(old) if each.start <= part.start) for part in spec.parts]
            is_alike = all(part[2:] == old[home][2:] for part, home in zip(spec.parts, homes))
            self._history, self._last_grids = self._history.regrouped(homes, keeps_usual=is_alike), None
        self.spec = spec
        self._is_bounded = "uint8" in str(spec.dtype) and all(part.kind == "colour" for part in spec.parts)

    def _measure(self) -> tuple[Any, Array, Array | None]:
        assert self._history
        drawn, earlier = sketch(self.view, self.spec.parts, self.frames), self._history.grids
        measures = measure(drawn, drawn.grids if earlier is None else earlier)
        return drawn.grids, measures, broken_rules(measures, self._history.usual)

    def _outgrown(self, array: Any) -> StreamSpec | None:
        """A first frame with nothing dark in it does not show the range, and a dark grey one looks like ids."""
        parts = list(self.spec.parts)
        for at, part in enumerate(parts):
            images = self.view[..., part.channels]
            if part.kind == "colour" and not is_bytes(array):
                low, high = usual_range(images)
                parts[at] = part._replace(range=(min(low, part.range[0]), max(high, part.range[1])))
            elif part.kind == "segmentation" and is_bytes(array) and int(images.max()) > MAX_BYTE_ID:
                is_told = self.given.kind or kind_from_name(self.given.name)
                parts[at] = part if is_told else part._replace(kind="colour")
            is_changed = parts[at].kind != part.kind or np.ptp(parts[at].range) > 1.05 * np.ptp(part.range)
            if not is_changed or first_symptom(some_of(self.view), parts[at]):
                parts[at] = part
        return None if tuple(parts) == self.spec.parts else replace(self.spec, parts=tuple(parts))

    def _add_what_the_past_shows(
        self, found: dict[int, Symptom], history: History, grids: Any, measures: Array, absent: Array | None
    ) -> None:
        steps, usual_steps = measures[:, STEP], np.maximum.reduce(history.recent[:, :, STEP]) + changes.LEAST_STEP
        is_blacker = measures[:, BLACK] > history.usual[:, BLACK] + changes.BLACKER
        still = {}
        for at in ((steps > changes.JUMP * usual_steps) | (steps == 0) | is_blacker).nonzero()[0].tolist():
            if history.grids is None or not history.passed[at] or (absent is not None and absent[at]):
                continue
            if not steps[at]:
                still[at] = self.view[self.spec.place_of(at)]
            elif at not in found or found[at].may_be_damage:
                pair = on_host(history.grids[at]), on_host(grids[at])
                if symptom := self._change(at, history, *pair, steps[at] / usual_steps[at], bool(is_blacker[at])):
                    found[at] = found.get(at, symptom) if symptom.is_event else symptom
        for at, frames in self._frozen.frozen(still, self._state_of).items() if absent is None else ():
            found.setdefault(at, Symptom("stale", f"{frames} frames are the same, while the state has moved"))
        if self.given.max_blank is not None:
            found.update(list(self._over_limit(self.given.max_blank, found)))
        for at in [] if absent is None else np.flatnonzero(absent).tolist():
            found.pop(at, None)

    def _change(
        self, at: int, history: History, before: Array, after: Array, abruptness: float, is_blacker: bool
    ) -> Symptom | None:
        """A new episode may show anything, as long as it is no blacker than the stream has been."""
        kind, is_within_episode = self._part(at).kind, not history.is_opening[at]
        if kind != "segmentation" and (is_blacker or is_within_episode) and (damage := changes.damage(before, after)):
            return damage
        if kind != "colour" or not is_within_episode or not history.is_established(at):
            return None
        jump = changes.jump_between(before, after, abruptness)
        # A reset of which nobody has told looks somewhat like another scene, and only hindsight can weigh that.
        is_plain = jump.symptom and (jump.symptom.code != "wrong-scene" or jump.shared_colours < changes.OTHER_COLOURS)
        return jump.symptom if is_plain and jump.symptom and jump.symptom.is_event else None

    def _over_limit(self, limit: float, found: dict[int, Symptom]) -> Iterator[tuple[int, Symptom]]:
        for at in range(self.spec.pictures):
            part, image = self._part(at), self.view[self.spec.place_of(at)]
            # Depth that nobody has named may as well be a grey picture that was resized.
            is_named = self.given.kind or kind_from_name(self.given.name)
            if part.kind == "colour" or (part.kind == "depth" and not is_named and not is_bytes(image)):
                levels = to_levels(image, part)
                for code, level in (("black", 0), ("white", 255)):
                    share = float((levels == level).all(-1).sum()) / (image.shape[0] * image.shape[1])
                    is_blank = code == "black" and at in found and found[at].is_blank
                    if is_blank or share > limit:
                        message = f"{max(share, is_blank):.0%} of the frame is {code}"
                        yield at, Symptom(code, message, is_blank=is_blank, is_over_limit=True)

    def _part(self, number: int) -> Part:
        return self.spec.parts[number % len(self.spec.parts)]

    def _state_of(self, number: int) -> Array | None:
        if callable(self._state):
            self._state = self._state()
        if self._state is None:
            return None
        state = self._state = on_host(self._state)
        is_by_env = state.ndim > 1 and self.spec.leading[:1] == state.shape[:1]
        return np.asarray(state[self.spec.place_of(number)[0]]) if is_by_env else state

    def _suspect(self, number: int, symptom: Symptom, history: History, grids: Any, measures: Array) -> Suspect:
        part, role, now = self._part(number), self.spec.role, Measures(*measures[number].tolist())
        # Its number in an episode that has had no good picture yet, from 1.
        opening = int(history.is_opening[number] * (history.age[number] + 1))
        run, is_steady = int(history.blank_run[number] + 1) * symptom.is_blank, history.is_steady(number)
        if symptom.is_blank:
            breaks = is_steady or (run >= LONG_BLANK_RUN and not history.had_faded(number))
        elif symptom.code == "not-finite":
            # Depth sensors are often simulated with NaN where no ray returns.
            breaks = part.kind == "colour" or (measures[number, NOT_FINITE] == 1 and is_steady)
        else:
            breaks = symptom.is_total and history.is_established(number) and not opening
        as_usual = symptom.is_blank and 0 < opening <= history.first_blanks[number] and not symptom.is_over_limit
        evidence = Evidence(
            is_expected=self._is_older_frame(number, symptom, history, grids)
            or (symptom.is_blank and 0 < opening <= self.given.delay)
            or (role == "goal" and (symptom.is_blank or symptom.code == "stale" or symptom.is_event)),
            # One black frame after each reset is also a well-known fault, so it takes more of them.
            may_be_meant=role == "unknown" or (as_usual and history.first_blanks[number] > 1),
            breaks_with_past=bool(breaks or symptom.is_over_limit),
        )
        message = (
            "all its values are 0" if symptom.is_blank and part.kind == "depth" else symptom.message.format(now=now)
        )
        if len(self.spec.parts) > 1:
            channels = (
                f"channel {part.start}" if part.stop - part.start == 1 else f"channels {part.start}-{part.stop - 1}"
            )
            message = f"{channels}: {message}"
        expected = f"at most {self.given.max_blank:.0%}" if symptom.is_over_limit else "a picture like those before it"
        found = replace(finding(symptom.code, message, expected=expected), index=self.spec.env_of(number))
        return Suspect(found, evidence, self.spec.place_of(number), symptom, run, bool(as_usual))

    def _is_older_frame(self, number: int, symptom: Symptom, history: History, grids: Any) -> bool:
        """Of a stack: one that was judged when it was new, or the zeros that fill the stack after a reset."""
        spec, stack = self.spec, self.spec.stack
        if stack is None:
            return False
        numbers = np.arange(spec.pictures).reshape(*spec.leading, stack.frames if stack.axis == CHANNELS else 1, -1)
        where, axis = (
            list(np.argwhere(numbers == number)[0]),
            len(spec.leading) if stack.axis == CHANNELS else stack.axis,
        )
        frames = numbers[(*where[:axis], slice(None), *where[axis + 1 :])].tolist()[:: 1 if stack.newest_last else -1]
        if frames[-1] == number:
            return False
        newer = frames[frames.index(number) + 1]
        if stack.confirmed and self._last_grids is not None and bool((grids[number] == self._last_grids[newer]).all()):
            if not symptom.is_blank:
                return True
            has_moved_along = True
        else:
            has_moved_along = False
        is_zeros = symptom.is_blank or not bool(self.view[spec.place_of(number)].any())
        all_zeros = is_zeros and all(bool((grids[each] == grids[number]).all()) for each in frames[:-1])
        begins = all_zeros and (history.is_opening[number] or not self._opened_full)
        history.is_padding[number] = is_zeros and (history.is_padding[number] or begins)
        in_time = history.blank_run[number] < stack.longest_padding or (
            history.is_opening[number] and history.age[number] < stack.frames
        )
        return bool(has_moved_along or (history.is_padding[number] and in_time))

    def _remember(
        self, found: dict[int, Symptom], history: History, grids: Any, measures: Array, absent: Array | None
    ) -> None:
        self.frames, self._new_episode = self.frames + 1, False
        last, self._last_grids = self._last_grids, grids
        if not found and absent is None:
            history.add(measures, grids, None)
            self._has_passed = True
            return
        failed, blank, noise = np.zeros((3, len(measures)), bool)
        for at, symptom in found.items():
            failed[at], blank[at], noise[at] = not symptom.is_event, symptom.is_blank, symptom.code == "noise"
        self._has_passed |= not failed.all()
        if absent is not None and last is not None:
            grids[np.flatnonzero(absent).tolist()] = last[np.flatnonzero(absent).tolist()]
        history.add(measures, grids + 0, failed if absent is None else failed | absent, blank, noise)


def first_symptom(images: Any, part: Part) -> Symptom | None:
    """By any of these arranged pictures, each taken by itself with no past."""
    drawn = sketch(images, (part,), 0)
    measures = measure(drawn, drawn.grids)
    broken = broken_rules(measures, np.full_like(measures, np.nan))
    return None if broken is None else SYMPTOMS[broken[broken >= 0][0]]
