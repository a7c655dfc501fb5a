"""Choosing the targets to check. Every GPU that the job holds is accounted for, and no other is started."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Literal, Union

from render_check.devices.backends import BACKENDS
from render_check.devices.egl import EglDevice
from render_check.devices.holding import (
    HOLD_ONE,
    HOLDS_NONE,
    MIG_FIX,
    VISIBLE,
    Holding,
    Inventory,
    holding,
    in_mig_mode,
    is_limited,
    not_checked,
)
from render_check.devices.numbering import gpu_of
from render_check.devices.targets import Failure, Target, probe, take_inventory
from render_check.findings import Finding, InputError, finding
from render_check.isolation.launcher import Launcher
from render_check.wording import counted

DeviceChoice = Union[int, Literal["all"], None]

_FIRST_THAT_STARTS = "the first that starts, as MUJOCO_GL is not set"
_LIBRARIES_SEE = 10
_FIX_FOR_DEAD = "Check that GPU with nvidia-smi and dmesg. It may need a reset by its administrator."


@dataclass
class Choice:
    targets: list[Target] = field(default_factory=list)
    reason: str = ""
    findings: list[Finding] = field(default_factory=list)

    def lacks_gpus(self, require_gpu: bool, expected: int | None) -> Finding | None:
        """`expected` is how many the scheduler has given the job."""
        found = sum(target.hardware for target in self.targets)
        if require_gpu and self.targets and not found:
            where = ", ".join(f"{target.label} renders on {target.renderer}" for target in self.targets)
            return finding("no-gpu", f"--require-gpu was given, but {where}, in software")
        found += sum(each.fix == MIG_FIX for each in self.findings)
        # An error has already named one that is missing.
        if expected and found < expected and not any(each.severity == "error" for each in self.findings):
            return not_checked(
                f"{counted(expected, 'GPU was', 'GPUs were')} expected, and only {counted(found, 'was', 'were')} found"
            )
        return None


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
    choice, failures = Choice(reason=reason), []
    for name in backends:
        if name == "egl" and (device is not None or is_limited(os.environ)):
            found = _EglChoice(launcher, timeout, choice).choose(device)
        else:
            found = probe(launcher, name, None, timeout)
        if isinstance(found, Target):
            choice.targets.append(found)
            choice.findings += _passed_over(found)
        elif found:
            failures.append(f"{name} does not start: {found.reason}")
        if choice.targets and reason == _FIRST_THAT_STARTS:
            break
    severity: Literal["warning", "error"] = "warning" if choice.targets else "error"
    choice.findings[:0] = [finding("backend-unavailable", text, severity=severity) for text in failures]
    return choice


def _passed_over(target: Target) -> list[Finding]:
    """Beside NVIDIA's own devices, Mesa lists the same cards again, and those never start."""
    has_nvidia = any(each.nvidia for each in target.siblings)
    dead = [each for each in target.passed_over if each.nvidia or not (has_nvidia or each.software)]
    names = " and ".join(f"egl:{each.index}" for each in dead)
    message = f"MuJoCo could not start {names}, and went on to {target.label}, which is checked instead"
    return [finding("backend-unavailable", message, severity="warning", fix=_FIX_FOR_DEAD * has_nvidia)] * bool(dead)


class _EglChoice:
    """It adds the GPUs to `choice`. Where there is none, `choose` returns what is left: software, or a failure."""

    def __init__(self, launcher: Launcher, timeout: float, choice: Choice) -> None:
        self._launcher, self._timeout, self._choice = launcher, timeout, choice
        self._inventory: Inventory = take_inventory(launcher, timeout)
        self._held: Holding = holding(self._inventory, os.environ)

    def choose(self, device: DeviceChoice) -> Target | Failure | None:
        devices, held, findings = self._inventory.devices, self._held, self._choice.findings
        if device == "all" or (device is None and not held.devices):
            findings += held.unchecked
        if self._inventory.problem:
            return Failure(self._inventory.problem)
        if not devices:
            return probe(self._launcher, "egl", None, self._timeout)  # which says why
        if isinstance(device, int):
            self._add_named(device)
        elif held.devices:
            for each in sorted(held.devices, key=lambda each: each.index) if device == "all" else [self._default()]:
                self._add(each)
        if isinstance(device, int) or self._choice.targets or any(each.severity == "error" for each in findings):
            return None
        others = [each for each in devices if not each.software and each not in held.devices]
        if others and is_limited(os.environ) and not held.devices and not held.unchecked:
            findings.append(not_checked(HOLDS_NONE, HOLD_ONE, "warning"))
        software = next((each.index for each in devices if each.software), None)
        if software is None:
            return Failure("it lists no device that this job may use")
        return probe(self._launcher, "egl", software, self._timeout)

    def _add_named(self, index: int) -> None:
        devices, held = self._inventory.devices, self._held.devices
        if index >= len(devices):
            valid = ", ".join(str(each.index) for each in devices)
            raise InputError(f"there is no EGL device {index}; choose from {valid} or all")
        if devices[index].nvidia and devices[index] not in held:
            own = ", ".join(f"egl:{each.index}" for each in held) or "none"
            fix = f"Leave --device out, or if that GPU is yours, name it in {VISIBLE}."
            self._choice.findings.append(not_checked(f"egl:{index} is not this job's GPU; it holds {own}", fix))
        else:
            self._add(devices[index], is_named=True)

    def _default(self) -> EglDevice:
        """The job's first GPU, unless MUJOCO_EGL_DEVICE_ID names another of its own."""
        held, named = self._held.devices, os.environ.get("MUJOCO_EGL_DEVICE_ID", "0")
        own = next((each for each in held if str(each.index) == named), None)
        if own is None:
            message = (
                f"this job's GPU is egl:{held[0].index}, which is checked, but left to themselves dm_control and "
                f"MuJoCo before 4.2 would draw on egl:{named}"
            )
            self._choice.findings.append(finding("gpu-mismatch", message, severity="warning"))
        return own if own and "MUJOCO_EGL_DEVICE_ID" in os.environ else held[0]

    def _add(self, device: EglDevice, *, is_named: bool = False) -> None:
        found, name = probe(self._launcher, "egl", device.index, self._timeout), f"egl:{device.index}"
        findings, gpu = self._choice.findings, gpu_of(device, self._inventory.gpus)
        if isinstance(found, Target) and (found.hardware or is_named or device.nvidia):
            self._choice.targets.append(found)
            if device.index >= _LIBRARIES_SEE:
                message = (
                    f"{name} is checked, but MuJoCo, dm_control and robosuite list only EGL's first {_LIBRARIES_SEE} "
                    "devices, so no value of MUJOCO_EGL_DEVICE_ID sends your own programs there"
                )
                fix = "Have the scheduler or the container show each job only its own GPUs."
                findings.append(finding("device-variable", message, severity="warning", fix=fix))
            return
        why = found.reason if isinstance(found, Failure) else f"it falls back to {found.renderer}"
        if gpu and gpu.is_partitioned:
            findings.append(in_mig_mode(gpu))
            return
        # Beside NVIDIA's cards, a chip that drives the console is not what the job came for.
        matters = is_named or device.nvidia or not any(each.nvidia for each in self._inventory.devices)
        message = f"{name} does not start{f', which is {gpu}' if gpu else ''}: {why}"
        fix = _FIX_FOR_DEAD * device.nvidia
        findings.append(finding("backend-unavailable", message, severity="error" if matters else "warning", fix=fix))
