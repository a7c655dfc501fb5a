"""Tracing the images of one env's observations to its reads. Of a batch, the first env stands for all.

An image is first searched for among all the ways that it could be a read. Later frames only get the cheap test that the
same way still fits. One that cannot be traced, as when it is resized, is no fault, and is tried again ever more rarely.
"""

from __future__ import annotations

import re
import weakref
from collections import defaultdict
from operator import itemgetter
from typing import Any, Callable

import numpy as np

from render_check.findings import Finding
from render_check.frames.arrays import is_numpy, on_host
from render_check.frames.pixels import Array
from render_check.frames.stream import StreamChecker
from render_check.observations import faults
from render_check.observations.buffers import BufferWatch
from render_check.observations.matching import Convention, Match, matches
from render_check.observations.reads import Read, Reads
from render_check.sim.cameras import camera_names
from render_check.sim.updates import state_bytes

# Random mirroring is a common augmentation, so it counts only after this many frames alike.
_STEADY_MIRROR = 12
_MIRRORED_FRAMES = 6
# Zeros are also what a delay or a padding gives, for a few frames.
_ZERO_FRAMES = 6
_SEARCHES_AT_FIRST, _LONGEST_WAIT = 8, 256
# Words that many cameras' names share.
_VAGUE_WORDS = {"cam", "camera", "image", "rgb", "depth", "view", "pixels", "robot"}
# A key with one of these holds an earlier frame on purpose.
_PAST_WORDS = {"prev", "previous", "last", "past", "history", "delayed", "initial", "first", "start"}


class _Trace:
    """What is known of one picture of one stream."""

    def __init__(self) -> None:
        # The ways that have fitted every frame so far, the innocent ones first.
        self.possible: list[Match] = []
        self.frames = self.traced = self.steady = self.searches = self.wait = self.zeros = 0
        self.mirror_varies = False
        self.camera: int | None = None
        self.latest: Read | None = None
        # The simulator's time when the last observation was returned.
        self.returned_at: float | None = None


class _Stream:
    def __init__(self, key: str) -> None:
        self.key, self.buffers = key, BufferWatch()
        self.traces: dict[int, _Trace] = defaultdict(_Trace)


class Tracer:
    """`upside_down` is the convention of the env's own library, and `delay` the lag that its wrappers declare."""

    def __init__(self, *, upside_down: bool = False, delay: int = 0, fix_for_lag: str = "") -> None:
        self.reads = Reads()
        self._upside_down, self._delay, self._fix_for_lag = upside_down, delay, fix_for_lag
        # By checker, since one key may stand for colour and depth in turn.
        self._streams: weakref.WeakKeyDictionary[StreamChecker, _Stream] = weakref.WeakKeyDictionary()
        self._opens_episode = self._has_depth = False
        self._calls = 0
        self.traced = 0

    def begin_episode(self) -> None:
        self._opens_episode = True
        self.reads.begin_episode()

    def end_call(self, *, observed: bool) -> None:
        self.reads.end_call()
        self._calls += 1
        self._opens_episode = self._opens_episode and not observed
        self.reads.keeps_depth = self._has_depth or self._calls < _SEARCHES_AT_FIRST

    def check(self, key: str, checker: StreamChecker, array: Any, container: Any, *, observed: bool) -> list[Finding]:
        """`checker` has just checked `array`, which is part of `container`: an observation, or a method's result."""
        found: list[Finding | None] = []
        stream = self._streams.get(checker) or self._streams.setdefault(checker, _Stream(key))
        if is_numpy(array):
            buffers = stream.buffers
            found = [
                buffers.kept_by_caller(array, container),
                buffers.stack_of_one_frame(checker, opens_episode=self._opens_episode) if observed else None,
            ]
        if self.reads.now or self.reads.earlier:
            traced = False
            for number, image in enumerate(checker.newest_of_first_env()):
                trace = stream.traces[number]
                before, self._has_depth = trace.traced, self._has_depth or image.shape[2] == 1
                found += self._follow(trace, key, image, checker, observed)
                traced |= trace.traced > before
            self.traced += traced
            if self._opens_episode and observed:
                found.append(self._stack_keeps_last_episode(checker))
        return [each for each in found if each]

    def was_traced(self, key: str) -> bool:
        """Whether the key's image is a read of this call."""
        return any(each.key == key and each.traces[0].latest in self.reads.now for each in self._streams.values())

    def quick_test(self, checker: StreamChecker, row_step: int) -> Callable[[bytes], bool] | None:
        """If the stream's image was a read of this call, byte for byte: a test that its sampled rows are so again."""
        stream, reads = self._streams.get(checker), self.reads
        trace = stream and stream.traces[0]
        if not trace or not trace.latest or trace.latest not in reads.now:
            return None
        (upside_down, mirrored, change), convert, _ = trace.possible[0]
        if convert or mirrored or change or trace.mirror_varies:
            return None
        number, (height, width, _) = reads.now.index(trace.latest), trace.latest.shape
        lines = (row if upside_down else height - 1 - row for row in range(0, height, row_step))
        sample = itemgetter(*(slice(3 * width * line, 3 * width * (line + 1)) for line in lines))

        def is_traced(rows: bytes) -> bool:
            update = reads.now[number].update if number < len(reads.now) else None
            data = update.data() if update else None
            if not update or data is None or update.camera_id != trace.camera or update.time != data.time:
                return False
            trace.returned_at = update.time
            trace.steady += 1
            return b"".join(sample(reads.now[number].content)) == rows

        return is_traced

    def describe(self, checker: StreamChecker) -> str:
        traces = self._streams[checker].traces.values() if checker in self._streams else ()
        ways = [str(trace.possible[0].convention) if trace.possible else "not traced" for trace in traces]
        return ", ".join(dict.fromkeys(ways)) or "not traced"

    def _follow(
        self, trace: _Trace, key: str, image: Any, checker: StreamChecker, observed: bool
    ) -> list[Finding | None]:
        trace.frames += 1
        if trace.wait:
            trace.wait -= 1
            return []
        image = image if type(image) is np.ndarray else on_host(image)
        if trace.latest:
            for read in reversed(self.reads.now):
                if read.shape == trace.latest.shape and trace.possible[0].fits(image, read):
                    trace.searches = 0
                    return self._judge(trace, key, read, 0, observed)
        trace.searches += 1
        trace.wait = min(2 ** max(trace.searches - _SEARCHES_AT_FIRST, 0) - 1, _LONGEST_WAIT)
        if not (source := self._search(image, {each.convention for each in trace.possible}, observed)):
            trace.returned_at = None
            return []
        read, ways, age = source
        is_history = bool(age) and self._holds_present_frame(checker, read)
        return self._found(trace, key, read, ways, age, observed and not is_history)

    def _search(self, image: Array, known: set[Convention], observed: bool) -> tuple[Read, list[Match], int] | None:
        """The latest read that fits in a way which is known already, or else the latest that fits at all."""
        fallback = None
        for age, call in enumerate([self.reads.now, *self.reads.earlier] if observed else [self.reads.now]):
            fitting = [(read, ways, age) for read in reversed(call) if (ways := matches(image, read))]
            for source in sorted(fitting, key=lambda each: sum(map(bool, each[1][0].convention))):
                # Zeros fit any read.
                if not known or any(each.convention in known for each in source[1]) or not image.any():
                    return source
                fallback = fallback or source
        return fallback

    def _holds_present_frame(self, checker: StreamChecker, old: Read) -> bool:
        """If so the array is a stack, whose newest end is not known until its frames have moved along it."""
        present = [read for read in self.reads.now if read.camera_id == old.camera_id]
        return any(matches(on_host(image), read) for read in present for image in checker.frames_of_first_env())

    def _found(
        self, trace: _Trace, key: str, read: Read, ways: list[Match], age: int, observed: bool
    ) -> list[Finding | None]:
        if ways[0].convention.change == "cast to zero":
            trace.zeros, has_ones = trace.zeros + 1, bool((read.pixels == 255).any())
            is_always_zero = not trace.traced and (has_ones or trace.zeros == _ZERO_FRAMES + self._delay)
            return [faults.of_change("cast to zero")] if is_always_zero else []
        known = {each.convention for each in trace.possible}
        if still := [each for each in ways if each.convention in known or not known]:
            trace.possible = still
            return self._judge(trace, key, read, age, observed)
        before, now = trace.possible[0].convention, ways[0].convention
        only_mirror = any(each.convention._replace(mirrored=not each.convention.mirrored) in known for each in ways)
        if only_mirror and (trace.mirror_varies or trace.steady < _STEADY_MIRROR):
            trace.possible, trace.mirror_varies, trace.searches = ways, True, 0
            return self._judge(trace, key, read, age, observed)
        trace.wait = 0  # every frame that is not as the others were must be refused
        return [faults.convention_changed(before, now)]

    def _judge(self, trace: _Trace, key: str, read: Read, age: int, observed: bool) -> list[Finding | None]:
        trace.traced += 1
        trace.steady += 1
        trace.latest = read
        convention, found = trace.possible[0].convention, []
        if convention != _AS_RENDERED:
            is_declared = convention.change == "BGR" and "bgr" in _words(key)
            found += self._of_convention(trace, convention._replace(change="") if is_declared else convention)
        if observed and read.update:
            if (late := self._of_timing(trace, read, age)) and not self._is_past_by_name(key):
                found.append(late)
            if trace.camera != read.update.camera_id:
                trace.camera = read.update.camera_id
                found.append(_of_camera(key, read))
        return found

    def _is_past_by_name(self, key: str) -> bool:
        has_next = any(each.key == f"next_{key}" for each in self._streams.values())
        return has_next or not _PAST_WORDS.isdisjoint(_words(key))

    def _of_convention(self, trace: _Trace, convention: Convention) -> list[Finding | None]:
        is_mirrored = convention.mirrored and not trace.mirror_varies and trace.steady >= _MIRRORED_FRAMES
        return [
            faults.upside_down() if convention.upside_down and not self._upside_down else None,
            faults.mirrored() if is_mirrored else None,
            faults.of_change(convention.change) if convention.change else None,
        ]

    def _of_timing(self, trace: _Trace, read: Read, age: int) -> Finding | None:
        update = read.update
        data = update.data() if update else None
        if update is None or data is None:
            return None
        now, returned_at = data.time, trace.returned_at
        trace.returned_at = now
        if self._delay and age <= self._delay:
            return None
        if self._opens_episode or read.from_last_episode:
            is_old = (read.from_last_episode or update.time > now) and update.state != state_bytes(data)
            return faults.previous_episode() if is_old else None
        was_stepped = returned_at is not None and update.time <= returned_at < now
        if (was_stepped or age) and update.state != state_bytes(data):
            return faults.lagging(age, self._fix_for_lag)
        return None

    def _stack_keeps_last_episode(self, checker: StreamChecker) -> Finding | None:
        older = checker.older_of_first_env()
        if older is None or not self.reads.earlier:
            return None
        image: Array = on_host(older)
        fresh, old = (
            any(each.convention.change != "cast to zero" for read in call for each in matches(image, read))
            for call in (self.reads.now, self.reads.earlier[0])
        )
        return faults.previous_episode(in_stack=True) if old and not fresh else None


_AS_RENDERED = Convention()


def _of_camera(key: str, read: Read) -> Finding | None:
    """Only if the key plainly names a camera of the model, and has less in common with the one that drew."""
    model = read.update.model() if read.update else None
    if model is None or read.camera_id is None:
        return None
    names, words = camera_names(model), set(_words(key))

    def likeness(name: str) -> tuple[int, int]:
        own, short = set(_words(name)), set(_words(name.rpartition("/")[2])) - _VAGUE_WORDS
        return int(bool(short) and short <= words), len((own & words) - _VAGUE_WORDS)

    named = max(names, key=likeness, default="")
    drawn = names[read.camera_id] if read.camera_id >= 0 else ""
    if likeness(named)[0] and not named.isdigit() and likeness(named)[1] > likeness(drawn)[1]:
        return faults.wrong_camera(named, f"the camera {drawn!r}" if drawn else "the free camera")
    return None


def _words(name: str) -> list[str]:
    """With their numbers, which tell robot0 from robot1."""
    return re.findall(r"[a-z]+\d*|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
