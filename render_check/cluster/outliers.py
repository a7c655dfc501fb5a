"""The odd ones out: GPUs that differ from most others of their model."""

from __future__ import annotations

import re
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Tuple, TypeVar

from render_check.cluster.merge import GpuResult, NodeResult
from render_check.findings import Finding, finding
from render_check.grouping import grouped
from render_check.wording import counted

Item = TypeVar("Item")
Member = Tuple[NodeResult, GpuResult]

# Neighbours' load can double a frame's time on a sound GPU.
_SLOW_FACTOR = 3
_LIBRARIES = ("mujoco", "dm-control", "gymnasium", "subject")


def _unlike_most(items: Sequence[Item], key: Callable[[Item], Hashable]) -> Iterator[tuple[Item, Hashable, int]]:
    """Each item outside a majority of at least two, with the majority's value and size."""
    for usual, count in Counter(map(key, items)).most_common(1):
        if count >= 2 and count > len(items) / 2:
            yield from ((item, usual, count) for item in items if key(item) != usual)


def mark_odd(nodes: list[NodeResult], profiles: list[Sequence[Sequence[str]]]) -> list[Finding]:
    findings = []

    def mark(member: Member, how: str, text: str) -> None:
        node, gpu = member
        node.notable = True
        gpu.odd += [how] * (how not in gpu.odd)
        findings.append(finding("odd-one-out", f"{node.name} {gpu.place}: {text}", severity="warning"))

    def model(member: Member) -> str:
        return re.sub(r" \(.*", "", member[1].renderer)  # Mesa adds its LLVM's version

    members = [(node, gpu) for node in nodes for gpu in node.gpus]
    for peers in grouped(members, model).values():
        for member, usual, count in _unlike_most(peers, lambda member: member[1].gl_version):
            mark(member, "driver", f"its driver is {member[1].gl_version}, and {count} others have {usual}")
        timed = [member for member in peers if member[1].frame_seconds]
        typical = statistics.median_low(gpu.frame_seconds or 0 for _, gpu in timed) if timed else 0
        for member in timed:
            if (ratio := (member[1].frame_seconds or 0) / typical) > _SLOW_FACTOR:
                mark(member, "speed", f"a frame takes {ratio:.1f} times as long as is usual for this model")
    sound = [member for member in members if member[1].status == "ok"]
    cases = [hash(tuple(case[:2] for case in map(tuple, profile))) for profile in profiles]

    def stack(member: Member) -> Hashable:
        node, gpu = member
        return gpu.renderer, gpu.gl_version, cases[gpu.profile], *map(node.facts.get, _LIBRARIES)

    for peers in grouped(sound, stack).values():
        for member, _, count in _unlike_most(peers, lambda member: member[1].picture):
            mark(member, "picture", f"it passes, but its pixels are not those of {count} others with the same driver")
        for member, _, count in _unlike_most(peers, lambda member: member[1].profile):
            mark(member, "hazards", f"its hazards end differently from those of {count} others with the same driver")
    for peers in grouped([(node, node.gpus[0]) for node in nodes if node.gpus], model).values():
        for member, usual, count in _unlike_most(peers, lambda member: len(member[0].gpus)):
            mark(
                member, "count", f"the node has {counted(len(member[0].gpus), 'GPU')}, and {count} others have {usual}"
            )
    return findings
