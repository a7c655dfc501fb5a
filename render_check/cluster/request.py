"""What the user asked of a cluster, and which of its nodes that means."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from render_check.cluster.node import Answer

_MOST_NAMED = 3


class _Node(Protocol):
    @property
    def gpus(self) -> int: ...


Node = TypeVar("Node", bound=_Node)


def first_few(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)


@dataclass(frozen=True)
class Request:
    # For the check on each node.
    arguments: list[str]
    deadline: float
    # Called with each node's answer, and how many nodes there are.
    on_answer: Callable[[Answer, int], None]
    # Called with a line for the user, while the nodes have not answered yet.
    say: Callable[[str], None]
    nodes: str = ""
    cancelled: threading.Event = field(default_factory=threading.Event)
    # For the soak that follows it. Empty for none.
    soak_arguments: list[str] = field(default_factory=list)

    def commands_for(self, gpus: int) -> list[list[str]]:
        """For a node on which the job holds so many GPUs. The user's own arguments come last, and so win."""
        every_gpu = ["--device", "all", *["--require-gpu"] * bool(gpus)]
        if gpus and not any(word.startswith("--device") for word in self.arguments):
            every_gpu += ["--expect-gpus", str(gpus)]
        soak = ["soak", *every_gpu, *self.soak_arguments]
        return [[*every_gpu, *self.arguments], *[soak] * bool(self.soak_arguments)]

    def among(self, nodes: list[Node]) -> list[Node]:
        """Where there are GPUs, login and CPU nodes are left out, unless they were named."""
        return nodes if self.nodes else [node for node in nodes if node.gpus] or nodes

    def announce(self, names: list[str]) -> None:
        if names:
            self.say(f"checking {first_few(names)}; a busy node is waited for, up to {self.deadline:g} s")

    @property
    def too_late(self) -> str:
        return "the run was interrupted" if self.cancelled.is_set() else f"no report within {self.deadline:g} s"
