"""A target is a backend that starts, on one device. `choosing.py` says which to check."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from render_check.contexts.children import pinned_variables
from render_check.devices.backends import is_hardware, place_of
from render_check.devices.egl import EglDevice
from render_check.devices.holding import Inventory, not_checked
from render_check.devices.probe import BackendStarted, DrewOn, Tried
from render_check.findings import Finding
from render_check.isolation.launcher import Launcher
from render_check.isolation.watchdog import Timeouts

# Starting a driver for the first time can be slow, whatever --timeout the cases get.
MIN_PROBE_SECONDS = 30.0


@dataclass(frozen=True)
class Target:
    # Of MuJoCo's classic renderer, or else the name of another renderer.
    backend: str
    # In EGL's own order, or for another renderer in CUDA's. None where there is no choice, as on OSMesa.
    device: int | None
    vendor: str
    renderer: str
    gl_version: str
    mujoco: str
    has_renderer: bool = True
    # The file of the LLVM with which a software driver compiles its shaders.
    compiler: str = ""
    uuid: str | None = None
    # The version of a renderer that is no part of MuJoCo.
    own_version: str = ""
    # What a job needs in its environment to draw on it.
    variables: dict[str, str] = field(default_factory=dict, compare=False)
    # Every EGL device of the machine.
    siblings: list[EglDevice] = field(default_factory=list, compare=False)
    # Those that MuJoCo tried first, and could not start.
    passed_over: list[EglDevice] = field(default_factory=list, compare=False)

    @property
    def hardware(self) -> bool:
        return is_hardware(self.renderer)

    @property
    def label(self) -> str:
        return place_of(vars(self))

    @property
    def version(self) -> str:
        """The one that decides how the reference scenes look."""
        return self.own_version or self.mujoco

    def facts(self) -> dict[str, Any]:
        """For a report."""
        names = ("backend", "device", "vendor", "renderer", "gl_version", "hardware", "mujoco", "uuid")
        return {name: getattr(self, name) for name in names}

    def independent_of(self, other: Target) -> bool:
        """Mesa's drivers share most of their code, so one cannot vouch for another."""
        return ("Mesa" in self.gl_version) != ("Mesa" in other.gl_version)

    def strayed(self, told: Sequence[DrewOn], who: str) -> Finding | None:
        """For a job that drew on another device than this, as code that starts EGL in a way of its own may."""
        others = [each.device for each in told if self.backend == "egl" and self.device not in (None, each.device)]
        fix = "Have the env take its device from MUJOCO_EGL_DEVICE_ID."
        message = f"{who} drew on egl:{min(others, default=0)}, so {self.label} was not checked"
        return not_checked(message, fix) if others else None


@dataclass(frozen=True)
class Failure:
    reason: str


def _variables(backend: str, device: int | None) -> dict[str, str]:
    return {"MUJOCO_GL": backend, "PYOPENGL_PLATFORM": backend, **({} if device is None else pinned_variables(device))}


def probe(launcher: Launcher, backend: str, device: int | None, timeout: float) -> Target | Failure:
    """With no `device`, it is MuJoCo's choice, and every other library is then sent there too."""
    timeouts = Timeouts(max(timeout, MIN_PROBE_SECONDS))
    outcome = launcher.run("render_check.devices.probe:run", backend, timeouts, _variables(backend, device))
    siblings = [each for listed in outcome.of(Inventory) for each in listed.devices]
    for started in outcome.of(BackendStarted):
        # It cannot be asked where PyOpenGL has loaded another libEGL than the loader finds first, as beside conda's.
        used = device if started.device is None else started.device
        uuid = next((each.uuid for each in siblings if each.index == used), None)
        tried = [each.device for each in outcome.of(Tried)]
        passed_over = [each for each in siblings if each.index in tried[:-1] and each.index != tried[-1]]
        target = Target(backend, siblings=siblings, passed_over=passed_over, uuid=uuid, **vars(started))
        return replace(target, device=used, variables=_variables(backend, used if len(siblings) > 1 else device))
    return Failure(outcome.problem()[0])


def take_inventory(launcher: Launcher, timeout: float, *, with_egl: bool = True) -> Inventory:
    timeouts = Timeouts(max(timeout, MIN_PROBE_SECONDS))
    outcome = launcher.run("render_check.devices.probe:take_inventory", with_egl, timeouts)
    return replace(next(reversed(outcome.of(Inventory)), Inventory()), problem=outcome.problem()[0])
