"""The guard itself: weighing the three kinds of evidence after each call, and acting on the result."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from render_check.findings import Finding, RenderFault, RenderWarning
from render_check.frames.checker import FrameChecker
from render_check.hook import simulators
from render_check.hook.finder import proprioception
from render_check.hook.options import GuardOptions
from render_check.hook.streams import Stream, Streams
from render_check.hook.witness import Witness

Result = TypeVar("Result")
# After a canary has cleared a suspicion, the same suspicion does not wake it for this many calls.
_SECOND_OPINION_WAIT = 50


class Guard:
    """Each wrapper keeps one as `render_guard`. `counters` and `flagged` are for users; the rest is for adapters."""

    def __init__(self, options: GuardOptions, env: Any, *, batch_axes: int = 0, renders: bool = False) -> None:
        self._arguments = options, env, batch_axes, renders
        self._options, self._env, self._batch_axes = options, env, batch_axes
        self._witness = Witness(options.canary_every, repair=options.on_fault == "repair")
        self._streams = Streams(options, renders=renders)
        self._told: set[tuple[str, str, str]] = set()
        self._calls = self._next_opinion = self._frames = self._faults = self._suspicions = 0
        self._last_verified: int | None = None
        self.steps = 0
        # The confirmed faults of the latest call.
        self.flagged: list[Finding] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh: it has another context, perhaps in another process."""
        return _rebuild, self._arguments

    @property
    def counters(self) -> dict[str, int]:
        """For a logger. `last_verified_step` is -1 until a frame has passed."""
        return {
            "steps": self.steps,
            "frames": self._frames,
            "faults": self._faults,
            "suspicions": self._suspicions,
            "canaries": self._witness.canaries,
            "repairs": self._witness.repairs,
            "last_verified_step": -1 if self._last_verified is None else self._last_verified,
        }

    @property
    def flags(self) -> bool:
        return self._options.on_fault == "flag"

    def begin(self) -> None:
        self._witness.begin()

    def watch(self, call: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
        """Call into the env, and take note of the rendering that it does. `inspect` must follow."""
        self._witness.begin()
        try:
            return call(*args, **kwargs)
        except RenderFault as refusal:
            if refusal.step is not None:
                raise  # from a guard further in
            self._faults += 1
            raise self._fault(list(refusal.findings), [], save=True) from refusal
        finally:
            self._witness.end()

    def inspect(
        self,
        value: Any,
        source: str = "",
        *,
        new_episode: bool = False,
        batch_axes: int | None = None,
        endings: tuple[Any, ...] = (),
    ) -> None:
        """Judge what the watched call returned: an observation, or the result of the method named by `source`.

        `endings` are the step's flags that say an episode has ended, for the env or for each of a batch.
        """
        witness, axes = self._witness, self._batch_axes if batch_axes is None else batch_axes
        witness.end()
        self._calls += 1

        def state() -> Any:
            positions = simulators.positions(self._env)
            return proprioception(value, axes) if positions is None else positions

        streams, seen = self._streams.check(value, source, axes, state, new_episode)
        self._frames += len(streams)
        self.flagged = []
        if seen or witness.findings:
            # Some envs give zeros for an episode's last observation. A real fault outlasts it.
            seen = [replace(found, severity="warning") if _ended(endings, found.index) else found for found in seen]
            self._act(self._weigh(seen), streams)
        else:
            for stream in streams:
                stream.keep_as_good()
            self._last_verified = self.steps if streams else self._last_verified
        witness.clear()

    def _weigh(self, seen: list[Finding]) -> list[Finding]:
        witness = self._witness
        confirmed = any(found.severity == "error" for found in witness.findings)
        is_new = any(("warning", found.key, found.code) not in self._told for found in seen)
        if seen and not confirmed and (is_new or self._calls >= self._next_opinion):
            self._next_opinion = self._calls + _SECOND_OPINION_WAIT
            witness.second_opinion()
            confirmed = any(found.severity == "error" for found in witness.findings)
        if not confirmed and self._options.max_blank is None and any(found.severity == "error" for found in seen):
            # A sound context that drew this very thing means that the scene looks so, as from inside a wall.
            drawn = {found.code for read in witness.reads for found in _alone(*read)}
            seen = [replace(found, severity="warning") if found.code in drawn else found for found in seen]
        index = simulators.index_of(self._env, witness.culprits)
        causes = [replace(found, index=index) for found in dict.fromkeys(witness.findings)]
        return causes + ([replace(found, severity="error") for found in seen] if confirmed else seen)

    def _act(self, findings: list[Finding], streams: list[Stream]) -> None:
        errors = self.flagged = [found for found in findings if found.severity == "error"]
        if not errors:
            self._suspicions += 1
            for found in filter(self._first_time, findings):
                where = _place(self.steps, found.index, found.key)
                warnings.warn(
                    f"render_check suspects the frame {where}: {found.explain()}", RenderWarning, stacklevel=4
                )
            return
        self._faults += 1
        first = any([self._first_time(found) for found in errors])  # noqa: C419 - each must be noted
        action = self._options.on_fault
        fault = self._fault(errors, streams, save=first)
        if callable(action):
            action(fault)
        elif action == "warn" and first:
            warnings.warn(str(fault), RenderWarning, stacklevel=4)
        elif action in ("raise", "repair"):
            raise fault

    def _first_time(self, found: Finding) -> bool:
        kind = found.severity, found.key, found.code
        first = kind not in self._told
        self._told.add(kind)
        return first

    def _fault(self, errors: list[Finding], streams: list[Stream], *, save: bool) -> RenderFault:
        key = next((found.key for found in errors if found.key), streams[0].key if streams else "")
        index = next((found.index for found in errors if found.index is not None), None)
        verified = "none" if self._last_verified is None else self._last_verified
        lines = [f"bad frame {_place(self.steps, index, key)}; last verified step: {verified}", errors[0].explain()]
        lines += [f"also [{found.code}] {found.message}" for found in errors[1:4]]
        evidence = (
            self._save(errors, next((each for each in streams if each.key == key), None), index) if save else None
        )
        fault = RenderFault("\n".join(lines + [f"evidence: {evidence}"] * bool(evidence)), errors)
        vars(fault).update(
            step=self.steps, env_index=index, key=key, last_verified_step=self._last_verified, evidence=evidence
        )
        return fault

    def _save(self, errors: list[Finding], stream: Stream | None, index: int | None) -> Path | None:
        if self._options.evidence_dir is None:
            return None
        from render_check.hook.evidence import save_fault

        good, bad = self._witness.evidence or (None, None)
        if bad is None and stream:
            good, bad = stream.image(stream.last_good, index), stream.image(stream.checker.images, index)
        return save_fault(
            Path(self._options.evidence_dir), self._options.max_evidence_mb, self.steps, errors, bad, good
        )


def _rebuild(options: GuardOptions, env: Any, batch_axes: int, renders: bool) -> Guard:
    return Guard(options, env, batch_axes=batch_axes, renders=renders)


def _ended(endings: tuple[Any, ...], index: int | None) -> bool:
    return any(bool(flag[index or 0] if getattr(flag, "ndim", 0) else flag) for flag in endings)


def _alone(rgb: Any, width: int, height: int) -> list[Finding]:
    """What the pixel rules make of a read-back with no baseline."""
    pixels = np.ravel(rgb)[: 3 * width * height]
    return FrameChecker(layout="HWC").check(pixels.reshape(height, width, 3)) if min(width, height) > 1 else []


def _place(step: int, index: int | None, key: str) -> str:
    return f"at step {step}" + (f", env {index}" if index is not None else "") + (f", key {key!r}" if key else "")
