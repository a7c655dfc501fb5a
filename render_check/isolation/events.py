"""The events that any job may send. A command defines its own beside its code, as subclasses of `Event`.

An event is a frozen dataclass of plain values. The parent imports its module, so that must not load GL or MuJoCo.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Event:
    pass


class Sent(NamedTuple):
    """An event, with the thread or process that sent it."""

    event: Event
    sender: str
    pid: int


@dataclass(frozen=True)
class Phase(Event):
    """What the sender does next. It labels the frames, error or hang that follow."""

    text: str
    # Whether it may wait for something outside the job, so that sleeping is no deadlock.
    may_wait: bool = False


@dataclass(frozen=True)
class MayCompile(Event):
    """The job's renderer compiles shaders or kernels as it needs them, so from now on, work counts as progress."""

    # False takes that back.
    still: bool = True


@dataclass(frozen=True)
class Failed(Event):
    summary: str
    traceback: str
    # The module, if it was an import that failed.
    missing: str | None = None
    # Whether protect() raised it on purpose.
    refused: bool = False


@dataclass(frozen=True)
class ChildDied(Event):
    name: str
    returncode: int


@dataclass(frozen=True)
class Done(Event):
    """The job has reached its end."""
