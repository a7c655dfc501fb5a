"""Tracing the images of an env's observations, or those of each env of a batch, to the frames that were read back."""

from __future__ import annotations

import weakref
from typing import Any, Callable

import numpy as np

from render_check.envs import inside
from render_check.findings import Finding
from render_check.frames.arrays import is_bytes, on_host
from render_check.frames.kinds import kind_from_name
from render_check.frames.pixels import Array
from render_check.observations import conventions
from render_check.observations.candidates import Candidates
from render_check.observations.facts import EnvFacts
from render_check.observations.following import Follower, Occasion
from render_check.observations.reads import Read, Reads
from render_check.observations.traced_stream import TracedStream
from render_check.streams.stream import Stream

# Depth is kept for this many calls, and from then on only if an image is traced to it.
_CALLS_WITH_DEPTH = 12


class Tracer:
    def __init__(self, env: Callable[[], Any], reads: Reads, facts: EnvFacts, workers: int) -> None:
        self.reads, self._env, self.facts = reads, env, facts
        # The number of envs of a batch, or 0.
        self.members = workers or len(inside.members(env()))
        # Those that are traced, where that is not all of them.
        self.sample: list[int] | None = None
        self._owners: weakref.WeakKeyDictionary[Any, int | None] = weakref.WeakKeyDictionary()
        # By stream, since one key may stand for colour and depth in turn.
        self._streams: weakref.WeakKeyDictionary[Stream, TracedStream] = weakref.WeakKeyDictionary()
        self.opening: set[int] = set()
        # Whether its simulator gives only colour to trace to.
        self.lacks_depth = False
        self._latest: dict[tuple[int, Any], Read] | None = None
        self.calls = 0

    def begin_episode(self, envs: Array) -> None:
        count = max(self.members, 1)
        opening = set(np.flatnonzero(envs.reshape(len(envs), -1).any(1) if envs.ndim else [envs] * count).tolist())
        self.opening |= opening
        for read in (read for call in self.reads.earlier for read in call):
            read.from_last_episode |= (self._owner_of(read) or 0) in opening

    def end_call(self, *, observed: bool) -> None:
        self.reads.end_call()
        self._latest, self.calls = None, self.calls + 1
        if observed:
            self.opening.clear()
        if self.calls == _CALLS_WITH_DEPTH:
            ways = (trace.way for each in self._streams.values() for trace in each.traces)
            self.reads.keeps_depth = any(way and way.shape[2] == 1 for way in ways)

    def _owner_of(self, read: Read) -> int | None:
        """Which env of a batch it was drawn from, if that can be told."""
        if read.env is None and self.members and (data := read.data()) is not None and type(data) is not tuple:
            if data not in self._owners:
                self._owners[data] = inside.index_of_data(self._env(), data)
            read.env = self._owners[data]
        return read.env

    def candidates(self, env: int | None, *, observed: bool = True) -> Candidates:
        calls = [self.reads.now, *self.reads.earlier] if observed else [self.reads.now]
        if env is None:
            return Candidates([call[::-1] for call in calls], [])
        own = [[read for read in reversed(call) if self._owner_of(read) in (env, None)] for call in calls]
        return Candidates(own, [read for read in self.reads.now if read.env not in (env, None)])

    def _read_of(self, env: int, camera: Any) -> Read | None:
        if self._latest is None:
            self._latest = {(self._owner_of(read) or 0, read.camera): read for read in self.reads.now}
        return self._latest.get((env, camera))

    def passes(self, stream: Stream, *, observed: bool) -> TracedStream | None:
        """What is known of it, if the array that `stream` has just seen passes the quick test."""
        known = self._streams.get(stream)
        if known is None or known.spec is not stream.spec or (observed and self.opening) or not stream.is_settled:
            return None
        return known if known.passes(self._view(stream, known), self._read_of, is_observation=observed) else None

    def _view(self, stream: Stream, known: TracedStream) -> Array:
        view = stream.view[self.sample] if self.sample and len(known.pictures) > 1 else stream.view
        return view if type(view) is np.ndarray else on_host(view)

    def examine(
        self, key: str, stream: Stream, only: Array | None, *, observed: bool, insists: bool
    ) -> tuple[TracedStream | None, list[Finding]]:
        """In place of that. It `insists` where the pixel rules suspect a picture."""
        if not self.reads.now and not self.reads.earlier:
            return None, []
        spec, known = stream.spec, self._streams.get(stream)
        is_batch = bool(self.members and spec.leading[:1] == (self.members,) and spec.axes.leading[0] == "N")
        if known is None or _layout_of(known.spec) != _layout_of(spec):
            envs = self.sample or list(range(self.members)) if is_batch else [0]
            known = TracedStream(key, spec, envs, is_batch=is_batch).after(known)
            self._streams[stream] = known
            self.reads.keeps_depth |= (
                any(part.kind == "depth" for part in spec.parts) and self.calls > _CALLS_WITH_DEPTH
            )
        # Either might otherwise be fitted to a colour picture, as a grey copy of it.
        kind = kind_from_name(key)
        is_ids = kind == "segmentation" or (spec.parts[0].kind == "segmentation" and not is_bytes(stream.view))
        if is_ids or (kind == "depth" and self.lacks_depth):
            return None, []
        known.spec, has_next = spec, any(each.key == f"next_{key}" for each in self._streams.values())
        # Until a stack of three grey frames is seen to move along, it is one picture, and most like its middle frame.
        colours = (each.way.fit.colours for each in known.traces if each.way)
        is_mixed = stream.may_yet_be_a_stack and any(each.is_grey and each.matrix.shape[1] == 3 for each in colours)
        delay = max(self.facts.delay, 2 * is_mixed)
        lateness = delay, has_next or conventions.says_it_is_past(key), self.facts.fix_for_lag
        occasions = [
            Occasion(
                env,
                self.candidates(env if is_batch else None, observed=observed),
                observed,
                env in self.opening,
                *lateness,
            )
            for env in known.pictures
            if only is None or only.flat[env]
        ]
        occasions = [each for each in occasions if any(each.candidates.by_age[:2])]
        return known, known.examine(self._view(stream, known), occasions, self.facts, insists=insists)

    def followers(self, found: Finding) -> list[Follower]:
        """Of the pictures that a finding may be about."""
        streams = (each for each in self._streams.values() if each.key == found.key)
        own = (each.pictures.get(found.index or 0 if len(each.pictures) > 1 else 0, []) for each in streams)
        return [follower for pictures in own for _, follower in pictures]

    def own_reads(self, found: Finding, age: int = 0) -> list[Read]:
        """Those of one call that its image may show: its own camera's, or else those that no other image is."""
        by_age = self.candidates(found.index if self.members else None).by_age
        reads = by_age[age] if age < len(by_age) else []
        if cameras := {each.trace.camera for each in self.followers(found) if each.trace.fitted}:
            return [read for read in reads if read.camera in cameras] or reads
        taken = {trace.camera for each in self._streams.values() for trace in each.traces if trace.fitted}
        return [read for read in reads if read.camera not in taken]

    def describe(self, stream: Stream) -> dict[str, str]:
        known = self._streams.get(stream)
        described = known.describe() if known else {"status": "pixels only", "camera": "", "traced": "not traced"}
        if described["status"] == "pixels only":
            described["reason"] = (
                "it is a goal, or may be no picture, so it need not be this step's render"
                if stream.spec.role != "camera"
                else "it is no crop, resize or recolouring of any frame that was rendered for it"
                if known
                else "no render of it was seen, as it is drawn by another renderer, thread or process"
            )
        return described


def _layout_of(spec: Any) -> Any:
    return spec.shape, spec.axes, spec.stack and spec.stack.newest, [part.channels for part in spec.parts]
