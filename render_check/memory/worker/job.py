"""What the measuring jobs share: their start, and how they end."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from render_check.contexts.pinning import pin_device
from render_check.devices.probe import tell_device
from render_check.envs.running import OnlyOneEnv
from render_check.isolation import channel
from render_check.memory.events import AlwaysRenders, OnlyOne
from render_check.memory.worker.workloads import CannotTurnOff, Workload
from render_check.renderers.starting import note_slow_renderers


@contextlib.contextmanager
def reporting(folder: Path) -> Iterator[None]:
    with channel.reporting(folder):
        pin_device()
        try:
            yield
        except CannotTurnOff:
            channel.emit(folder, AlwaysRenders())
        except OnlyOneEnv as error:
            channel.emit(folder, OnlyOne(str(error)))


def start_first(folder: Path, arguments: dict[str, Any]) -> tuple[Workload, bool]:
    """The first env, once it has been reset, and whether that drew a frame."""
    measured = arguments["measured"][0]
    measured.import_library()
    note_slow_renderers(folder)
    workload = measured.start(arguments["size"], rendering=arguments.get("rendering", True))
    if draws := workload.reset():
        tell_device(folder)
    return workload, draws
