"""Carrying the monitor into a program and all its Python children, through their environment."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from render_check.contexts.monitor import the_monitor
from render_check.contexts.patching import Patches

_FOLDER, _FIX = "RENDER_CHECK_JOURNAL", "RENDER_CHECK_FIX"
_BOOT = str(Path(__file__).parent / "boot")


def watched_environment(environment: Mapping[Any, Any], folder: Path, *, fix: bool) -> dict[str, str]:
    variables = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    paths = variables["PYTHONPATH"].split(os.pathsep) if variables.get("PYTHONPATH") else []
    path = os.pathsep.join([_BOOT, *(each for each in paths if each != _BOOT)])
    return {**variables, "PYTHONPATH": path, _FOLDER: str(folder), _FIX: "1" if fix else ""}


def start_from_environment() -> None:
    if _FOLDER not in os.environ:
        return
    folder, fix, monitor = Path(os.environ[_FOLDER]), bool(os.environ.get(_FIX)), the_monitor()
    monitor.state.journal.folder = folder
    monitor.hold("run", protect=fix)

    def keep_watching(original: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(original)
        def start(self: Any, *args: Any, **kwargs: Any) -> None:
            # A child that is given its own environment, or its own PYTHONPATH, would otherwise escape.
            given = kwargs.get("env")
            if given is not None or not os.environ.get("PYTHONPATH", "").startswith(_BOOT):
                kwargs["env"] = watched_environment(os.environ if given is None else given, folder, fix=fix)
            original(self, *args, **kwargs)

        return start

    def patch(subprocess: ModuleType) -> None:
        patches.replace_method(subprocess.Popen, "__init__", keep_watching)

    def check_state(_mujoco: ModuleType) -> None:
        # By name, and only now, because it needs numpy.
        with monitor.state.own_work("the start of the state checks"):
            importlib.import_module("render_check.sim.watch").watch_state(everywhere=True)

    patches = Patches()
    patches.apply({"subprocess": patch, "mujoco": check_state})
