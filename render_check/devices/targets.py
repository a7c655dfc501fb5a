"""Choosing what to check: each target is a backend that starts, on one device."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, Literal, Union

from render_check.devices.backends import BACKENDS, is_hardware, place_of
from render_check.devices.egl import EglDevice
from render_check.devices.probe import BackendStarted, DevicesListed
from render_check.findings import Finding, InputError, finding
from render_check.isolation.launcher import Launcher
from render_check.isolation.watchdog import Timeouts

DeviceChoice = Union[int, Literal["all"], None]

# Starting a driver for the first time can be slow, whatever --timeout the cases get.
_MIN_PROBE_SECONDS = 30.0
_FIRST_THAT_STARTS = "the first that starts, as MUJOCO_GL is not set"


@dataclass(frozen=True)
class Target:
    backend: str
    # In EGL's own order. None on OSMesa.
    device: int | None
    vendor: str
    renderer: str
    gl_version: str
    mujoco: str
    has_renderer: bool = True
    # The MUJOCO_EGL_DEVICE_ID that sends the mujoco package to this device; None if it goes there unasked.
    mujoco_device: str | None = None
    # The file of the LLVM with which a software driver compiles its shaders.
    compiler: str = ""
    # Every EGL device of the machine.
    siblings: list[EglDevice] = field(default_factory=list, compare=False)

    @property
    def hardware(self) -> bool:
        return is_hardware(self.renderer)

    @property
    def label(self) -> str:
        return place_of(vars(self))

    def facts(self) -> dict[str, Any]:
        """For a report."""
        names = ("backend", "device", "vendor", "renderer", "gl_version", "hardware", "mujoco")
        uuid = next((each.uuid for each in self.siblings if each.index == self.device), None)
        return {**{name: getattr(self, name) for name in names}, "uuid": uuid}

    def independent_of(self, other: Target) -> bool:
        """Mesa's drivers share most of their code, so one cannot vouch for another."""
        return ("Mesa" in self.gl_version) != ("Mesa" in other.gl_version)

    def environment(self, library: str) -> tuple[dict[str, str], dict[str, str]]:
        """The variables that put this library on this device: those to set before its import, and after."""
        before = {"MUJOCO_GL": self.backend, "PYOPENGL_PLATFORM": self.backend}
        mujoco = {} if self.mujoco_device is None else {"MUJOCO_EGL_DEVICE_ID": self.mujoco_device}
        if library != "dm_control" or self.device is None:
            return {**before, **mujoco}, {}
        # dm_control counts in EGL's order, and its early versions read another variable.
        return {**before, **dict.fromkeys(("MUJOCO_EGL_DEVICE_ID", "EGL_DEVICE_ID"), str(self.device))}, mujoco


@dataclass(frozen=True)
class Choice:
    targets: list[Target]
    reason: str
    findings: list[Finding]


@dataclass(frozen=True)
class Failure:
    reason: str
    siblings: list[EglDevice]


def probe(launcher: Launcher, backend: str, device: int | None, timeout: float) -> Target | Failure:
    outcome = launcher.run(
        "render_check.devices.probe:run",
        (backend, device),
        Timeouts(max(timeout, _MIN_PROBE_SECONDS)),
        {"MUJOCO_GL": backend, "PYOPENGL_PLATFORM": backend},
    )
    siblings = [each for listed in outcome.of(DevicesListed) for each in listed.devices]
    for started in outcome.of(BackendStarted):
        return Target(backend, siblings=siblings, **vars(started))
    return Failure(outcome.problem()[0], siblings)


def wanted_backends(backend: str | None, device: DeviceChoice) -> tuple[tuple[str, ...], str]:
    """The backends to try, and why those."""
    reason = "from --backend"
    if backend is None and device is not None:
        backend, reason = "egl", "from --device"
    if backend is None and (backend := os.environ.get("MUJOCO_GL", "").strip().lower() or None):
        if backend not in BACKENDS:
            raise InputError(f"MUJOCO_GL is {backend!r}, not a headless backend; pass --backend egl, osmesa or all")
        reason = "from MUJOCO_GL"
    if backend == "osmesa" and isinstance(device, int):
        raise InputError("--device picks an EGL device, and osmesa has none; use --backend egl")
    if backend is None:
        return BACKENDS, _FIRST_THAT_STARTS
    return (BACKENDS if backend == "all" else (backend,)), reason


def choose_targets(launcher: Launcher, backend: str | None, device: DeviceChoice, timeout: float) -> Choice:
    backends, reason = wanted_backends(backend, device)
    targets: list[Target] = []
    failures: list[str] = []
    lost_gpus: list[Finding] = []
    for name in backends:
        for index, found in _probe_devices(launcher, name, device if name == "egl" else None, timeout).items():
            if isinstance(found, Target):
                targets.append(found)
            elif index is None:
                failures.append(f"{name} does not start: {found.reason}")
            else:
                lost_gpus.append(finding("backend-unavailable", f"{name}:{index} does not start: {found.reason}"))
        if targets and reason == _FIRST_THAT_STARTS:
            break
    problems = [finding("backend-unavailable", text, severity="warning" if targets else "error") for text in failures]
    return Choice(targets, reason, problems + lost_gpus)


def _probe_devices(
    launcher: Launcher, backend: str, device: DeviceChoice, timeout: float
) -> dict[int | None, Target | Failure]:
    first = probe(launcher, backend, None if device == "all" else device, timeout)
    if device is None or not first.siblings:
        return {None: first}
    if isinstance(device, int):
        if device >= len(first.siblings):
            valid = ", ".join(str(each.index) for each in first.siblings)
            raise InputError(f"there is no EGL device {device}; choose from {valid} or all")
        return {device: first}
    found: dict[int | None, Target | Failure] = {}
    for each in first.siblings:
        if not each.software:
            result = probe(launcher, backend, each.index, timeout)
            # Mesa lists NVIDIA's cards a second time and cannot start them; only CUDA's own must start.
            if each.cuda is not None or (isinstance(result, Target) and result.hardware):
                found[each.index] = result
    return found or {None: first}
