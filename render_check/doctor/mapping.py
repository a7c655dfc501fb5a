"""Which devices this job holds, and whether the libraries render on those."""

from __future__ import annotations

from dataclasses import replace

from render_check.devices.egl import EglDevice
from render_check.devices.holding import Inventory, holding
from render_check.devices.numbering import cuda_gpus, gpu_of
from render_check.devices.nvidia import Gpu
from render_check.doctor.facts import Attempt, Facts


def held_devices(facts: Facts) -> list[EglDevice]:
    """The working EGL devices that this job is known to hold, with CUDA's first in front."""
    if not facts.has_gpu:
        return [device for device in facts.devices if device.renderer]
    working = {device.index: device for device in facts.devices if device.working_gpu}
    # One that has started on a GPU which NVML knows is NVIDIA's, whatever extensions it lists.
    known = [index for index, device in working.items() if gpu_of(device, facts.gpus)]
    devices = [replace(each, nvidia=True, software=False) if each.index in known else each for each in facts.devices]
    held = holding(Inventory(devices, facts.gpus), facts.variables).devices
    return [working[device.index] for device in held if device.index in working]


def on_other_gpus(facts: Facts) -> list[str]:
    """The APIs that render on a GPU which this job is not known to hold."""
    others = {device.index for device in facts.devices if device.working_gpu and device not in held_devices(facts)}
    return [attempt.api for attempt in facts.attempts if attempt.device in others]


def numbers_for(device: EglDevice, facts: Facts) -> list[str]:
    """What MUJOCO_EGL_DEVICE_ID may have to be: libraries count in EGL's order, or the visible GPUs, or all."""
    gpu = gpu_of(device, facts.gpus)
    return list(dict.fromkeys(map(str, [device.index, 0, gpu.index] if gpu else [device.index])))


def apart_from_cuda(facts: Facts) -> list[tuple[Attempt, Gpu, Gpu]]:
    """Each API that renders on another GPU than CUDA's first, with the two GPUs."""
    cuda = cuda_gpus(facts.variables, facts.gpus)
    physical: dict[int | None, Gpu | None] = {device.index: gpu_of(device, facts.gpus) for device in facts.devices}
    used = [(attempt, physical.get(attempt.device)) for attempt in facts.attempts]
    return [(attempt, gpu, cuda[0]) for attempt, gpu in used if cuda and gpu and gpu != cuda[0]]
