"""The image streams of one env, each with its own checker and its last good frame."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Tuple

import numpy as np

from render_check.envs.results import as_batch
from render_check.findings import Finding, InputError, check_failed
from render_check.frames.arrays import copy_of, is_numpy
from render_check.frames.finder import BARE, leaves, looks_like_image
from render_check.observations.buffers import BufferWatch
from render_check.observations.final_observations import put_in_place
from render_check.observations.options import GuardOptions
from render_check.observations.tracer import Tracer
from render_check.streams.policy import Suspect, of_witness
from render_check.streams.roles import role_of
from render_check.streams.spec import Given
from render_check.streams.stream import Stream

# Keeping the last good frame may copy this many values a step, on average; larger ones are kept less often.
_COPY_BUDGET = 100_000
_MOST_KEPT_OF_A_BATCH = 8
# Keys or sizes that change at every step must not grow the table for ever.
_MOST_STREAMS = 1024

_Signature = Tuple[str, Any, Any]  # key, shape and type


@dataclass
class Watched:
    key: str
    stream: Stream
    # Whether the user named it or its layout, so that a misfit is their error and not ours.
    asked_for: bool
    buffers: BufferWatch = field(default_factory=BufferWatch)
    _last_good: Any = None
    _until_copy: int = 0

    def pictures(self, place: tuple[Any, ...]) -> tuple[Any, Any]:
        """The last good image at this place of the array, or None if that was not kept, and the present one."""
        view, good = self.stream.view, self._last_good
        kept = good is not None and good.shape[1:] == view.shape[1:] and (view.ndim == 3 or place[0] < len(good))
        return good[place] if kept else None, view[place]

    def keep_as_good(self) -> None:
        self._until_copy -= 1
        if self._until_copy <= 0:
            view = self.stream.view
            # A copy, because the next observation may be written into the same buffer.
            self._last_good = copy_of(view[:_MOST_KEPT_OF_A_BATCH] if view.ndim > 3 else view)
            self._until_copy = math.prod(self._last_good.shape) // _COPY_BUDGET


@dataclass
class Checked:
    """The result of checking what one call returned."""

    streams: list[Watched] = field(default_factory=list)
    # From the pixel rules, and from the tracing.
    suspects: list[Suspect] = field(default_factory=list)
    traced: list[Suspect] = field(default_factory=list)
    failures: list[Finding] = field(default_factory=list)
    # Of final observations: a good picture and the first suspect one, which their stream will not hold for long.
    pictures: tuple[Any, Any] | None = None
    # How many of the streams are proved to be their renders, and whether any in colour is not.
    proved: int = 0
    has_gaps: bool = False


class Streams:
    def __init__(self, options: GuardOptions, tracer: Tracer) -> None:
        self._options, self._tracer, self._delay = options, tracer, tracer.facts.delay
        self._keys = [options.keys] if isinstance(options.keys, str) else options.keys
        # A string says why an array of an image's shape is not checked.
        self._table: dict[_Signature, Watched | str] = {}
        self._new_episode = self.has_observed_images = False
        self._holding: list[Stream] = []

    def begin_episode(self, envs: np.ndarray) -> None:
        self._new_episode = True
        self._tracer.begin_episode(envs)
        for each in self._table.values():
            if isinstance(each, Watched):
                each.stream.begin_episode(envs)

    def release(self) -> None:
        """Let go of the arrays that were checked in this call."""
        while self._holding:
            self._holding.pop().release()

    def is_observation(self, value: Any, batch_axes: int, *, named: bool) -> bool:
        """Whether a method's result has an observation's images. `named` if the method's name says that it is one."""
        for key, array in leaves(as_batch(value) if batch_axes else value):
            is_known = isinstance(self._table.get((key or BARE, array.shape, array.dtype)), Watched)
            if (is_known and key) or (named and looks_like_image(key, array, batch_axes)):
                return True
        return False

    def check_finals(self, observation: Any, finals: dict[int | None, Any], batch_axes: int) -> Checked:
        """Each as the next frame of its env's own stream, so that it is held against what that has shown."""
        before, unlike = put_in_place(as_batch(observation) if batch_axes else observation, finals)
        count = len(next(iter(before.values()))) if before and None not in finals else 0
        ended = np.bincount(list(finals), minlength=count) > 0 if count else None  # type: ignore[arg-type]
        parts: list[tuple[int | None, Checked]] = [
            (None, self.check(before, "", batch_axes, lambda: None, ended, trace=False))
        ]
        parts += [(index, self.check(final, "final", 0, lambda: None, trace=False)) for index, final in unlike.items()]
        result = Checked()
        for index, checked in parts:
            result.failures += checked.failures
            for each in checked.suspects:
                found = each.finding if index is None else replace(each.finding, index=index)
                if None in finals or found.index is None or found.index in finals:
                    stream = next(stream for stream in checked.streams if stream.key == found.key)
                    result.pictures = result.pictures or stream.pictures(each.place)
                    found = replace(found, message=f"in the final observation, {found.message}")
                    result.suspects.append(replace(each, finding=found).knowing(may_be_meant=each.blank_run))
        return result

    def check(
        self,
        value: Any,
        source: str,
        batch_axes: int,
        state: Callable[[], Any],
        only: Any = None,
        *,
        trace: bool = True,
    ) -> Checked:
        """`source` is "" for an observation, and otherwise names the method that returned `value`."""
        checked = Checked()
        for key, array in leaves(value, source):
            watched, signature, check = None, (key or BARE, array.shape, array.dtype), "the pixel rules for"
            try:
                watched = self._table.get(signature)
                if watched is None:
                    watched = self._open(signature, key, array, batch_axes, observed=not source)
                if isinstance(watched, str):
                    continue
                self._holding.append(stream := watched.stream)
                stream.see(array, is_whole=only is None)
                is_traced, check = trace and stream.spec.role == "camera", "the tracing of"
                known = self._tracer.passes(stream, observed=not source) if is_traced and only is None else None
                found: list[Finding] = []
                if known:
                    stream.pass_over()
                else:
                    check = "the pixel rules for"
                    suspects = stream.judge(state, only)
                    checked.suspects += [
                        replace(each, finding=replace(each.finding, key=watched.key)) for each in suspects
                    ]
                checked.streams.append(watched)
                if is_traced:
                    check = "the tracing of"
                    if known is None:
                        known, found = self._tracer.examine(
                            watched.key, stream, only, observed=not source, insists=bool(suspects)
                        )
                    if is_numpy(array):
                        found += watched.buffers.check(
                            array, value, stream, None if source else 0 in self._tracer.opening
                        )
                    for each in found + known.standing if known else found:
                        checked.traced.append(of_witness(replace(each, key=watched.key)))
                    if known and known.is_proved:
                        checked.proved += 1
                    else:
                        checked.has_gaps |= stream.spec.parts[0].kind == "colour"
            except Exception as error:
                if isinstance(error, InputError) and isinstance(watched, Watched) and watched.asked_for:
                    raise
                checked.failures.append(check_failed(f"{check} {key or BARE!r}", error))
        self._new_episode = False
        return checked

    def describe(self) -> dict[str, dict[str, Any]]:
        described: dict[str, dict[str, Any]] = {}
        for (key, shape, dtype), stream in self._table.items():
            facts = {"shape": tuple(shape), "dtype": str(dtype), "checked": False, "frames": 0}
            if isinstance(stream, Watched) and stream.stream.frames:
                facts.update(checked=True, frames=stream.stream.frames, **stream.stream.spec.plain())
                facts.update(self._tracer.describe(stream.stream))
            elif stream:
                facts["reason"] = stream if isinstance(stream, str) else "the check failed"
            else:
                continue
            described[f"{key} {facts['shape']} {dtype}" if key in described else key] = facts
        return described

    def _open(self, signature: _Signature, key: str, array: Any, batch_axes: int, *, observed: bool) -> Watched | str:
        if len(self._table) >= _MOST_STREAMS:
            self._table.clear()
        stream = self._table[signature] = self._choose(key, array, batch_axes, observed=observed)
        if isinstance(stream, Watched) and self._new_episode:
            stream.stream.begin_episode()
        return stream

    def _choose(self, key: str, array: Any, batch_axes: int, *, observed: bool) -> Watched | str:
        options, name = self._options, key or BARE
        named = observed and (name in (self._keys or ()) or options.describes(name))
        if not named and not looks_like_image(key, array, batch_axes):
            return ""
        if observed and self._keys and name not in self._keys:
            return "it is not in keys="
        layout = options.layout_of(name) if observed else None
        self.has_observed_images |= observed
        is_render = not observed and key.startswith("render")
        role = "camera" if named or is_render else role_of(key, array, batch_axes)
        if role is None:
            return "its key says that it is not rendered; name it in keys= if it is"
        # One kind= for all speaks of an env's observations, whose render() is another picture.
        other_images = (
            name.partition("/")[0] == "render()" and self.has_observed_images and isinstance(options.kind, str)
        )
        kind = options.kind_of(name) if observed or not other_images else None
        given = Given(layout, kind, options.max_blank, batch_axes, key if observed else "", role, self._delay)
        return Watched(name, Stream(given), asked_for=named or bool(layout))


def check_keys(options: GuardOptions, observation: Any) -> dict[str, tuple[int, ...]]:
    """Raise if the user has named an array that is not there. Returns the shapes of those that are."""
    present = {key or BARE: tuple(array.shape) for key, array in leaves(observation)}
    if missing := [key for key in options.named_keys() if key not in present]:
        raise InputError(f"the observation has no {', '.join(missing)}; its arrays are {present}")
    return present
