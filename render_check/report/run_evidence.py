"""Turning the pictures that a watched program left in its journal into files that a person can look at."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Collection


def save_pictures(journal: Path, codes: Collection[str], folder: Path) -> dict[str, dict[str, str]]:
    """By finding code, where its expected frame, its drawn frame and their diff went."""
    saved = {}
    for file in sorted(journal.glob("*.pictures")):
        code, shape, _ = file.name.split(".")
        if code in codes:
            import numpy as np

            from render_check.frames.images import save_evidence

            # The finding stands without them, if the file was cut short or the folder cannot be written.
            with contextlib.suppress(OSError, ValueError):
                expected, drawn = np.fromfile(file, np.uint8).reshape(2, *map(int, shape.split("x")), 3)
                saved[code] = save_evidence(folder / code, expected, drawn)
    return saved
