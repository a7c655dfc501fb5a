"""What NVIDIA's management library says about the GPUs. It loads neither GL nor CUDA, and changes nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pynvml


@dataclass(frozen=True)
class GpuUse:
    """In bytes. The first three are None where the driver does not say, as under MIG or with unified memory."""

    index: int
    total: int | None
    used: int | None
    free: int | None
    # By pid, as the driver knows it: in a container that may be the host's, or there may be no rows at all.
    processes: dict[int, int]


@dataclass(frozen=True)
class Gpu:
    # As nvidia-smi counts.
    index: int
    name: str
    uuid: str
    pci: str
    # The UUIDs of its MIG instances.
    instances: tuple[str, ...] = ()
    mig_mode: bool = False

    def __str__(self) -> str:
        return f"GPU {self.index} ({self.name}, {self.uuid})"

    @property
    def is_partitioned(self) -> bool:
        return self.mig_mode or bool(self.instances)


class Nvml:
    def __init__(self) -> None:
        self.handles: dict[int, Any] = {}
        # Why there is nothing to read.
        self.problem = ""
        # By index, why a GPU that the driver counts does not answer.
        self.lost: dict[int, str] = {}
        try:
            pynvml.nvmlInit()
            for index in range(pynvml.nvmlDeviceGetCount()):
                try:
                    self.handles[index] = pynvml.nvmlDeviceGetHandleByIndex(index)
                except pynvml.NVMLError as error:
                    # A scheduler may deny access to the GPUs of other jobs.
                    if error.value != pynvml.NVML_ERROR_NO_PERMISSION:
                        self.lost[index] = str(error)
        except pynvml.NVMLError as error:
            self.problem = str(error) if "NVML" in str(error) else f"NVML: {error}"

    def driver(self) -> str:
        with contextlib.suppress(pynvml.NVMLError):
            return _text(pynvml.nvmlSystemGetDriverVersion())
        return ""

    def gpus(self) -> list[Gpu]:
        found = []
        for index, handle in self.handles.items():
            pci = ""
            with contextlib.suppress(pynvml.NVMLError):
                pci = _text(pynvml.nvmlDeviceGetPciInfo(handle).busId)[-12:].lower()
            try:
                name, uuid = _text(pynvml.nvmlDeviceGetName(handle)), _text(pynvml.nvmlDeviceGetUUID(handle))
                found.append(Gpu(index, name, uuid, pci, _instances(handle), _is_in_mig_mode(handle)))
            except pynvml.NVMLError as error:
                self.lost[index] = str(error)
        return found

    def usage(self) -> list[GpuUse]:
        found = []
        for index, handle in self.handles.items():
            amounts = None, None, None
            with contextlib.suppress(pynvml.NVMLError):
                memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
                amounts = memory.total, memory.used, memory.free
            found.append(GpuUse(index, *amounts, _processes(handle)))
        return found


def _text(value: str | bytes) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _is_in_mig_mode(handle: Any) -> bool:
    with contextlib.suppress(pynvml.NVMLError):
        return bool(pynvml.nvmlDeviceGetMigMode(handle)[0])
    return False


def _instances(handle: Any) -> tuple[str, ...]:
    uuids = []
    with contextlib.suppress(pynvml.NVMLError):
        for slot in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
            with contextlib.suppress(pynvml.NVMLError):
                uuids.append(_text(pynvml.nvmlDeviceGetUUID(pynvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot))))
    return tuple(uuids)


def _processes(handle: Any) -> dict[int, int]:
    used: dict[int, int] = {}
    for row in [*_rows(handle, "Graphics"), *_rows(handle, "Compute")]:
        if row.usedGpuMemory:
            # A process that does both is in both lists, each time with its whole use.
            used[row.pid] = max(used.get(row.pid, 0), row.usedGpuMemory)
    return used


def _rows(handle: Any, kind: str) -> list[Any]:
    # The plain name calls the newest version of the query, which an older driver lacks. That is no NVMLError.
    for version in ("", "_v2"):
        with contextlib.suppress(Exception):
            if query := getattr(pynvml, f"nvmlDeviceGet{kind}RunningProcesses{version}", None):
                return list(query(handle))
    return []


def used_by(usage: list[GpuUse], pids: Collection[int]) -> int | None:
    """None if the driver lists none of these processes, which does not mean that they use nothing."""
    rows = [used for gpu in usage for pid, used in gpu.processes.items() if pid in pids]
    return sum(rows) if rows else None
