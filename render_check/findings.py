"""The vocabulary that every part shares: findings, statuses and exit codes."""

from __future__ import annotations

import os
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

from render_check.codes import CODES

Severity = Literal["error", "warning"]
Status = Literal["ok", "skipped", "error", "crash", "hang", "corrupt"]

# From harmless to worst. Wrong frames rank last because nothing else would have told the user.
STATUSES: tuple[Status, ...] = ("ok", "skipped", "error", "crash", "hang", "corrupt")


class Exit(IntEnum):
    SOUND = 0
    FAULT = 1
    BAD_INPUT = 2
    UNCHECKED = 3


class _Refusal(Exception):
    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        # The user's own traceback or output, if their code was the trouble.
        self.details = details


class InputError(_Refusal, ValueError):
    """An argument or file that cannot be used. The message is one line, fit to show as it is."""


class CannotCheck(_Refusal, RuntimeError):
    """The check itself could not go on, which says nothing about the rendering."""


@dataclass(frozen=True)
class Site:
    """A place in the program that has a part in a finding. `role` reads like "created here"."""

    role: str
    file: str
    line: int
    function: str
    # "file:line in function" for the user's code further out, and for the library call that it led to.
    callers: tuple[str, ...] = ()
    library: str = ""
    # The line itself, where `file` is a notebook's cell.
    source: str = ""

    def __str__(self) -> str:
        return f"{self.role}: {self.file}:{self.line} in {self.function}"

    def explain(self) -> str:
        details = self.source, *(f"called from {caller}" for caller in self.callers)
        return "\n      ".join([str(self), *filter(None, details)])

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Site:
        return cls(**{**fields, "callers": tuple(fields["callers"])})


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong (`error`) or may be (`warning`). `message` says what was seen."""

    code: str
    severity: Severity
    message: str
    expected: str = ""
    cause: str = ""
    fix: str = ""
    sites: tuple[Site, ...] = ()
    # How often it happened.
    count: int = 1
    # From guard() and FrameChecker: the stream, and the position in a batch. For a leak, `key` is its loop.
    key: str = ""
    index: int | None = None
    # When it was first seen, if that is known: the guard's step or else the frame's number, and the seconds since the
    # watch began. Findings that differ only in these are the same finding.
    step: int | None = field(default=None, compare=False)
    time: float | None = field(default=None, compare=False)
    # From a scan: the dataset, its own name for the episode, and the first and last frame within that episode.
    dataset: str = ""
    episode: str | int | None = None
    first: int | None = None
    last: int | None = None

    @property
    def place(self) -> str:
        """Where in a dataset it is, in words."""
        frames = f"frame {self.first}" if self.first == self.last else f"frames {self.first}-{self.last}"
        episode = f"episode {self.episode}" if isinstance(self.episode, int) else self.episode
        parts = episode, self.key, "" if self.first is None else frames
        return ", ".join(filter(None, parts)) if self.dataset else ""

    def __str__(self) -> str:
        return f"{self.severity} [{self.code}] {self.message}"

    def explain(self) -> str:
        labelled = [f"{label}: {text}" for label, text in (("cause", self.cause), ("fix", self.fix)) if text]
        where = f"{', '.join(filter(None, (self.dataset, self.place)))}: " if self.dataset else ""
        return "\n  ".join([f"[{self.code}] {where}{self.message}", *map(Site.explain, self.sites), *labelled])

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Finding:
        return cls(**{**fields, "sites": tuple(map(Site.from_json, fields.get("sites", ())))})


class RenderWarning(RuntimeWarning):
    """A frame may be wrong, or cannot be checked."""


class RenderFault(RuntimeError):
    """A frame is wrong, or would have been. `findings` says why."""

    findings: tuple[Finding, ...]
    # Set by guard().
    step: int | None = None
    env_index: int | None = None
    key: str = ""
    last_verified_step: int | None = None
    evidence: os.PathLike[str] | None = None

    def __init__(self, message: str | RenderFault, findings: Iterable[Finding] = ()) -> None:
        super().__init__(str(message))
        self.findings = tuple(findings)
        if isinstance(message, RenderFault):
            # gymnasium raises a worker's exception again as type(error)(error).
            vars(self).update(vars(message))


def check_codes(codes: Iterable[str]) -> None:
    for code in codes:
        if code not in CODES:
            raise InputError(f"there is no finding code {code!r} to ignore; `render-check list` shows them")


def check_failed(check: str, error: BaseException) -> Finding:
    """For an exception in render_check's own checking, which must never reach the user's program."""
    cause = "".join(traceback.format_exception_only(type(error), error)).strip()
    if frames := traceback.extract_tb(error.__traceback__):
        cause += f" ({os.path.basename(frames[-1].filename)}:{frames[-1].lineno})"
    return finding("check-failed", f"{check} failed, so that check was not done", severity="warning", cause=cause)


def finding(
    code: str, message: str, *, severity: Severity = "error", expected: str = "", cause: str = "", fix: str = ""
) -> Finding:
    """A finding with a known code, and that code's usual fix unless a better one is given."""
    usual_fix = CODES[code][1]
    return Finding(code, severity, message, expected, cause, fix or usual_fix)
