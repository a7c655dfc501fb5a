"""Choosing the targets of any renderer, and starting one that is not the classic in a child to see where it draws."""

from __future__ import annotations

import importlib
import os
import sys
from importlib import metadata
from pathlib import Path

from render_check.devices.backends import is_hardware
from render_check.devices.choosing import Choice, DeviceChoice, choose_targets
from render_check.devices.holding import VISIBLE, Inventory, limits_nvidia, not_checked, visible_entries
from render_check.devices.numbering import cuda_gpus
from render_check.devices.targets import MIN_PROBE_SECONDS, Target, take_inventory
from render_check.findings import Finding, InputError, finding
from render_check.isolation import channel
from render_check.isolation.events import MayCompile
from render_check.isolation.launcher import Launcher
from render_check.isolation.watchdog import Timeouts
from render_check.renderers.contract import Started
from render_check.renderers.table import OTHER_RENDERERS, RENDERERS, Renderer
from render_check.simulators import PATCHED, POLLED
from render_check.wording import counted

# The reference scenes need MuJoCo's models and rays, and its GL could only get in the other renderer's way.
WITHOUT_GL = {"MUJOCO_GL": "disable"}


def not_installed(renderer: Renderer) -> Finding:
    return finding("not-installed", f"{renderer.title} is not installed", fix=renderer.api.install)


def note_slow_renderers(folder: Path, next_import: str = "") -> None:
    """In a job. Importing such a renderer, or its first frame alone, can take longer than a case may be silent."""
    slow = {row.api.module for row in OTHER_RENDERERS} | {each.partition(".")[0] for each in (*POLLED, *PATCHED)}
    if not slow.isdisjoint([*sys.modules, next_import]):
        channel.emit(folder, MayCompile())


def run(folder: Path, name: str) -> None:
    with channel.reporting(folder):
        note_slow_renderers(folder, RENDERERS[name].api.module)
        importlib.import_module(RENDERERS[name].api.module)
        channel.emit(folder, RENDERERS[name].file.start(folder))


def choose_for(
    launcher: Launcher, renderer: Renderer, backend: str | None, device: DeviceChoice, timeout: float
) -> Choice:
    if renderer.is_classic:
        return choose_targets(launcher, backend, device, timeout)
    choice = Choice(reason="from --renderer")
    if not renderer.api.installed():
        choice.findings.append(not_installed(renderer))
        return choice
    inventory = take_inventory(launcher, timeout, with_egl=False)
    for number, variables in _places(renderer, device, inventory, choice.findings).items():
        timeouts = Timeouts(max(timeout, MIN_PROBE_SECONDS))
        outcome = launcher.run(f"{__name__}:run", renderer.name, timeouts, {**variables, **WITHOUT_GL})
        for started in outcome.of(Started):
            choice.targets.append(_target(renderer, number, started, variables))
            if number is not None and not choice.targets[-1].hardware:
                choice.findings.append(not_checked(f"{choice.targets.pop().label} falls back to {started.device}"))
        if not outcome.of(Started):
            where = "" if number is None else f" on cuda:{number}"
            message = f"{renderer.title} does not start{where}: {outcome.problem()[0]}"
            fix = f"`render-check doctor --renderer {renderer.name}` shows each layer."
            choice.findings.append(finding("backend-unavailable", message, fix=fix))
    return choice


def _target(renderer: Renderer, number: int | None, started: Started, variables: dict[str, str]) -> Target:
    # In software, the system's GL can keep another Mesa's Vulkan from loading, and an env may import MuJoCo unasked.
    may_clash = renderer.uses_vulkan and not is_hardware(started.device)
    return Target(
        renderer.name,
        number,
        renderer.title,
        started.device,
        started.driver,
        metadata.version("mujoco"),
        uuid=started.uuid,
        own_version=started.version,
        variables={**variables, **(WITHOUT_GL if may_clash else {})},
    )


def why_not_held(renderer: Renderer, inventory: Inventory) -> Finding | None:
    """If starting it could reach a GPU that this job does not hold. Vulkan pays no heed to CUDA's list."""
    if inventory.problem and limits_nvidia(os.environ):
        return not_checked(f"it cannot be told which GPUs are this job's: {inventory.problem}")
    if not inventory.gpus or not limits_nvidia(os.environ):
        return None
    count = len(visible_entries(os.environ))
    if (not count and renderer.uses_vulkan) or VISIBLE not in os.environ:
        return not_checked(f"this job holds no GPU, and {renderer.title} would take one", "Ask for a GPU for the job.")
    if not renderer.follows_cuda and count < len(inventory.gpus):
        message = f"{renderer.title} chooses its own GPU, and this job holds {count} of the {len(inventory.gpus)} here"
        return not_checked(message, "Run it in a job or a container that is shown only its own GPUs.")
    return None


def _places(
    renderer: Renderer, device: DeviceChoice, inventory: Inventory, findings: list[Finding]
) -> dict[int | None, dict[str, str]]:
    """By CUDA's number, the variables that make each GPU to check the only one that the library sees."""
    if refusal := why_not_held(renderer, inventory):
        findings.append(refusal)
        return {}
    every_gpu = cuda_gpus({}, inventory.gpus) or inventory.gpus
    entries = visible_entries(os.environ) if VISIBLE in os.environ else [gpu.uuid for gpu in every_gpu]
    entries = entries if inventory.gpus else []
    if isinstance(device, int) and (device >= len(entries) or (len(entries) > 1 and not renderer.follows_cuda)):
        why = f"this job has {counted(len(entries), 'CUDA device')}" if renderer.follows_cuda else "it chooses its own"
        raise InputError(f"{renderer.title} cannot be sent to device {device}: {why}")
    if device == "all":
        findings += [not_checked(f"GPU {index} does not answer: {why}") for index, why in inventory.lost.items()]
    if device == "all" and len(entries) > 1 and not renderer.follows_cuda:
        message = f"{renderer.title} chooses its own GPU, so {len(entries) - 1} of the job's were not checked"
        findings.append(not_checked(message, "Check each in a job or a container that is shown only that GPU."))
    if device is None or not entries or not renderer.follows_cuda:
        return {None: {}}
    return {number: {VISIBLE: entry} for number, entry in enumerate(entries) if device in ("all", number)}
