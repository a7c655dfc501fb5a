"""What the measuring jobs share: their start, and how they end."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from render_check.isolation import channel
from render_check.memory.events import AlwaysRenders
from render_check.memory.worker.workloads import CannotTurnOff


@contextlib.contextmanager
def reporting(folder: Path, arguments: dict[str, Any]) -> Iterator[None]:
    with channel.reporting(folder):
        if arguments["later_environment"]:
            # dm_control picks its device as it is imported, and counts devices differently from mujoco.
            importlib.import_module("dm_control.mujoco")
            os.environ.update(arguments["later_environment"])
        try:
            yield
        except CannotTurnOff:
            channel.emit(folder, AlwaysRenders())
