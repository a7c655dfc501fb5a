"""Evidence images inside a report, so that it still shows them on another machine."""

from __future__ import annotations

import base64
import contextlib
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROLES = ("golden", "observed", "diff")
_DECIDING_BUDGET = 1_000_000
_PNG = b"\x89PNG\r\n\x1a\n"


def load_pictures(images: dict[str, str], budget: int) -> dict[str, str]:
    """All three as base64, by role, or none if they are gone or too large. Nothing but a PNG is ever taken."""
    with contextlib.suppress(OSError, KeyError, ValueError):
        paths = [Path(images[role]) for role in ROLES]
        if all(map(Path.is_file, paths)) and sum(path.stat().st_size for path in paths) * 4 / 3 <= budget:
            contents = [path.read_bytes() for path in paths]
            if all(content.startswith(_PNG) for content in contents):
                return {role: base64.b64encode(content).decode() for role, content in zip(ROLES, contents)}
    return {}


class PictureBudget:
    """Each distinct picture once, up to a budget of base64 characters."""

    def __init__(self, budget: int) -> None:
        self.pictures: dict[str, str] = {}
        self.budget = budget

    def add(self, pictures: dict[str, str]) -> dict[str, str]:
        """Their keys by role. Empty if they do not fit."""
        keys = {role: hashlib.sha256(data.encode()).hexdigest()[:16] for role, data in pictures.items()}
        new = {key: pictures[role] for role, key in keys.items() if key not in self.pictures}
        if (size := sum(map(len, new.values()))) > self.budget:
            return {}
        self.budget -= size
        self.pictures.update(new)
        return keys


def embed_pictures(results: Iterable[Any]) -> dict[str, str]:
    """Give each failure that decides a run the keys of its pictures, and return those for the report."""
    budget = PictureBudget(_DECIDING_BUDGET)
    for result in results:
        if result.decides and result.failed:
            result.pictures = budget.add(load_pictures(result.images, budget.budget))
    return budget.pictures


def pictures_of(case: dict[str, Any], document: dict[str, Any]) -> dict[str, str]:
    """Those that the document carries for one of its cases."""
    return {role: document["pictures"][key] for role, key in case.get("pictures", {}).items()}
