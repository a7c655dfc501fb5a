"""What Slurm says of its nodes and of the job that this runs in, and whether a node can be checked. No processes."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from render_check.grouping import grouped

SINFO_FORMAT = "%N|%T|%P|%c|%G|%a|%l"
_UNUSABLE = re.compile(r"down|drain|fail|inval|maint|future|unk|reboot|[$@^]")
# As sinfo marks a node that is powered down, or is about to be.
_ASLEEP = re.compile(r"[~%!]|power(ed|ing)?_down")
# Older versions give a job's GPUs no count, but their indexes or a CNT.
_GPUS = re.compile(r"(?:^|,)gpu((?::[^:,(]+)*?)(?::(\d+)(?=$|[,(])|(?=\((?:IDX:([\d,-]+)|CNT:(\d+))))")
_MIG_SLICE = re.compile(r"\dg\.\d+gb")


@dataclass(frozen=True)
class SlurmNode:
    name: str
    state: str
    partition: str
    cores: int
    # By type, or under "" where it has none. Only whole GPUs, as a MIG slice cannot render.
    gpu_types: dict[str, int]
    slices: int = 0
    partition_state: str = "up"
    most_minutes: float = math.inf

    @property
    def gpus(self) -> int:
        return sum(self.gpu_types.values())

    @property
    def gres(self) -> str:
        """What to ask for. Beside slices, only the types keep Slurm from handing those out."""
        by_type = ",".join(f"gpu:{kind}:{count}" for kind, count in self.gpu_types.items() if kind)
        return by_type if self.slices and by_type else f"gpu:{self.gpus}"

    @property
    def is_asleep(self) -> bool:
        return bool(_ASLEEP.search(self.state))

    def why_unusable(self, *, may_use_reserved: bool) -> str:
        state = _ASLEEP.sub("", self.state)
        if _UNUSABLE.search(state) or ("reserved" in state and not may_use_reserved):
            return f"Slurm says that it is {self.state}"
        return "" if self.partition_state == "up" else f"its partition {self.partition} is {self.partition_state}"


def count_gpus(resources: str) -> tuple[dict[str, int], int]:
    """The whole GPUs by type, and the number of MIG slices."""
    whole: dict[str, int] = {}
    slices = 0
    for words, number, indexes, total in _GPUS.findall(resources):
        spans = [each.split("-") for each in indexes.split(",") if each]
        count = int(number or total or sum(int(span[-1]) - int(span[0]) + 1 for span in spans))
        kind = words.replace(":no_consume", "").lstrip(":")
        if _MIG_SLICE.search(kind):
            slices += count
        elif count:
            whole[kind] = whole.get(kind, 0) + count
    return whole, slices


def _minutes(limit: str) -> float:
    """Of "infinite", or [days-][hours:]minutes:seconds."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", limit)
    return (int(match[1] or 0) * 24 + int(match[2] or 0)) * 60 + int(match[3]) if match else math.inf


def parse_sinfo(output: str, minutes: int) -> list[SlurmNode]:
    """A node has a line for each of its partitions. Of those that can run a job this long, the default is taken."""
    rows = [list(map(str.strip, line.split("|"))) for line in output.splitlines()]
    nodes = []
    for its_rows in grouped(
        (row for row in rows if len(row) == SINFO_FORMAT.count("|") + 1), lambda row: row[0]
    ).values():
        best = max(its_rows, key=lambda row: (row[5] == "up", min(_minutes(row[6]), minutes), row[2].endswith("*")))
        name, state, partition, cores, resources, available, limit = best
        whole, slices = count_gpus(resources)
        nodes.append(
            SlurmNode(
                name, state, partition.rstrip("*"), int(cores.rstrip("+")), whole, slices, available, _minutes(limit)
            )
        )
    return nodes


def parse_job(output: str) -> dict[str, str]:
    """From `scontrol show job --details`: by range of nodes, the resources that the job holds on each."""
    return dict(re.findall(r"^\s*Nodes=(\S+) .*GRES(?:_IDX)?=(\S*)", output, re.MULTILINE))
