"""One reading of this process and its children, from inside."""

from __future__ import annotations

import ctypes

import psutil

from render_check.devices.nvidia import Nvml, used_by
from render_check.memory.events import Reading
from render_check.memory.sampling import Tree, free_ram


class Sampler:
    def __init__(self) -> None:
        self._tree, self._nvml = Tree([psutil.Process()]), Nvml()
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _pad: None)
        self._listed = False

    def gpus_that_may_be(self, uuid: str | None) -> list[int]:
        """By NVML's index, the GPU of an EGL device's UUID, or else the only one."""
        gpus = self._nvml.gpus()
        return [gpu.index for gpu in gpus if len(gpus) == 1 or (uuid and gpu.uuid.endswith(uuid))]

    def read(self, *, trim: bool = True) -> Reading:
        # Freed pages that the allocator still holds would hide a small leak, and what a collection gives back.
        if trim:
            self._trim(0)
        self._tree.discover()
        processes, usage = self._tree.read(), self._nvml.usage()
        gpu = used_by(usage, processes)
        # Once the driver has listed this process, its absence does mean none.
        self._listed |= gpu is not None
        return {
            "ram": sum(each["ram"] + each["shared"] for each in processes.values()),
            "descriptors": sum(each.get("descriptors", 0) for each in processes.values()),
            "threads": sum(each["threads"] for each in processes.values()),
            "gpu": (gpu or 0) if self._listed else None,
            "free_ram": free_ram(),
            "descriptor_limit": self._tree.descriptor_limit(psutil.Process().pid),
            "devices": [
                {"index": each.index, "used": each.used, "free": each.free, "own": used_by([each], processes)}
                for each in usage
            ],
        }
