"""Which GPUs this job holds, and which EGL device each is. It starts none of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from render_check.devices.egl import EglDevice
from render_check.devices.numbering import cuda_gpus, gpu_of
from render_check.devices.nvidia import Gpu
from render_check.devices.slurm_job import share_of_gpus
from render_check.findings import Finding, Severity, finding
from render_check.isolation.events import Event

VISIBLE = "CUDA_VISIBLE_DEVICES"
# How AMD's and Intel's GPUs are numbered in these is not known here.
OTHER_GPU_LISTS = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")
HOLDS_NONE = "this job holds none of the machine's GPUs"
HOLD_ONE = f"Run it in a job that holds a GPU. If one is yours, name it in {VISIBLE}."
MIG_FIX = "Most GPUs cannot render in MIG mode. Ask for a whole GPU, or render in software with MUJOCO_GL=osmesa."


@dataclass(frozen=True)
class Inventory(Event):
    devices: list[EglDevice] = field(default_factory=list)
    gpus: list[Gpu] = field(default_factory=list)
    # By NVML's index, why a GPU does not answer.
    lost: dict[int, str] = field(default_factory=dict)
    # Why the listing did not get to its end.
    problem: str = ""


@dataclass(frozen=True)
class Holding:
    # With CUDA's first in front.
    devices: list[EglDevice]
    # The job's GPUs for which there is no device to check, each with the reason.
    unchecked: list[Finding]


def limits_nvidia(variables: Mapping[str, str]) -> bool:
    return VISIBLE in variables or ("SLURM_JOB_ID" in variables and share_of_gpus(variables) != "all")


def is_limited(variables: Mapping[str, str]) -> bool:
    """Whether the job may hold fewer GPUs than it can see."""
    return limits_nvidia(variables) or any(name in variables for name in OTHER_GPU_LISTS)


def visible_entries(variables: Mapping[str, str]) -> list[str]:
    entries = []
    for word in map(str.strip, variables.get(VISIBLE, "").split(",")):
        if not (word.isdecimal() or word.startswith(("GPU-", "MIG-"))):
            break  # as CUDA does at -1, or at Slurm's NoDevFiles
        entries.append(word)
    return list(dict.fromkeys(entries))


def not_checked(message: str, fix: str = "", severity: Severity = "error") -> Finding:
    return finding("gpu-unchecked", message, fix=fix, severity=severity)


def holding(inventory: Inventory, variables: Mapping[str, str]) -> Holding:
    hardware = [device for device in inventory.devices if not device.software]
    nvidia = [device for device in hardware if device.nvidia]
    if not (limits_nvidia if nvidia or inventory.gpus else is_limited)(variables):
        hardware = nvidia if is_limited(variables) else hardware
        addresses = {each.pci for each in nvidia} | {gpu.pci for gpu in inventory.gpus} | ({None} if nvidia else set())
        own = [device for device in hardware if device.nvidia or device.pci not in addresses]
        unlisted = [gpu for gpu in inventory.gpus if not _device_of(gpu, nvidia, inventory.gpus)]
        # Where the driver does not say which device is which GPU, only their number can show that one is missing.
        unnamed = len(nvidia) - (len(inventory.gpus) - len(unlisted))
        return Holding(own, [*map(_unlisted, unlisted[max(0, unnamed) :]), *_lost(inventory.lost)])
    is_given = any(name in variables for name in (VISIBLE, *OTHER_GPU_LISTS))
    if not is_given and (hardware or inventory.gpus or inventory.lost) and share_of_gpus(variables) == "unknown":
        return Holding(
            [], [not_checked(f"{HOLDS_NONE} that it knows of, as Slurm does not say which are its", HOLD_ONE)]
        )
    if not nvidia and not inventory.gpus and not inventory.lost:
        if len(hardware) < 2 and is_given:
            return Holding(hardware, [])
        message = f"it cannot be told which of the {len(hardware)} EGL devices this job holds"
        return Holding([], [not_checked(message, "Name yours with --device N.")] * (is_given and bool(hardware)))
    entries = visible_entries(variables)
    devices, unchecked = [], []
    for place, entry in enumerate(entries):
        gpu = next(iter(cuda_gpus({**variables, VISIBLE: entry}, inventory.gpus) or ()), None)
        if inventory.lost and entry.isdecimal():
            gpu = None  # CUDA may or may not have counted the lost one
        device = _device_of(gpu, nvidia, inventory.gpus, by_number=False) if gpu else None
        if not device and not (gpu and all(each.uuid or each.pci for each in nvidia)):
            device = _by_number(entries, place, nvidia, _cuda_number(gpu, inventory.gpus))
        if device:
            devices.append(device)
        else:
            lost = "".join(f"; GPU {index} does not answer ({why})" for index, why in inventory.lost.items())
            message = f"no EGL device was found for {entry!r} of {VISIBLE}{lost}"
            unchecked.append(_unlisted(gpu) if gpu else not_checked(message))
    return Holding(list(dict.fromkeys(devices)), unchecked)


def _cuda_number(gpu: Gpu | None, gpus: list[Gpu]) -> int | None:
    everyone = cuda_gpus({}, gpus)
    return everyone.index(gpu) if gpu and everyone else None


def _device_of(gpu: Gpu, nvidia: list[EglDevice], gpus: list[Gpu], *, by_number: bool = True) -> EglDevice | None:
    if named := next((device for device in nvidia if gpu_of(device, gpus) == gpu), None):
        return named
    number = _cuda_number(gpu, gpus) if by_number else None
    return next((each for each in nvidia if number is not None and each.cuda == number and not each.uuid), None)


def _by_number(entries: list[str], place: int, nvidia: list[EglDevice], number: int | None) -> EglDevice | None:
    """Some drivers give each device its number among all the GPUs, and others its place among the visible ones."""
    entry, numbers = entries[place], {device.cuda: device for device in nvidia if device.cuda is not None}
    if not entry.isdecimal() and (named := [d for d in nvidia if d.uuid and f"GPU-{d.uuid}".startswith(entry)]):
        return named[0] if len(named) == 1 else None
    number = int(entry) if entry.isdecimal() else number
    are_all_there = all(each.isdecimal() and int(each) in numbers for each in entries)
    if (
        set(numbers) == set(range(len(entries)))
        and not are_all_there
        and (number is None or len(nvidia) > len(numbers))
    ):
        return numbers[place]
    if len(nvidia) == len(entries) == 1:
        return nvidia[0]  # the scheduler has hidden the others
    return None if number is None else numbers.get(number)


def in_mig_mode(gpu: Gpu) -> Finding:
    return not_checked(f"{gpu} is in MIG mode, in which it has no graphics", MIG_FIX, "warning")


def _unlisted(gpu: Gpu) -> Finding:
    return in_mig_mode(gpu) if gpu.is_partitioned else not_checked(f"{gpu} is there for CUDA, and EGL does not list it")


def _lost(lost: Mapping[int, str]) -> list[Finding]:
    return [not_checked(f"GPU {index} does not answer: {why}") for index, why in lost.items()]
