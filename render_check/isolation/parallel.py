"""Waiting for several jobs at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def in_parallel(work: Callable[[Item], None], items: Iterable[Item], threads: int, cancel: Callable[[], None]) -> None:
    """Do all the work. The first exception cancels the rest, and is raised here."""
    errors: list[BaseException] = []

    def guarded(item: Item) -> None:
        try:
            if not errors:
                work(item)
        except BaseException as error:
            errors.append(error)
            cancel()

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(guarded, items))
    if errors:
        raise errors[0]
