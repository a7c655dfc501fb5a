"""Which physical GPU an EGL device is, and which ones CUDA would use."""

from collections.abc import Mapping, Sequence

from render_check.doctor.facts import Attempt, Device, Facts
from render_check.nvidia import Gpu

_OTHER_GPU_LISTS = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")


def gpu_of(device: Device, gpus: Sequence[Gpu]) -> Gpu | None:
    """Never by its CUDA number: drivers differ on whether that counts all GPUs or the visible ones."""
    for gpu in gpus:
        if (device.uuid and gpu.uuid.endswith(device.uuid)) or (device.pci and device.pci == gpu.pci):
            return gpu
    return gpus[0] if len(gpus) == 1 and "NVIDIA" in device.renderer else None


def cuda_gpus(variables: Mapping[str, str], gpus: Sequence[Gpu]) -> list[Gpu] | None:
    """In CUDA's order. None if that cannot be told: unlike GPUs are by default counted from the fastest."""
    gpus = sorted(gpus, key=lambda gpu: gpu.pci)  # NVML promises no order
    by_address = variables.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" or len({gpu.name for gpu in gpus}) < 2
    if "CUDA_VISIBLE_DEVICES" not in variables:
        return list(gpus) if by_address else None
    found: list[Gpu] = []
    for word in map(str.strip, variables["CUDA_VISIBLE_DEVICES"].split(",")):
        if word.isdecimal() and not by_address:
            return None
        matches = list(gpus[int(word) :][:1]) if word.isdecimal() else [gpu for gpu in gpus if _names(word, gpu)]
        if len(matches) != 1:
            break  # CUDA stops at the first entry that it cannot use
        found += matches
    return found


def _names(word: str, gpu: Gpu) -> bool:
    """A UUID or the start of one, a MIG instance's, or the older MIG-GPU-UUID/instance/slice."""
    if word.startswith("MIG-GPU-"):
        word = word.removeprefix("MIG-").partition("/")[0]
    return len(word) > len("GPU-") and any(uuid.startswith(word) for uuid in (gpu.uuid, *gpu.instances))


def held_devices(facts: Facts) -> list[Device]:
    """The working EGL devices that this job is known to hold, with CUDA's first in front."""
    working = [device for device in facts.devices if device.working_gpu or (device.renderer and not facts.has_gpu)]
    if not facts.has_nvidia:
        # How AMD's and Intel's GPUs are numbered there is not known here.
        return [] if len(working) > 1 and any(name in facts.variables for name in _OTHER_GPU_LISTS) else working
    if "CUDA_VISIBLE_DEVICES" not in facts.variables:
        # Slurm sets it in every job that asked for a GPU.
        return [] if "SLURM_JOB_ID" in facts.variables else working
    held = cuda_gpus(facts.variables, facts.gpus) or []
    return [device for gpu in held for device in working if gpu_of(device, facts.gpus) == gpu]


def on_other_gpus(facts: Facts) -> list[str]:
    """The APIs that render on a GPU which this job is not known to hold."""
    others = {device.index for device in facts.devices if device.working_gpu and device not in held_devices(facts)}
    return [attempt.api for attempt in facts.attempts if attempt.device in others]


def numbers_for(device: Device, facts: Facts) -> list[str]:
    """What MUJOCO_EGL_DEVICE_ID may have to be: libraries count in EGL's order, or the visible GPUs, or all."""
    gpu = gpu_of(device, facts.gpus)
    return list(dict.fromkeys(map(str, [device.index, 0, gpu.index] if gpu else [device.index])))


def apart_from_cuda(facts: Facts) -> list[tuple[Attempt, Gpu, Gpu]]:
    """Each API that renders on another GPU than CUDA's first, with the two GPUs."""
    cuda = cuda_gpus(facts.variables, facts.gpus)
    physical: dict[int | None, Gpu | None] = {device.index: gpu_of(device, facts.gpus) for device in facts.devices}
    used = [(attempt, physical.get(attempt.device)) for attempt in facts.attempts]
    return [(attempt, gpu, cuda[0]) for attempt, gpu in used if cuda and gpu and gpu != cuda[0]]
