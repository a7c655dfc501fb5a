"""One Ray task pinned to each node, holding all its GPUs."""

from __future__ import annotations

import importlib.util
import logging
import threading
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from render_check.cluster.node import Answer, answer_from, check_here
from render_check.cluster.request import Request
from render_check.findings import CannotCheck, InputError

_CONNECT_SECONDS = 60.0
POLL_SECONDS = 0.3
# Ray's DeathReason for a node that its autoscaler took away, as idle or pre-empted; and for any that was told to end.
_SCALED_AWAY, _EXPECTED = (3, 4), 1


@dataclass(frozen=True)
class RayNode:
    id: str
    name: str
    alive: bool
    cores: float
    gpus: int
    why_dead: str


def _was_scaled_away(record: dict[str, Any]) -> bool:
    """The first autoscaler gives the same reason as any SIGTERM, and only the message tells them apart."""
    reason, message = record.get("DeathReason"), record.get("DeathReasonMessage") or ""
    return reason in _SCALED_AWAY or (reason == _EXPECTED and "autoscaler" in message.lower())


def parse_nodes(records: list[dict[str, Any]]) -> list[RayNode]:
    """Ray remembers every node that it ever had. One that came back, or was scaled away, is not missing."""

    def name(record: dict[str, Any]) -> str:
        named = record.get("NodeName") not in (None, "", record["NodeManagerAddress"])
        return str(record["NodeName"] if named else record["NodeManagerHostname"])

    alive = Counter(name(record) for record in records if record["Alive"])
    dead = {name(r): r for r in records if not r["Alive"] and not _was_scaled_away(r)}
    return [
        RayNode(
            record["NodeID"],
            name(record) + f"-{record['NodeID'][:6]}" * (alive[name(record)] > 1),
            record["Alive"],
            record["Resources"].get("CPU", 0),
            int(record["Resources"].get("GPU", 0)),
            record.get("DeathReasonMessage") or "",
        )
        for record in [*(r for r in records if r["Alive"]), *(r for called, r in dead.items() if not alive[called])]
    ]


def connect(address: str, cancelled: threading.Event, seconds: float = _CONNECT_SECONDS) -> Any:
    """On a thread: ray.init retries a dead address for many minutes, and on the main thread takes over SIGTERM."""
    if importlib.util.find_spec("ray") is None:
        raise CannotCheck("Ray is not installed here; run this in the cluster's own environment")
    import ray

    outcome: list[object] = []

    def attempt() -> None:
        try:
            outcome.append(ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR))
        except Exception as error:
            outcome.append(error)

    threading.Thread(target=attempt, daemon=True).start()
    deadline = time.monotonic() + min(_CONNECT_SECONDS, seconds)
    while not outcome and time.monotonic() < deadline and not cancelled.wait(POLL_SECONDS):
        pass
    if not outcome or isinstance(outcome[0], Exception):
        raise CannotCheck(f"cannot reach the Ray cluster at {address}: {outcome[0] if outcome else 'no answer'}")
    return ray


def _choose(nodes: list[RayNode], request: Request) -> list[RayNode]:
    wanted = set(filter(None, map(str.strip, request.nodes.split(","))))
    if unknown := wanted - {node.name for node in nodes}:
        raise InputError(f"Ray has no node {min(unknown)}; choose from {', '.join(node.name for node in nodes)}")
    if wanted:
        return [node for node in nodes if node.name in wanted]
    # A head with no cores is meant to run nothing. Ray forgets what a dead node had, so that one always counts.
    working = [node for node in nodes if node.alive and (node.cores or node.gpus)]
    return request.among(working) + [node for node in nodes if not node.alive]


def run_on_ray(request: Request, address: str) -> None:
    deadline, ray = time.monotonic() + request.deadline, connect(address, request.cancelled, request.deadline)
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    pending = {}
    try:
        nodes = _choose(parse_nodes(ray.nodes()), request)
        request.announce([node.name for node in nodes if node.alive])
        for node in nodes:
            if not node.alive:
                problem = "Ray says that it is dead" + f" ({node.why_dead})" * bool(node.why_dead)
                request.on_answer(Answer(node.name, problem=problem), len(nodes))
                continue
            task = ray.remote(check_here).options(
                name="render-check",
                num_cpus=min(1, node.cores),
                num_gpus=node.gpus,
                max_retries=0,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False),
            )
            pending[task.remote(request.commands_for(node.gpus), request.deadline)] = node
        while pending and time.monotonic() < deadline and not request.cancelled.is_set():
            for ready in ray.wait(list(pending), num_returns=len(pending), timeout=POLL_SECONDS)[0]:
                name = pending.pop(ready).name
                try:
                    answer = answer_from(name, ray.get(ready, timeout=_CONNECT_SECONDS), "it gave no report")
                except ray.exceptions.RayError as error:
                    answer = answer_from(name, str(error), f"its task failed with {type(error).__name__}")
                request.on_answer(answer, len(nodes))
        for node in pending.values():
            request.on_answer(Answer(node.name, problem=f"{request.too_late}; it was busy or silent"), len(nodes))
    finally:
        for reference in pending:
            ray.cancel(reference, force=True)
        ray.shutdown()
