"""Reading what a tree of processes uses, and how much room there is."""

from __future__ import annotations

import contextlib
import resource
import sys
from collections.abc import Iterable
from pathlib import Path

import psutil

# The limit and the use, under cgroup v2 and v1, as a container sees its own.
_CGROUP_FILES = (("memory.max", "memory.current"), ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"))
_CGROUPS = Path("/sys/fs/cgroup")


class Tree:
    """A process stays in it until it ends, even if its parent ends first."""

    def __init__(self, roots: Iterable[psutil.Process]) -> None:
        self.processes = {process.pid: process for process in roots}

    def discover(self) -> None:
        """Walks every process of the machine, so it costs more than `read`."""
        parents = {}
        for pid, process in list(self.processes.items()):
            with contextlib.suppress(psutil.Error):
                parents[pid] = process.ppid()
        for pid, parent in parents.items():
            if parent not in parents:
                with contextlib.suppress(psutil.Error):
                    for child in self.processes[pid].children(recursive=True):
                        self.processes.setdefault(child.pid, child)

    def read(self) -> dict[int, dict[str, int]]:
        """By pid. "ram" is the process's own pages, without those that it maps from files or shares."""
        readings = {}
        for pid, process in list(self.processes.items()):
            try:
                memory = process.memory_info()
                if not memory.vms:
                    raise psutil.ZombieProcess(pid)
                reading = {"ram": memory.rss - memory.shared, "shared": memory.shared, "threads": process.num_threads()}
                with contextlib.suppress(psutil.AccessDenied):
                    reading["descriptors"] = process.num_fds()
                readings[pid] = reading
            except psutil.Error:
                del self.processes[pid]
        return readings

    def descriptor_limit(self, pid: int) -> int | None:
        with contextlib.suppress(psutil.Error, KeyError):
            limit = self.processes[pid].rlimit(resource.RLIMIT_NOFILE)[0]
            return limit if limit > 0 else None
        return None


def free_ram(pid: int | None = None) -> int:
    """Within the limit of a container or a scheduler's job, if this process or that one has any."""
    free = psutil.virtual_memory().available
    own = ""
    with contextlib.suppress(OSError):
        own = Path(f"/proc/{pid or 'self'}/cgroup").read_text().partition("0::/")[2].strip()
    for folder in (_CGROUPS / own, *list((_CGROUPS / own).parents)[: len(Path(own).parts)]):
        for limit, used in _CGROUP_FILES:
            with contextlib.suppress(OSError, ValueError):
                left = int((folder / limit).read_text()) - int((folder / used).read_text())
                free = min(free, left + _reclaimable((folder / limit).with_name("memory.stat")))
    return max(0, free)


def address_room(pid: int) -> int:
    """What `ulimit -v` and `ulimit -d` leave a process, which some schedulers set in place of a cgroup."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        memory = process.memory_info()
        used = {resource.RLIMIT_AS: memory.vms, resource.RLIMIT_DATA: memory.data}
        rooms = [max(0, limit - each) for kind, each in used.items() if (limit := process.rlimit(kind)[0]) > 0]
        return min(rooms, default=sys.maxsize)
    return sys.maxsize


def _reclaimable(statistics: Path) -> int:
    with contextlib.suppress(OSError, ValueError):
        rows = dict(line.split() for line in statistics.read_text().splitlines())
        return sum(int(rows.get(name, 0)) for name in ("active_file", "inactive_file"))
    return 0
