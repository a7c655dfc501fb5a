"""The reads that an env's image may be."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Iterator

from render_check.observations.reads import Read

# Of a large batch, the other envs' reads that are tried.
MOST_RIVALS = 16


@dataclass
class Candidates:
    # Its own, by call: this one's and then the earlier ones, each with the latest first.
    by_age: list[list[Read]]
    # The other envs', from this call.
    foreign: list[Read]
    # What its last image was, however old that is.
    last: Read | None = None

    def age_of(self, read: Read) -> int | None:
        ages = (age for age, reads in enumerate([*self.by_age, [self.last] if self.last else []]) if read in reads)
        return None if read in self.foreign else next(ages, None)

    @property
    def latest(self) -> list[Read]:
        return next(filter(None, self.by_age), [])

    def likeliest(self, calls: int) -> Candidates:
        return Candidates(self.by_age[:calls], self.foreign[:MOST_RIVALS], self.last)

    def __iter__(self) -> Iterator[Read]:
        return iter(
            dict.fromkeys(itertools.chain(self.by_age[0], self.foreign, *self.by_age[1:], filter(None, [self.last])))
        )
