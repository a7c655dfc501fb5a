"""Which physical GPU an EGL device is, and which ones CUDA would use. The three count in different orders."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from render_check.devices.egl import EglDevice
from render_check.devices.nvidia import Gpu


def gpu_of(device: EglDevice, gpus: Sequence[Gpu]) -> Gpu | None:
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
        word = word[len("MIG-") :].partition("/")[0]
    return len(word) > len("GPU-") and any(uuid.startswith(word) for uuid in (gpu.uuid, *gpu.instances))
