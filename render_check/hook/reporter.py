"""What the guard does with a verdict: warning once, raising, saving the evidence, and telling `render-check run`."""

from __future__ import annotations

import logging
import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable

from render_check.contexts import sites
from render_check.contexts.fault_log import log_fault
from render_check.contexts.monitor import the_monitor
from render_check.contexts.references import is_our_frame
from render_check.findings import Finding, RenderFault, RenderWarning
from render_check.observations.observer import RenderObserver
from render_check.observations.options import GuardOptions
from render_check.observations.streams import Watched
from render_check.streams.policy import Suspect, of_witness


class Reporter:
    def __init__(self, options: GuardOptions, observer: RenderObserver, *, is_asked_for: bool) -> None:
        self._options, self._observer, self._is_asked_for = options, observer, is_asked_for
        self.journal = the_monitor().state.journal
        self.instead_of_raising: Callable[[RenderFault], object] | None = None
        if self.journal.folder:
            self.journal.count("guards", is_asked_for)
        self._started = time.monotonic()
        self._reported: set[tuple[str, str, str]] = set()
        self.steps = self.faults = self.suspicions = self.failed_checks = 0
        self.last_verified: int | None = None
        self.flagged: list[Finding] = []
        # The envs of a batch that the present call is about, if it names some.
        self.envs_called: list[int] = []

    def refused(self, refusal: RenderFault) -> RenderFault:
        """The guard's own form of a fault that protection raised inside the env."""
        self.faults += 1
        refused = [of_witness(self._stamped(found)) for found in refusal.findings]
        return self._fault(refused, [], save=True)

    def tell_run(self, frames: int, traced: int, found: list[Finding], failures: list[Finding]) -> None:
        """Under `render-check run`, which has the monitor's findings already. Those have no key."""
        self.journal.count("pixels", frames)
        self.journal.count("tracing", traced)
        for each in [*(each for each in found if each.key or each.code in ("canary", "unstable")), *failures]:
            place = sites.to_site("returned here", sites.capture())
            self.journal.add(replace(each, sites=each.sites or ((place,) if place else ())))

    def verify(self) -> None:
        self.last_verified = self.steps
        if self.journal.folder:
            self.journal.count("verified")

    def tell_streams(self, streams: dict[str, dict[str, Any]]) -> None:
        lines = [_line_about(key, facts) for key, facts in streams.items()]
        self.journal.keep_streams(lines)
        logger = logging.getLogger("render_check")
        logger.setLevel(logger.level or logging.INFO)
        for line in lines if self._is_asked_for else ():
            if logger.hasHandlers():
                logger.info("%s", line)
            elif logger.isEnabledFor(logging.INFO):
                log_fault(line)

    def report_failures(self, failures: list[Finding]) -> None:
        self.failed_checks += len(failures)
        for found in failures:
            if self._first_time(replace(found, key=found.message)) and self._is_asked_for:
                warnings.warn(f"render_check: {found.explain()}", RenderWarning, stacklevel=callers_level())

    def act(self, suspects: list[Suspect], streams: list[Watched]) -> None:
        if not self._is_asked_for:
            return
        suspects = [replace(each, finding=self._stamped(each.finding)) for each in suspects]
        errors = [each for each in suspects if each.finding.severity == "error"]
        self.flagged = [each.finding for each in errors]
        if not errors:
            self.suspicions += 1
            for found in filter(self._first_time, (each.finding for each in suspects)):
                where = _place(self.steps, self._env_at(found.index), found.key)
                warnings.warn(
                    f"render_check suspects the frame {where}: {found.explain()}",
                    RenderWarning,
                    stacklevel=callers_level(),
                )
            return
        self.faults += 1
        first = any([self._first_time(found) for found in self.flagged])  # noqa: C419 - each must be noted
        action = self._options.on_fault
        fault = self._fault(errors, streams, save=first)
        if first:
            log_fault(fault)
        if callable(action):
            action(fault)
        elif action == "warn" and first:
            warnings.warn(str(fault), RenderWarning, stacklevel=callers_level())
        elif action in ("raise", "repair"):
            if not self.instead_of_raising:
                raise fault
            self.instead_of_raising(fault)

    def _env_at(self, index: int | None) -> int | None:
        return self.envs_called[index] if index is not None and index < len(self.envs_called) else index

    def _stamped(self, found: Finding) -> Finding:
        places = found.sites or tuple(filter(None, [sites.to_site("returned here", sites.capture())]))
        return replace(found, sites=places, step=self.steps, time=round(time.monotonic() - self._started, 3))

    def _first_time(self, found: Finding) -> bool:
        kind = found.severity, found.key, found.code
        first = kind not in self._reported
        self._reported.add(kind)
        return first

    def _fault(self, suspects: list[Suspect], streams: list[Watched], *, save: bool) -> RenderFault:
        errors = [each.finding for each in suspects]
        key = next((found.key for found in errors if found.key), streams[0].key if streams else "")
        index = next((found.index for found in errors if found.index is not None), None)
        env = self._env_at(index)
        verified = "none" if self.last_verified is None else self.last_verified
        lines = [f"bad frame {_place(self.steps, env, key)}; last verified step: {verified}", errors[0].explain()]
        lines += [f"also [{found.code}] {found.message}" for found in errors[1:4]]
        evidence = None
        if save and self._options.evidence_dir is not None:
            try:
                evidence = self._save(suspects, next((each for each in streams if each.key == key), None), index)
            except Exception as error:
                lines.append(f"no evidence was saved: {error!r}")
        fault = RenderFault("\n".join(lines + [f"evidence: {evidence}"] * bool(evidence)), errors)
        vars(fault).update(
            step=self.steps, env_index=env, key=key, last_verified_step=self.last_verified, evidence=evidence
        )
        return fault

    def _save(self, suspects: list[Suspect], stream: Watched | None, index: int | None) -> Path | None:
        from render_check.hook.evidence import save_fault

        good, bad = self._observer.evidence or (None, None)
        if bad is None and stream:
            place = next((each.place for each in suspects if each.place), None)
            good, bad = stream.pictures(
                place or stream.stream.spec.newest_places(index or 0, is_batch=index is not None)[-1]
            )
        folder, errors = Path(self._options.evidence_dir or ""), [each.finding for each in suspects]
        return save_fault(folder, self._options.max_evidence_mb, self.steps, errors, bad, good)


def _line_about(key: str, facts: dict[str, Any]) -> str:
    if not facts["checked"]:
        return f"{key!r} is not checked: {facts['reason']}"
    if facts["status"] == "pixels only":
        return f"{key!r} is checked by its pixels only: {facts['reason']}"
    stack = facts["stack"] and f"in a stack of {facts['stack']['frames']}"
    return f"{key!r} is {facts['status']}: {', '.join(filter(None, (facts['camera'], facts['traced'], stack)))}"


def callers_level() -> int:
    """For warnings.warn: the first frame that is not ours, however many adapters lie between."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and is_our_frame(frame):
        frame, level = frame.f_back, level + 1
    return level


def _place(step: int, index: int | None, key: str) -> str:
    return f"at step {step}" + (f", env {index}" if index is not None else "") + (f", key {key!r}" if key else "")
