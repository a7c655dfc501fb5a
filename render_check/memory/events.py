"""What a measuring job sends to the parent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Dict, Literal

from render_check.contexts.census import Counted
from render_check.isolation.events import Event

# By quantity, as `Sampler.read` gives them.
Reading = Dict[str, Any]
# Before any env exists, once the first is made, along the loop, after a last reset, and after a last collection.
When = Literal["before", "alive", "along", "reset", "collected"]


@dataclass(frozen=True)
class Measured(Event):
    when: When
    reading: Reading


@dataclass(frozen=True)
class CensusTaken(Event):
    counted: Counted


@dataclass(frozen=True)
class MemoryFilling(Event):
    """The loop was stopped, because it had taken half of what was free."""


@dataclass(frozen=True)
class TakesNumEnvs(Event):
    """The env is a batch, whose size is varied in place of making several."""


@dataclass(frozen=True)
class OnlyOne(Event):
    reason: str


@dataclass(frozen=True)
class AlwaysRenders(Event):
    """The env renders into its observations, whatever it is asked."""
