"""One srun for each node. Slurm queues them, and gives each its node's GPUs."""

from __future__ import annotations

import math
import os
import re
import secrets
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from render_check.cluster.node import Answer, answer_from, arguments_for
from render_check.cluster.request import Request
from render_check.findings import CannotCheck, InputError
from render_check.isolation.commands import run_command

# Each takes an srun process, a thread and two files here.
MAX_NODES = 2000
_QUERY_SECONDS = 30.0
_CORES_FOR_EACH_GPU = 2
_UNUSABLE = re.compile(r"down|drain|fail|inval|maint|future|unk")
_GPUS = re.compile(r"(?:^|,)gpu(?::[^:,(]+)*?:(\d+)(?=$|[,(])")


@dataclass(frozen=True)
class SlurmNode:
    name: str
    state: str
    partition: str
    cores: int
    gpus: int


def parse_sinfo(output: str) -> list[SlurmNode]:
    """A node has a line for each of its partitions. The default one, marked *, is preferred."""
    nodes: dict[str, SlurmNode] = {}
    for line in output.splitlines():
        if line.count("|") == 4:
            name, state, partition, cores, resources = map(str.strip, line.split("|"))
            if name not in nodes or partition.endswith("*"):
                gpus = sum(map(int, _GPUS.findall(resources)))
                nodes[name] = SlurmNode(name, state, partition.rstrip("*"), int(cores.rstrip("+")), gpus)
    return list(nodes.values())


def _nodes(request: Request, partition: str) -> list[SlurmNode]:
    if missing := [name for name in ("sinfo", "srun", "scancel", "scontrol") if not shutil.which(name)]:
        raise CannotCheck(f"{missing[0]} is not on the PATH; run this on one of the Slurm cluster's login nodes")
    wanted = request.nodes or os.environ.get("SLURM_JOB_NODELIST", "")
    limits = [f"--nodes={wanted}"] * bool(wanted) + [f"--partition={partition}"] * bool(partition)
    listed = run_command(["sinfo", "--Node", "--noheader", "--format=%N|%T|%P|%c|%G", *limits], _QUERY_SECONDS)
    if listed.returncode != 0:
        raise CannotCheck(f"sinfo failed: {listed.err.strip() or 'it did not answer'}")
    nodes = request.among(parse_sinfo(listed.out))
    if not 0 < len(nodes) <= MAX_NODES:
        raise InputError(f"sinfo {' '.join(limits)} lists {len(nodes)} nodes; it takes 1 to {MAX_NODES} at a time")
    named = run_command(["scontrol", "show", "hostnames", wanted], _QUERY_SECONDS).out.split() if request.nodes else []
    if unknown := sorted(set(named) - {node.name for node in nodes}):
        raise InputError(f"sinfo {' '.join(limits)} does not list {', '.join(unknown)}")
    return nodes


def _resources(node: SlurmNode, deadline: float) -> list[str]:
    options = [f"--nodelist={node.name}", "--nodes=1", "--ntasks=1", f"--time={math.ceil(deadline / 60)}"]
    if "SLURM_JOB_ID" in os.environ:
        # srun then starts a step, which gets what the job holds, may ask for no more, and would wait for its shell.
        return [*options, "--overlap"]
    cores = min(node.cores, _CORES_FOR_EACH_GPU * max(1, node.gpus))
    options += [f"--partition={node.partition}", f"--cpus-per-task={cores}"]
    return [*options, f"--gres=gpu:{node.gpus}"] if node.gpus else options


def run_on_slurm(request: Request, python: str, partition: str, srun_arguments: list[str]) -> None:
    nodes, job = _nodes(request, partition), f"render-check-{secrets.token_hex(4)}"
    deadline = time.monotonic() + request.deadline

    def check(node: SlurmNode) -> Answer:
        if _UNUSABLE.search(node.state):
            return Answer(node.name, problem=f"Slurm says that it is {node.state}")
        srun = ["srun", f"--job-name={job}", *_resources(node, request.deadline), *srun_arguments]
        task = [
            python,
            "-m",
            "render_check.cluster.node",
            str(request.deadline),
            *arguments_for(node.gpus, request.arguments),
        ]
        finished = run_command([*srun, *task], deadline - time.monotonic(), request.cancelled)
        if finished.returncode is not None:
            return answer_from(node.name, finished.err + finished.out, "its job ended with no report")
        waiting = "queued and waiting" in finished.err and "has been allocated" not in finished.err
        why = "Slurm gets no answer from it" if "*" in node.state else "it was busy" if waiting else "it fell silent"
        return Answer(node.name, problem=f"{request.too_late}; {why}")

    try:
        with ThreadPoolExecutor(len(nodes)) as pool:
            list(pool.map(lambda node: request.on_answer(check(node), len(nodes)), nodes))
    finally:
        # srun cancels its own job when it is told to stop, but not if it had to be killed.
        run_command(["scancel", f"--name={job}"], _QUERY_SECONDS)
