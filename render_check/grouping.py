"""Grouping and sampling a list. Unlike itertools.groupby, this needs no sorting."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """In the order that each key first comes."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def spread(count: int, most: int) -> list[int]:
    """At most so many of `count` places, evenly from the first to the last."""
    taken = min(count, most)
    return [round(each * (count - 1) / max(taken - 1, 1)) for each in range(taken)]
