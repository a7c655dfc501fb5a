"""All the pictures of one stream, in all its envs, and what has been proved of them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Iterator

from render_check.findings import Finding
from render_check.frames.pixels import Array
from render_check.observations import conventions, faults
from render_check.observations.facts import EnvFacts
from render_check.observations.following import Follower, Occasion
from render_check.observations.matching import is_earlier
from render_check.observations.reads import Read
from render_check.observations.trace import Trace
from render_check.streams.spec import StreamSpec
from render_check.streams.stacks import CHANNELS
from render_check.time_share import TimeShare

# The share of the time for examining whole images, and how many are examined whatever they cost: where there is a
# quick test, and where there is none.
_BESIDE_QUICK_TEST, _ALONE = (0.002, 32), (0.05, 200)
# A quick test that fails more than this share of sound images, this many times over, no longer makes that urgent.
_NEEDLESS_SHARE, _MOST_NEEDLESS = 0.1, 64


class TracedStream:
    def __init__(self, key: str, spec: StreamSpec, envs: list[int], *, is_batch: bool) -> None:
        """The views that it is given hold only `envs`, of which the first is env 0."""
        self.key, self.spec, self._is_batch = key, spec, is_batch
        places = [spec.newest_places(env, is_batch=is_batch) for env in range(len(envs))]
        self.traces = [Trace() for _ in places[0]]
        fellows: list[list[Follower]] = [[] for _ in self.traces]
        # By env, the place and the follower of each picture that is no older frame of a stack.
        self.pictures = {
            env: [(place, Follower(trace, kin)) for place, trace, kin in zip(own, self.traces, fellows)]
            for env, own in zip(envs, places)
        }
        self._checking, self._examining = TimeShare(*_BESIDE_QUICK_TEST), TimeShare(*_ALONE)
        self._is_quick = self.was_proved = self.is_lost = False
        self._frames = 0
        # Whether the latest quick test failed, and how often more than its share it has failed a sound image.
        self._has_failed, self._needless = False, 0.0
        # What is told at every frame, and the codes of what has been told once.
        self.standing: list[Finding] = []
        self._told: set[str] = set()

    def after(self, earlier: TracedStream | None) -> TracedStream:
        """Go on from what was known before the stream was described anew, where a picture is still the same."""
        known = {str(place): each for own in earlier.pictures.values() for place, each in own} if earlier else {}
        if (
            earlier
            and earlier.spec.shape == self.spec.shape
            and all(str(place) in known for place, _ in self.pictures[0])
        ):
            for own in self.pictures.values():
                own[:] = [(place, known.get(str(place), each)) for place, each in own]
            self.traces = [each.trace for _, each in self.pictures[0]]
        return self

    @property
    def is_proved(self) -> bool:
        return all(follower.is_proved for own in self.pictures.values() for _, follower in own)

    def passes(self, view: Array, read_of: Callable[[int, Any], Read | None], *, is_observation: bool) -> bool:
        """The quick test. `read_of` gives this call's read for an env and a camera."""
        if not self._is_quick or self._checking.is_due():
            return False
        self._frames += 1
        self._has_failed = True
        for env, own in self.pictures.items():
            for place, follower in own:
                read = read_of(env, follower.trace.camera)
                if read is None or not follower.passes(read, view[place], self._frames, is_observation=is_observation):
                    return False
        self._has_failed, self._needless = False, max(self._needless - _NEEDLESS_SHARE, 0)
        for trace in self.traces:
            trace.habits.pass_frame()
        return True

    def examine(self, view: Array, occasions: list[Occasion], facts: EnvFacts, *, insists: bool) -> list[Finding]:
        pictures = [(view[place], each) for occasion in occasions for place, each in self.pictures[occasion.env]]
        opens = any(each.opens_episode for each in occasions)
        is_urgent = (
            insists
            or opens
            or (self._is_quick and self._needless < _MOST_NEEDLESS)
            or any(each.is_doubted or each.repeats(image) for image, each in pictures)
        )
        for own in self.pictures.values():
            for _, follower in own:
                follower.is_proved = follower.is_explained = False
        if not is_urgent and not self._examining.is_due():
            for _, follower in pictures:
                follower.put_off()
            return []
        with self._checking.spent(), self._examining.spent():
            found = [
                replace(each, index=occasion.env) if self._is_batch else each
                for occasion in occasions
                for each in self._of_env(view, occasion)
            ]
        for trace in self.traces:
            trace.habits.end_frame(opened_episode=opens)
        self.is_lost = any(each.code == "not-the-render" for each in found) or (self.is_lost and not self.is_proved)
        self.was_proved = (self.was_proved or self.is_proved) and not any(each.is_guess for each in self.traces)
        is_sure = all(each.has_quick_test and (each.is_exact or each.fitted >= _ALONE[1]) for each in self.traces)
        self._needless = min(self._needless + (self._has_failed and self.is_proved), _MOST_NEEDLESS + 1)
        self._has_failed = False
        self._is_quick = is_sure and self.is_proved
        return found + list(self._of_cameras(facts, is_observation=any(each.is_observation for each in occasions)))

    def _of_env(self, view: Array, occasion: Occasion) -> list[Finding]:
        pictures = self.pictures[occasion.env]
        found = {follower: follower.examine(view[place], occasion) for place, follower in reversed(pictures)}
        # Of one camera's pictures, all but the newest are the older frames of a stack.
        known = [each for each in found if each.is_explained and each.read]
        older = [
            each.trace
            for each in known
            if any(other.age < each.age and other.trace.camera == each.trace.camera for other in known)
        ]
        if older:
            self.traces = [each for each in self.traces if each not in older]
            self.pictures = {
                env: [each for each in own if each[1].trace not in older] for env, own in self.pictures.items()
            }
        told = [each for follower, own in found.items() if follower.trace not in older for each in own]
        if occasion.opens_episode and occasion.is_observation and pictures[0][1].is_proved:
            told += filter(None, [self._of_older_frame(view, *pictures[0], occasion)])
        return told

    def _of_older_frame(self, view: Array, place: Any, follower: Follower, occasion: Occasion) -> Finding | None:
        stack, older, by_age = self.spec.stack, list(place), occasion.candidates.by_age
        if stack is None or not stack.confirmed or len(by_age) < 2 or occasion.may_be_late:
            return None
        back, own = -stack.width if stack.newest_last else stack.width, place[stack.axis]
        older[stack.axis] = slice(own.start + back, own.stop + back) if stack.axis == CHANNELS else own + back
        image = view[tuple(older)]
        is_old = (
            not (image == view[place]).all() and image.any() and is_earlier(follower.trace, image, occasion.candidates)
        )
        return faults.previous_episode(in_stack=True) if is_old else None

    def _of_cameras(self, facts: EnvFacts, *, is_observation: bool) -> Iterator[Finding]:
        self.standing = []
        for _, follower in self.pictures[0]:
            trace, read = follower.trace, follower.read
            if not read or not trace.is_settled or trace.is_guess:
                continue
            self.standing += conventions.of_way(trace, self.key, read.viewpoint, is_upside_down=facts.is_upside_down)
            once = list(follower.of_camera(self.key)) if is_observation else []
            if facts.has_camera_settings and read.viewpoint.name:
                once.append(faults.camera_settings_ignored(read.viewpoint.name))
            yield from (each for each in once if each.code not in self._told)
            self._told.update(each.code for each in once)

    def describe(self) -> dict[str, str]:
        ways, cameras = [], []
        for _, follower in self.pictures[0]:
            trace = follower.trace
            varying = [faults.VARYING[kind] for kind in trace.habits.kinds]
            is_known = trace.is_settled and not trace.is_guess
            ways.append(", ".join([str(trace.way), *varying]) if is_known else "not traced")
            cameras.append(follower.read.viewpoint.name if follower.read else "")
        if self._is_batch and len(self.pictures) < self.spec.leading[0]:
            ways = [f"{way}, in {len(self.pictures)} of its {self.spec.leading[0]} envs" for way in ways]
        status = "lost" if self.is_lost else "proved" if self.was_proved else "pixels only"
        return {
            "status": status,
            "camera": " and ".join(dict.fromkeys(cameras)),
            "traced": "; ".join(dict.fromkeys(ways)),
        }
