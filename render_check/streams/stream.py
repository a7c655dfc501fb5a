"""Following one stream from frame to frame: the rules over its batch, and what its past says of each suspect."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterator, NamedTuple

import numpy as np

from render_check.findings import finding
from render_check.frames.arrays import as_array, is_bytes, is_one_colour, on_host
from render_check.frames.kinds import MAX_BYTE_ID, kind_from_name, usual_range
from render_check.frames.layout import some_of
from render_check.frames.pixels import Array
from render_check.streams import changes
from render_check.streams.frozen import FrozenWatch
from render_check.streams.glance import Glance
from render_check.streams.history import LONG_BLANK_RUN, History
from render_check.streams.policy import Evidence, Suspect
from render_check.streams.rules import ROUGHER, SYMPTOMS, Symptom, broken_rules
from render_check.streams.scrambling import scrambled
from render_check.streams.sketch import BLACK, STEP, Measures, measure, sketch, to_levels
from render_check.streams.spec import Given, Part, StreamSpec, describe
from render_check.streams.stacks import CHANNELS, StackSearch

# A batch of up to this many envs has the rules on every picture. Of a larger one, those that a glance finds unusual
# have them, and half as many others in turn.
_MOST_ENVS = 16
# A stream's first pictures that show something are tried under other axes.
_FIRST_PICTURES = 3


class _Look(NamedTuple):
    """The pictures that have the rules at this frame: their place in the history, their numbers, and what they show."""

    rows: Any
    numbers: Any
    view: Array
    grids: Array
    measures: Array
    usual: Array
    found: dict[int, Symptom]


class Stream:
    spec: StreamSpec
    # The latest array until `release`, arranged as (leading axes..., height, width, channels).
    view: Any = None
    _array: Any = None
    _glance: Glance | None = None

    def __init__(self, given: Given) -> None:
        self.given = given
        self.frames = 0
        self._history: History | None = None
        self._new_episode = self._has_passed = False
        # Those of the array before, whether or not they passed.
        self._last_grids: Any = None
        self._tries_left = _FIRST_PICTURES

    def begin_episode(self, envs: Any = True) -> None:
        """The next frame opens an episode: in every env, or in those of a batch for which `envs` is true."""
        envs = on_host(envs)
        self._new_episode |= bool(envs.any())
        if self._history:
            pictures = self._pictures_of(envs.reshape(len(envs), -1).any(1) if envs.ndim else envs)
            self._history.begin_episode(pictures)

    def _pictures_of(self, envs: Array) -> Array:
        """From a flag for each env to one for each picture."""
        is_by_env = envs.ndim and self.spec.leading[: envs.ndim] == envs.shape
        return (
            envs.ravel().repeat(self.spec.pictures // envs.size)
            if is_by_env
            else np.full(self.spec.pictures, envs.any())
        )

    def release(self) -> None:
        self.view = self._array = self._state = None

    def frames_of(self, env: int) -> list[Any]:
        """All of this env's pictures, which may be the frames of a stack."""
        view = self.view[tuple(env if axis == "N" else slice(None) for axis in self.spec.axes.leading)]
        return [image[..., part.channels] for image in view.reshape(-1, *view.shape[-3:]) for part in self.spec.parts]

    def see(self, frame: Any, *, is_whole: bool = True) -> None:
        """Take the next array, and describe it if that is needed. `judge` follows."""
        array = self._array = frame if type(frame) is np.ndarray else as_array(frame)
        # Until a picture has passed, the description may come from a bad frame.
        if not self._has_passed or array.shape != self.spec.shape or array.dtype != self.spec.dtype:
            self._start(array)
        self.view = self.spec.axes.arrange(array)
        if self._search.is_on and is_whole and (stack := self._search.look(self.view, self._new_episode)):
            self._change_to(describe(array, self.given, stack))
            assert self._history
            # The zeros of its first frame may not yet have moved out.
            self._history.is_padding |= self.frames < stack.frames and not self._opened_full

    @property
    def is_settled(self) -> bool:
        """Whether its pictures have been passing, so that one that is proved to be a render needs no rules."""
        return bool(self._history and self._history.is_settled and self.given.max_blank is None)

    @property
    def may_yet_be_a_stack(self) -> bool:
        return self._search.is_on

    def pass_over(self) -> None:
        """In place of `judge`."""
        self.frames, self._has_passed, self._new_episode = self.frames + 1, True, False

    def judge(self, state: Any = None, only: Array | None = None) -> list[Suspect]:
        """`state` is the simulator's, or a function that returns it. For a batch it may have a row for each env.

        With `only`, a flag for each env, the other envs' places hold nothing and are passed over.
        """
        envs, suspects = self._envs_to_look_at(only), []
        if envs is None or len(envs):
            self._state, look = state, self._look(envs)
            if (look.found or not self._is_bounded) and (wider := self._outgrown(look.view)):
                self._change_to(wider)
                look = self._look(envs)
            self._add_what_the_past_shows(look, has_gaps=only is not None)
            suspects = [self._suspect(look, at, symptom) for at, symptom in sorted(look.found.items())]
            self._remember(look)
        self.frames, self._new_episode = self.frames + 1, False
        return suspects

    def _envs_to_look_at(self, only: Array | None) -> Array | None:
        """None for all."""
        count, history = self._envs, self._history
        assert history
        if only is not None:
            return np.flatnonzero(self._pictures_of(only).reshape(count, -1).any(1))
        if self.given.max_blank is not None or count <= _MOST_ENVS:
            return None
        self._glance = self._glance or Glance(self.spec, count)
        opening: Any = history.is_opening.reshape(count, -1).any(1) if self._new_episode else None
        chosen = self._glance.unusual(self._array, opening)
        if not history.is_settled:
            chosen |= history.pending.reshape(count, -1).any(1)
            history.is_opening &= chosen.repeat(len(history.is_opening) // count)
        chosen.put(range(self.frames * _MOST_ENVS // 2, (self.frames + 1) * _MOST_ENVS // 2), True, mode="wrap")
        return chosen.nonzero()[0]

    def _look(self, envs: Array | None) -> _Look:
        history, count = self._history, self.spec.pictures
        assert history
        rows: Any = slice(None)
        numbers: Any = range(count)
        view = self.view
        if envs is not None and len(envs) < self._envs:
            rows = np.arange(count).reshape(self._envs, -1)[envs].ravel()
            numbers, view = rows.tolist(), view[envs.tolist()]
        view = view if type(view) is np.ndarray else on_host(view)
        drawn = sketch(view, self.spec.parts, self.frames)
        measures = measure(drawn, drawn.grids if history.grids is None else history.grids[rows])
        usual = history.usual(len(numbers))
        broken = broken_rules(measures, usual)
        found = {} if broken is None else {at: SYMPTOMS[each] for at, each in enumerate(broken.tolist()) if each >= 0}
        return _Look(rows, numbers, view, drawn.grids, measures, usual, found)

    def _picture(self, look: _Look, at: int) -> Array:
        image: Array = look.view[np.unravel_index(at // len(self.spec.parts), look.view.shape[:-3])]
        return image[..., self._part(at).channels]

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
        is_batch = spec.leading and spec.axes.letters[0] in "N?" and not (spec.stack and spec.stack.axis == 0)
        self.spec, self._envs, self._looked_at = spec, spec.leading[0] if is_batch else 1, np.zeros(spec.pictures, int)
        self._glance = None
        self._is_bounded = "uint8" in str(spec.dtype) and all(part.kind == "colour" for part in spec.parts)

    def _outgrown(self, view: Array) -> StreamSpec | None:
        """A first frame with nothing dark in it does not show the range, and a dark grey one looks like ids."""
        parts = list(self.spec.parts)
        for at, part in enumerate(parts):
            images = view[..., part.channels]
            if part.kind == "colour" and not is_bytes(view):
                low, high = usual_range(images)
                parts[at] = part._replace(range=(min(low, part.range[0]), max(high, part.range[1])))
            elif part.kind == "segmentation" and is_bytes(view) and int(images.max()) > MAX_BYTE_ID:
                is_told = self.given.kind or kind_from_name(self.given.name)
                parts[at] = part if is_told else part._replace(kind="colour")
            (low, high), (old_low, old_high) = parts[at].range, part.range
            is_changed = parts[at].kind != part.kind or high - low > 1.05 * (old_high - old_low)
            if not is_changed or first_symptom(some_of(view), parts[at]):
                parts[at] = part
        return None if tuple(parts) == self.spec.parts else replace(self.spec, parts=tuple(parts))

    def _add_what_the_past_shows(self, look: _Look, *, has_gaps: bool) -> None:
        history, found, measures, still = self._history, look.found, look.measures, {}
        assert history
        steps, usual_steps = (
            measures[:, STEP],
            np.maximum.reduce(history.recent[:, look.rows, STEP]) + changes.LEAST_STEP,
        )
        is_blacker = measures[:, BLACK] > look.usual[:, BLACK] + changes.BLACKER
        for at in ((steps > changes.JUMP * usual_steps) | (steps == 0) | is_blacker).nonzero()[0].tolist():
            if history.grids is None or not history.passed[look.numbers[at]]:
                continue
            if not steps[at]:
                still[at] = self._picture(look, at)
            elif at not in found or found[at].may_be_damage:
                symptom = self._change(
                    look.numbers[at], look.grids[at], steps[at] / usual_steps[at], bool(is_blacker[at])
                )
                if symptom:
                    found[at] = found.get(at, symptom) if symptom.is_event else symptom
        if not has_gaps:
            by_number = {look.numbers[at]: image for at, image in still.items()}
            for number, frames in self._frozen.frozen(by_number, self._state_of).items():
                stale = Symptom("stale", f"{frames} frames are the same, while the state has moved")
                found.setdefault(look.numbers.index(number), stale)
        if self._tries_left and not (0 in found and found[0].is_blank):
            first = look.view.reshape(-1, *look.view.shape[-3:])[0]
            self._tries_left -= 1
            if symptom := scrambled(first if first.shape[2] == 3 else self._picture(look, 0)):
                for at in range(len(self.spec.parts)):
                    found.pop(at, None)
                found[0], self._tries_left = symptom, _FIRST_PICTURES
        if self.given.max_blank is not None:
            found.update(list(self._over_limit(self.given.max_blank, look)))

    def _change(self, number: int, after: Array, abruptness: float, is_blacker: bool) -> Symptom | None:
        """A new episode may show anything, as long as it is no blacker than the stream has been."""
        history, kind = self._history, self._part(number).kind
        assert history
        before, follows = (
            history.grids[number],
            not history.is_opening[number] and self._looked_at[number] == self.frames,
        )
        if kind != "segmentation" and (is_blacker or follows) and (damage := changes.damage(before, after)):
            return damage
        if kind != "colour" or not follows or not history.is_established(number):
            return None
        jump = changes.jump_between(before, after, abruptness)
        # A reset of which nobody has told looks somewhat like another scene, and only hindsight can weigh that.
        is_plain = jump.symptom and (jump.symptom.code != "wrong-scene" or jump.shared_colours < changes.OTHER_COLOURS)
        return jump.symptom if is_plain and jump.symptom and jump.symptom.is_event else None

    def _over_limit(self, limit: float, look: _Look) -> Iterator[tuple[int, Symptom]]:
        for at in range(len(look.numbers)):
            part, image = self._part(at), self._picture(look, at)
            # Depth that nobody has named may as well be a grey picture that was resized.
            is_named = self.given.kind or kind_from_name(self.given.name)
            if part.kind == "colour" or (part.kind == "depth" and not is_named and not is_bytes(image)):
                levels = to_levels(image, part)
                for code, level in (("black", 0), ("white", 255)):
                    share = float((levels == level).all(-1).mean())
                    is_blank = code == "black" and at in look.found and look.found[at].is_blank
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

    def _suspect(self, look: _Look, at: int, symptom: Symptom) -> Suspect:
        history, number = self._history, look.numbers[at]
        assert history
        part, role, now = self._part(number), self.spec.role, Measures(*look.measures[at].tolist())
        # Its number in an episode that has had no good picture yet, from 1.
        opening = int(history.is_opening[number] * (history.age[number] + 1))
        run, is_steady = int(history.blank_run[number] + 1) * symptom.is_blank, history.is_steady(number)
        if symptom.is_blank:
            breaks = is_steady or (run >= LONG_BLANK_RUN and not history.had_faded(number))
        elif symptom.code == "not-finite":
            # Depth sensors are often simulated with NaN where no ray returns.
            breaks = part.kind == "colour" or (now.not_finite == 1 and is_steady)
        else:
            # No floor or texture has clashing colours all over, from the very start and for so long.
            has_lasted = not history.passed[number] and opening >= LONG_BLANK_RUN and now.clashing > ROUGHER
            breaks = symptom.is_total and (has_lasted or (history.is_established(number) and not opening))
        as_usual = symptom.is_blank and 0 < opening <= history.first_blanks[number] and not symptom.is_over_limit
        evidence = Evidence(
            is_expected=self._is_older_frame(look, at, symptom, history)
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
        found = replace(
            finding(symptom.code, message, expected=expected, fix=symptom.fix), index=self.spec.env_of(number)
        )
        is_noise = symptom.code == "noise" and symptom.is_total
        picture = self._picture(look, at)
        # Divided by 255 and cast to bytes, only what was white is not 0.
        is_void = part.kind == "colour" and (
            is_noise or is_one_colour(picture) or (is_bytes(picture) and picture.max() <= 1)
        )
        place, is_from_start = self.spec.place_of(number), not history.passed[number]
        return Suspect(found, evidence, place, symptom, run, bool(as_usual), is_void, is_from_start)

    def _is_older_frame(self, look: _Look, at: int, symptom: Symptom, history: History) -> bool:
        """Of a stack: one that was judged when it was new, or the zeros that fill the stack after a reset."""
        spec, stack, number = self.spec, self.spec.stack, look.numbers[at]
        if stack is None:
            return False
        grids = dict(zip(look.numbers, look.grids))
        numbers = np.arange(spec.pictures).reshape(*spec.leading, stack.frames if stack.axis == CHANNELS else 1, -1)
        where, axis = (
            list(np.argwhere(numbers == number)[0]),
            len(spec.leading) if stack.axis == CHANNELS else stack.axis,
        )
        frames = numbers[(*where[:axis], slice(None), *where[axis + 1 :])].tolist()[:: 1 if stack.newest_last else -1]
        if frames[-1] == number:
            return False
        newer = frames[frames.index(number) + 1]
        if stack.confirmed and self._last_grids is not None and (grids[number] == self._last_grids[newer]).all():
            if not symptom.is_blank:
                return True
            has_moved_along = True
        else:
            has_moved_along = False
        is_zeros = symptom.is_blank or not bool(self._picture(look, at).any())
        all_zeros = is_zeros and all(bool((grids[each] == grids[number]).all()) for each in frames[:-1])
        begins = all_zeros and (history.is_opening[number] or not self._opened_full)
        history.is_padding[number] = is_zeros and (history.is_padding[number] or begins)
        in_time = history.blank_run[number] < stack.longest_padding or (
            history.is_opening[number] and history.age[number] < stack.frames
        )
        return bool(has_moved_along or (history.is_padding[number] and in_time))

    def _remember(self, look: _Look) -> None:
        history = self._history
        assert history
        self._looked_at[look.rows] = self.frames + 1
        if self._last_grids is None:
            self._last_grids = np.zeros((self.spec.pictures, *look.grids.shape[1:]), np.uint8)
        self._last_grids[look.rows] = look.grids
        if not look.found:
            history.add(look.rows, look.measures, look.grids, None)
            self._has_passed = True
            return
        failed, blank, noise = np.zeros((3, len(look.numbers)), bool)
        for at, symptom in look.found.items():
            failed[at], blank[at], noise[at] = not symptom.is_event, symptom.is_blank, symptom.code == "noise"
        self._has_passed |= not failed.all()
        history.add(look.rows, look.measures, look.grids, failed, blank, noise)


def first_symptom(images: Array, part: Part) -> Symptom | None:
    """By any of these arranged pictures, each taken by itself with no past."""
    drawn = sketch(images, (part,), 0)
    measures = measure(drawn, drawn.grids)
    broken = broken_rules(measures, np.full_like(measures, np.nan))
    return None if broken is None else SYMPTOMS[broken[broken >= 0][0]]
