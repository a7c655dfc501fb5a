"""Saving what a fault looked like, within a size cap. Failing to must never stop training."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np

from render_check.documents import make_document, to_json
from render_check.environment import describe_environment
from render_check.findings import Exit, Finding
from render_check.frames.convert import to_rgb_pair
from render_check.frames.images import diff_picture, npy_bytes, png_bytes


def save_fault(root: Path, megabytes: float, step: int, findings: list[Finding], bad: Any, good: Any) -> Path | None:
    """The folder that was written, or None if there is no room for it."""
    bad, good = (
        None if image is None else np.asarray(image.cpu() if hasattr(image, "cpu") else image) for image in (bad, good)
    )
    report = make_document("guard", Exit.FAULT, step=step, environment=describe_environment(), findings=findings)
    files = {"report.json": to_json(report)}
    if bad is not None:
        reference, observed = to_rgb_pair(bad if good is None else good, bad)
        files.update({"bad.png": png_bytes(observed), "bad.npy": npy_bytes(bad)})
        if good is not None:
            files.update(
                {"last-good.png": png_bytes(reference), "diff.png": png_bytes(diff_picture(reference, observed))}
            )
    folder = root / f"{time.strftime('%Y%m%d-%H%M%S')}-step{step}-{findings[0].code}-{os.urandom(3).hex()}"
    try:
        if _bytes_in(root) + sum(map(len, files.values())) > megabytes * 1e6:
            return None
        folder.mkdir(parents=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        return None
    return folder


def _bytes_in(root: Path) -> int:
    """Of all evidence there, whichever worker or run saved it. The earliest is the most telling, so none is removed."""
    total = 0
    for file in root.glob("*-step*/*"):
        with contextlib.suppress(OSError):
            total += file.stat().st_size
    return total
