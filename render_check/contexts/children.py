"""Carrying the monitor into a program and all its Python children, through their environment."""

from __future__ import annotations

import importlib
import mmap
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from render_check.contexts.backend_variable import LateBackend
from render_check.contexts.census import Census
from render_check.contexts.monitor import the_monitor
from render_check.contexts.open_at_exit import explain_open_renderers
from render_check.contexts.patching import Patches
from render_check.contexts.pinning import DEVICE_ID, PINNED, pin_device

_FOLDER, _FIX, _CENSUS = "RENDER_CHECK_JOURNAL", "RENDER_CHECK_FIX", "RENDER_CHECK_CENSUS"
_BOOT = str(Path(__file__).parent / "boot")
# Each watched process maps this file of the folder. That shows from outside, and lasts through a fork and not an exec.
MARK = "watched"
_marks: list[mmap.mmap] = []


def watched_environment(environment: Mapping[Any, Any], folder: Path, *, fix: bool) -> dict[str, str]:
    (folder / MARK).write_bytes(b"1")
    return _with_boot(environment, {_FOLDER: str(folder), _FIX: "1" if fix else ""})


def counted_environment(environment: Mapping[Any, Any], folder: Path) -> dict[str, str]:
    """For `memory`, which wants only the census."""
    return _with_boot(environment, {_CENSUS: str(folder)})


def pinned_variables(device: int) -> dict[str, str]:
    """What to add to the environment for a process, and all its Python children, to draw on this EGL device."""
    numbers = dict.fromkeys((PINNED, DEVICE_ID, "EGL_DEVICE_ID"), str(device))  # the last is for early dm_control
    return _with_boot({"PYTHONPATH": os.environ.get("PYTHONPATH", "")}, numbers)


def _with_boot(environment: Mapping[Any, Any], ours: dict[str, str]) -> dict[str, str]:
    variables = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    paths = variables["PYTHONPATH"].split(os.pathsep) if variables.get("PYTHONPATH") else []
    path = os.pathsep.join([_BOOT, *(each for each in paths if each != _BOOT)])
    return {**variables, "PYTHONPATH": path, **ours}


def start_from_environment() -> None:
    pin_device()
    ours = {name: os.environ[name] for name in (_FOLDER, _FIX, _CENSUS) if name in os.environ}
    # The folder is gone if this process has outlived the command that watched it.
    if not any(os.path.isdir(ours.get(name, "")) for name in (_FOLDER, _CENSUS)):
        return
    monitor, patches = the_monitor(), Patches()
    if _CENSUS in ours:
        monitor.state.census = Census(Path(ours[_CENSUS]))
    if _FOLDER in ours:
        monitor.state.journal.folder = Path(ours[_FOLDER])
        explain_open_renderers(monitor.state)
    monitor.hold("run", protect=bool(ours.get(_FIX)))

    def keep_watching(original: Callable[..., None]) -> Callable[..., None]:
        def start(self: Any, *args: Any, **kwargs: Any) -> None:
            # A child that is given its own environment, or its own PYTHONPATH, would otherwise escape.
            given = kwargs.get("env")
            if given is not None or not os.environ.get("PYTHONPATH", "").startswith(_BOOT):
                given = os.environ if given is None else given
                # One that is there already is from a render-check further in, which has a folder of its own.
                kwargs["env"] = _with_boot(given, {name: given.get(name, value) for name, value in ours.items()})
            original(self, *args, **kwargs)

        return start

    def patch(subprocess: ModuleType) -> None:
        patches.replace_method(subprocess.Popen, "__init__", keep_watching)

    def check_state(mujoco: ModuleType) -> None:
        # By name, and only now, because it needs numpy.
        with monitor.state.own_work("the start of the state checks"):
            importlib.import_module("render_check.sim.watch").watch_state(everywhere=True)
        LateBackend(monitor.state).patch(patches, mujoco)

    def watch_renderers(_library: ModuleType) -> None:
        with monitor.state.own_work("the start of the watch on other renderers"):
            importlib.import_module("render_check.renderers.watching").watch_renderers(everywhere=True)

    def guard_envs(gymnasium: ModuleType) -> None:
        with monitor.state.own_work("the start of the watch on envs"):
            importlib.import_module("render_check.hook.unasked").guard_unasked(gymnasium)

    # dm_control's engine may be what imports MuJoCo, and the state checks must then learn when that import ends.
    of_state = {"mujoco": check_state, "dm_control.mujoco.engine": lambda _engine: None, "gymnasium": guard_envs}
    for row in importlib.import_module("render_check.renderers.table").OTHER_RENDERERS:
        of_state[row.api.module] = watch_renderers
    patches.apply({"subprocess": patch, **(of_state if _FOLDER in ours else {})})
    if _FOLDER in ours:
        with Path(ours[_FOLDER], MARK).open("rb") as mark:
            _marks.append(mmap.mmap(mark.fileno(), 1, prot=mmap.PROT_READ))
