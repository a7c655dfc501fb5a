"""Tracing the images of an env's observations, or those of each env of a batch, to the frames that were read back."""

from __future__ import annotations

import re
import weakref
from collections import defaultdict
from dataclasses import replace
from typing import Any, Callable, Iterator

import numpy as np

from render_check.envs import inside
from render_check.findings import Finding
from render_check.frames.arrays import is_numpy, on_host
from render_check.frames.pixels import Array
from render_check.observations import faults
from render_check.observations.buffers import BufferWatch
from render_check.observations.reads import Read, Reads
from render_check.observations.trace import HELD, Candidates, Source, Trace
from render_check.sim.cameras import camera_names
from render_check.sim.updates import state_bytes
from render_check.streams.stacks import CHANNELS
from render_check.streams.stream import Stream

# Words that many cameras' names share.
_VAGUE_WORDS = {"cam", "camera", "image", "rgb", "depth", "view", "pixels", "robot"}
# A key with one of these holds an earlier frame on purpose.
_PAST_WORDS = {"prev", "previous", "last", "past", "history", "delayed", "initial", "first", "start"}


class _Traced:
    """What is known of one stream."""

    def __init__(self, key: str) -> None:
        self.key, self.buffers = key, BufferWatch()
        self.traces: dict[int, Trace] = defaultdict(Trace)
        self.channels: dict[int, int] = {}
        # By env and picture: the read that the last image was, and the simulator's time and state as that was returned.
        self.latest: dict[tuple[int, int], Read] = {}
        self.returned: dict[tuple[int, int], tuple[float, bytes]] = {}


class Tracer:
    def __init__(self, env: Callable[[], Any]) -> None:
        self.reads, self._env = Reads(), env
        family, self._delay = inside.upside_down_family(env()), inside.declared_delay(env())
        self._is_upside_down, self._fix_for_lag = bool(family), family.fix_for_lag if family else ""
        self._members = len(inside.members(env()))
        self._owners: weakref.WeakKeyDictionary[Any, int | None] = weakref.WeakKeyDictionary()
        # By stream, since one key may stand for colour and depth in turn.
        self._streams: weakref.WeakKeyDictionary[Stream, _Traced] = weakref.WeakKeyDictionary()
        self._opening: set[int] = set()
        self._has_depth = False
        self._calls = self.traced = 0

    def begin_episode(self, envs: Array) -> None:
        opening = set(
            np.flatnonzero(envs.reshape(len(envs), -1).any(1)).tolist()
            if envs.ndim
            else range(bool(envs) * max(self._members, 1))
        )
        self._opening |= opening
        for read in (read for call in self.reads.earlier for read in call):
            read.from_last_episode |= (self._owner_of(read) or 0) in opening

    def end_call(self, *, observed: bool) -> None:
        self.reads.end_call()
        self._calls += 1
        if observed:
            self._opening.clear()
        self.reads.keeps_depth = self._has_depth or self._calls < HELD

    def _owner_of(self, read: Read) -> int | None:
        """Which env of a batch it was drawn from, if that can be told."""
        data = read.update.data() if read.update and self._members else None
        if data is not None and data not in self._owners:
            self._owners[data] = inside.index_of_data(self._env(), data)
        return None if data is None else self._owners[data]

    def _candidates(self, env: int | None, *, observed: bool) -> Candidates:
        calls = [self.reads.now, *self.reads.earlier] if observed else [self.reads.now]
        if env is None:
            return Candidates([call[::-1] for call in calls], [])
        own = [[read for read in reversed(call) if self._owner_of(read) in (env, None)] for call in calls]
        return Candidates(own, [read for read in self.reads.now if read not in own[0]])

    def check(
        self, key: str, stream: Stream, array: Any, container: Any, only: Array | None, *, observed: bool
    ) -> list[Finding]:
        """`stream` has just checked `array`, which is part of `container`: an observation, or a method's result."""
        known = self._streams.get(stream) or self._streams.setdefault(stream, _Traced(key))
        found: list[Finding | None] = []
        if is_numpy(array):
            found.append(known.buffers.kept_by_caller(array, container))
            found.append(
                known.buffers.stack_of_one_frame(stream, opens_episode=0 in self._opening) if observed else None
            )
        if self.reads.now or self.reads.earlier:
            is_batch = (
                self._members and stream.spec.leading[:1] == (self._members,) and stream.spec.axes.leading[0] == "N"
            )
            sources: set[int] = set()
            for env in range(self._members if is_batch else 1):
                candidates = self._candidates(env if is_batch else None, observed=observed)
                if (only is None or only.flat[env]) and any(candidates.by_age[:2]):
                    own = self._follow(known, stream, env, candidates, sources, observed=observed)
                    found += [replace(each, index=env) if is_batch else each for each in own if each]
            for number, trace in known.traces.items():
                trace.frames, trace.held = trace.frames + 1, trace.held + (number in sources)
            self.traced += any(known.traces[number].is_settled for number in sources)
        return [each for each in found if each]

    def _follow(
        self, known: _Traced, stream: Stream, env: int, candidates: Candidates, sources: set[int], *, observed: bool
    ) -> Iterator[Finding | None]:
        for number, place in enumerate(stream.spec.newest_places(env)):
            image = on_host(stream.view[place])
            if known.channels.setdefault(number, image.shape[2]) != image.shape[2]:
                # Equal grey frames pass for one colour picture until they move.
                known.traces[number], known.channels[number] = Trace(), image.shape[2]
            trace = known.traces[number]
            self._has_depth |= image.shape[2] == 1
            source = trace.source_of(image, candidates)
            if source is None or source.other_way:
                known.returned.pop((env, number), None)
                yield self._of_untraced(trace, source, image, candidates)
                continue
            sources.add(number)
            before, known.latest[env, number] = known.latest.get((env, number)), source.read
            if not trace.is_settled:
                continue
            trace.was_traced = True
            yield from self._of_way(trace, known.key)
            if source.age is None:
                yield faults.wrong_env(self._owner_of(source.read))
            elif (
                observed
                and source.read.update
                and not (source.age and self._holds_present_frame(trace, stream, env, candidates))
            ):
                late = self._of_timing(known, (env, number), source)
                yield late if late and trace.is_regular and not self._is_past_by_name(known.key) else None
                if not before or before.camera_id != source.read.camera_id or trace.held < HELD:
                    yield _of_camera(known.key, source.read)
                if env in self._opening and not number:
                    yield self._of_older_frame(trace, stream, place, candidates)

    def _of_untraced(self, trace: Trace, source: Source | None, image: Array, candidates: Candidates) -> Finding | None:
        if source and source.other_way and trace.way:
            return faults.convention_changed(str(trace.way), str(source.other_way))
        if trace.has_held:
            # Zeros are for the pixel rules, which know of delays and padding.
            return faults.lost(str(trace.way)) if image.any() else None
        # Zeros are also what a delay or a padding gives, for a few frames.
        reads = [read for read in candidates.by_age[0] if read.shape == image.shape and read.pixels.any()]
        if (
            not trace.was_traced
            and image.dtype.kind != "f"
            and any(np.array_equal(each.pixels // 255, image) for each in reads)
        ):
            trace.zeros += 1
            return faults.of_change("cast to zero") if image.any() or trace.zeros >= HELD // 2 + self._delay else None
        return None

    def _of_way(self, trace: Trace, key: str) -> Iterator[Finding | None]:
        assert trace.way
        turn, change = trace.way.fit.turn, trace.way.change
        if turn.transposed:
            yield faults.turned(str(turn))
        elif turn.upside_down and not self._is_upside_down:
            yield faults.upside_down()
        if turn.mirrored and not turn.transposed and not trace.mirror_varies and trace.held >= HELD // 2:
            yield faults.mirrored()
        if change and not (change == "BGR" and "bgr" in _words(key)):
            yield faults.of_change(change)

    def _of_timing(self, known: _Traced, picture: tuple[int, int], source: Source) -> Finding | None:
        read, update, age = source.read, source.read.update, source.age or 0
        if update is None or (data := update.data()) is None:
            return None
        state, returned = state_bytes(data), known.returned.get(picture)
        known.returned[picture] = data.time, state
        if update.state == state or (self._delay and age <= self._delay):
            return None
        if picture[0] in self._opening or read.from_last_episode:
            return faults.previous_episode() if read.from_last_episode or update.time > data.time else None
        # By the state too, since the clock of a replay does not run.
        was_early = returned is not None and (update.state == returned[1] or update.time <= returned[0] < data.time)
        return faults.lagging(age, self._fix_for_lag) if was_early or age else None

    def _holds_present_frame(self, trace: Trace, stream: Stream, env: int, candidates: Candidates) -> bool:
        """If so the array is a stack, whose newest end is not known until its frames have moved along it."""
        frames = [on_host(each) for each in stream.frames_of(env)]
        return len(frames) > 1 and any(trace.is_one_of(each, candidates.by_age[0]) for each in frames)

    def _of_older_frame(
        self, trace: Trace, stream: Stream, place: tuple[Any, ...], candidates: Candidates
    ) -> Finding | None:
        stack, older = stream.spec.stack, list(place)
        if stack is None or not stack.confirmed or len(candidates.by_age) < 2:
            return None
        back, own = -stack.width if stack.newest_last else stack.width, place[stack.axis]
        older[stack.axis] = slice(own.start + back, own.stop + back) if stack.axis == CHANNELS else own + back
        fresh, old = (trace.is_one_of(on_host(stream.view[tuple(older)]), reads) for reads in candidates.by_age[:2])
        return faults.previous_episode(in_stack=True) if old and not fresh else None

    def _is_past_by_name(self, key: str) -> bool:
        has_next = any(each.key == f"next_{key}" for each in self._streams.values())
        return has_next or not _PAST_WORDS.isdisjoint(_words(key))

    def _latest(self, found: Finding) -> list[Read]:
        own = (each for each in self._streams.values() if each.key == found.key)
        return [read for each in own for (env, _), read in each.latest.items() if env == (found.index or 0)]

    def is_this_calls(self, found: Finding) -> bool:
        """Whether the image that a finding is about is a read of this call."""
        latest = self._latest(found)
        return bool(latest) and all(read in self.reads.now for read in latest)

    def own_reads(self, found: Finding, age: int = 0) -> list[Read]:
        """Those of one call that its image may show: its own camera's, if it has ever been traced."""
        calls, latest = [self.reads.now, *self.reads.earlier], self._latest(found)
        cameras = {(read.camera_id, read.shape, self._owner_of(read)) for read in latest}
        reads = calls[age] if age < len(calls) else []
        return [
            read for read in reads if not cameras or (read.camera_id, read.shape, self._owner_of(read)) in cameras
        ] or reads

    def describe(self, stream: Stream) -> str:
        traces = self._streams[stream].traces.values() if stream in self._streams else ()
        return (
            ", ".join(dict.fromkeys(str(each.way) if each.is_settled else "not traced" for each in traces))
            or "not traced"
        )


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
