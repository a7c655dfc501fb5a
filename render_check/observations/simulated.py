"""The watch on another simulator's cameras: each picture is a read for the tracing, and some are drawn afresh."""

from __future__ import annotations

import functools
import zlib
from collections import Counter
from dataclasses import replace
from typing import Any, Callable, Hashable, Iterator

import numpy as np

from render_check.contexts.monitor import the_monitor
from render_check.envs import inside
from render_check.findings import Finding, finding
from render_check.frames.arrays import on_host
from render_check.frames.finder import BARE, leaves
from render_check.frames.pixels import Array
from render_check.grouping import spread
from render_check.observations.buffers import TensorWatch
from render_check.observations.observer import RenderObserver
from render_check.observations.reads import Moment, Read, Reads
from render_check.sim.renders import Pictures
from render_check.sim.viewpoints import Viewpoint
from render_check.simulators import polled_files
from render_check.simulators.contract import Shot
from render_check.time_share import TimeShare

# Drawing afresh costs as much as the program's own render. Resets have a share of their own, as most faults lie there.
_SHARE, _FREE = 0.01, 32
# So many worlds are held against fresh pictures at a time, and are traced in a larger batch than the second.
_WORLDS, _MOST_TRACED = 4, 16
# A camera that has been up to date this often is not late on purpose; and images that are its pictures as they are.
_FRESH, _UNCHANGED = 3, 10


class Simulated:
    def __init__(self, env: Callable[[], Any], observer: RenderObserver, reads: Reads) -> None:
        self._env, self._observer, self._reads = env, observer, reads
        self._steps, self._resets = TimeShare(_SHARE, _FREE), TimeShare(_SHARE, _FREE)
        self._fresh: Counter[Hashable] = Counter()
        self._moments: dict[Hashable, Moment] = {}
        self._tensors: dict[str, TensorWatch] = {}
        # By key: a first image that was not its camera's picture, and how many later ones were.
        self._first: dict[str, tuple[Pictures, int]] | None = None
        self._calls, self._can_poll = 0, True
        # Whether all the pictures of this call were held against the state.
        self.is_confirmed = False

    def check(self, observation: Any, count: int, opening: set[int]) -> None:
        """`count` is the number of envs of a batch, or 0."""
        self.is_confirmed = False
        shots = [*self._observer.shots, *self._polled()]
        if not shots:
            return
        env, self._calls, journal = self._env(), self._calls + 1, the_monitor().state.journal
        journal.count_frame()
        journal.count("without_gl")
        members = [list(inside.layers(each)) for each in inside.members(env)]
        layers = [*inside.layers(env), *(each for own in members for each in own)]
        places = [range(count) if len(each.pictures) == count else [each.env_among(members)] for each in shots]
        for found in filter(None, (each.fault(layers) for each in shots)):
            self._observer.add(found)
        share = self._resets if opening else self._steps
        if share.is_due() and not self._observer.suspects:
            with share.spent():
                confirmed = [self._confirm(each, own, opening) for each, own in _last_of_each(shots, places)]
            self.is_confirmed = all(confirmed)
            self._observer.state_checks += any(confirmed)
            journal.count("state", any(confirmed))
        # Between those checks too, a picture that its camera has really given is not the pixel rules' to doubt.
        self._observer.was_state_checked = self._observer.is_simulated = True
        self._add_reads(shots, places, count)
        self._of_images(observation, shots)

    def _polled(self) -> Iterator[Shot]:
        try:
            for file in polled_files() if self._can_poll else ():
                for layer in inside.layers(self._env()):
                    yield from file.shots(layer) if hasattr(layer, "__dict__") else ()
        except (AttributeError, ImportError, NotImplementedError) as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self._can_poll = False
        message = f"this simulator's version or renderer is not known, so only the pixels are checked: {error}"
        self._observer.add(
            finding("not-watched", message, severity="warning", fix="Name the code in ignore= to go on.")
        )

    def _confirm(self, shot: Shot, envs: Any, opening: set[int]) -> bool:
        count = len(shot.pictures)
        turn = (self._calls * _WORLDS + each for each in range(_WORLDS))
        worlds = list(dict.fromkeys(each % count for each in (*sorted(opening)[:_WORLDS], *turn)))
        try:
            # Of all the cameras of one scene, the same worlds.
            fresh = shot.draw_again(worlds) if self._can_poll else None
        except (AttributeError, TypeError) as error:
            self._give_up(error)
            return False
        if fresh is None:
            return False
        for world, expected, drawn in zip(worlds, fresh, on_host(shot.pictures[worlds])):
            if (pictures := Pictures(expected, drawn)).visibly_differ:
                self._observer.saw(expected, np.array(drawn))
                self._observer.add(self._stale(shot, pictures, envs[world], (envs[world] or 0) in opening))
                return True
        self._fresh[shot.identity] += not opening
        return True

    def _stale(self, shot: Shot, pictures: Pictures, env: int | None, opens_episode: bool) -> Finding:
        cause, fix, code = shot.why_stale()
        is_sure = code or opens_episode or self._fresh[shot.identity] >= _FRESH
        code = code or ("previous-episode" if opens_episode else "lagging")
        message = f"{shot.name!r} does not show the present state: {pictures.differing_pixels:,} pixels differ"
        found = finding(code, message, severity="error" if is_sure else "warning", cause=cause, fix=fix)
        return replace(found, index=env)

    def _add_reads(self, shots: list[Shot], places: list[Any], count: int) -> None:
        names, orders = tuple(dict.fromkeys(each.name for each in shots)), Counter[Any]()
        for shot, envs in zip(shots, places):
            label = shot.name + f", up to {shot.period:g} s old" * bool(shot.period)
            rows = [row for row, env in enumerate(envs) if not count or env in (sample_of(count) or range(count))]
            pictures = on_host(shot.pictures if len(rows) == len(shot.pictures) else shot.pictures[rows])
            for env, picture in zip((envs[row] for row in rows), pictures):
                camera = shot.name, orders[shot.name, env]
                orders[shot.name, env] += 1
                read = Read(content := picture[::-1].tobytes(), picture.shape, camera)
                read.env, read.viewpoint = env if count else None, Viewpoint(label, names)
                read.moment = self._moments[env, camera] = self._calls, np.float64(zlib.crc32(content)).tobytes()
                read.data = functools.partial(self._moments.get, (env, camera))
                self._reads.now.append(read)

    def _of_images(self, observation: Any, shots: list[Shot]) -> None:
        is_first, self._first = self._first is None, self._first or {}
        for key, array in leaves(observation):
            is_tensor = hasattr(array, "data_ptr") and array.ndim > 2
            if is_tensor and (found := self._tensors.setdefault(key, TensorWatch()).check(array)):
                self._observer.add(replace(found, key=key or BARE))
            if (is_first or key in self._first) and (unlike := _unlike_shots(array, shots)) is not False:
                self._of_first(key, unlike, is_first)

    def _of_first(self, key: str, unlike: Pictures | None, is_first: bool) -> None:
        """The tracing has learned no way yet at the very first image, so that is judged with hindsight."""
        assert self._first is not None
        if is_first or unlike:
            self._first.pop(key, None)
            self._first.update({key: (unlike, 0)} if is_first and unlike else {})
            return
        pictures, unchanged = self._first[key]
        self._first[key] = pictures, unchanged + 1
        if unchanged + 1 == _UNCHANGED:
            del self._first[key]
            self._observer.saw(*pictures)
            message = f"the first image of {key or BARE!r} was not what its camera had drawn, and all later ones were"
            fix = "Compute the observation anew after you set a state. In mjlab, pass update_history=True to compute()."
            self._observer.add(finding("previous-episode", message, cause="it came from a cache", fix=fix))


@functools.lru_cache(maxsize=None)
def sample_of(count: int) -> list[int] | None:
    """The envs whose images are traced, or None for all. A batch's pictures go one way, so a few show that way."""
    return spread(count, _WORLDS) if count > _MOST_TRACED else None


def _last_of_each(shots: list[Shot], places: list[Any]) -> list[tuple[Shot, Any]]:
    """A camera may also have drawn earlier in the call, as under a frame skip."""
    return list({shot.identity: (shot, envs) for shot, envs in zip(shots, places)}.values())


def _unlike_shots(array: Any, shots: list[Shot]) -> Any:
    """False if no camera has its form, None if it is one's picture, and otherwise it beside the nearest."""
    alike = [each.pictures for each in shots if tuple(array.shape) in (each.pictures.shape, each.pictures.shape[1:])]
    if not alike or "uint8" not in str(array.dtype):
        return False
    image: Array = np.array(on_host(array.reshape(alike[0].shape)[0]))
    nearest = min(
        (Pictures(np.array(on_host(each[0])), image) for each in alike), key=lambda each: each.differing_pixels
    )
    return nearest if nearest.visibly_differ else None
