"""One srun for each node. Slurm queues them, and gives each its node's GPUs."""

from __future__ import annotations

import json
import math
import os
import re
import secrets
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from render_check.cluster.node import Answer, answer_from
from render_check.cluster.request import Request, first_few
from render_check.cluster.slurm_nodes import SINFO_FORMAT, SlurmNode, count_gpus, parse_job, parse_sinfo
from render_check.findings import CannotCheck, InputError
from render_check.isolation.commands import run_command

# Each takes an srun process, a thread and two files here.
MAX_NODES = 2000
_QUERY_SECONDS = 30.0
# The queue is read ever more rarely, to spare Slurm's controller.
_FIRST_QUEUE_GAP, _LONGEST_QUEUE_GAP = 2.0, 60.0
_CORES_FOR_EACH_GPU = 2
# srun takes these of a job's variables for its own options, and they are meant for all the job's tasks and nodes.
_JOB_WIDE = re.compile(r"SLURM_(GPUS(_PER_\w+)?|\w+_PER_GPU|TRES_PER_TASK|(GPU|TRES)_BIND|GRES|NTASKS_PER_\w+)")


@dataclass(frozen=True)
class SlurmOptions:
    python: str
    partition: str = ""
    srun_arguments: tuple[str, ...] = ()
    wake: bool = False


def _ask(*command: str) -> str:
    answered = run_command(command, _QUERY_SECONDS)
    if answered.returncode != 0:
        raise CannotCheck(f"{command[0]} failed: {answered.err.strip() or 'it did not answer'}")
    return answered.out


def _hosts(ranges: str) -> list[str]:
    return _ask("scontrol", "show", "hostnames", ranges).split()


def _nodes(request: Request, partition: str) -> list[SlurmNode]:
    if missing := [name for name in ("sinfo", "srun", "scancel", "scontrol") if not shutil.which(name)]:
        raise CannotCheck(f"{missing[0]} is not on the PATH; run this on one of the Slurm cluster's login nodes")
    wanted = request.nodes or os.environ.get("SLURM_JOB_NODELIST", "")
    limits = [f"--nodes={wanted}"] * bool(wanted) + [f"--partition={partition}"] * bool(partition)
    listing = _ask("sinfo", "--Node", "--noheader", f"--format={SINFO_FORMAT}", *limits)
    nodes = parse_sinfo(listing, math.ceil(request.deadline / 60))
    if not nodes:
        raise InputError(f"sinfo {' '.join(limits)} lists 0 nodes")
    if unknown := sorted(set(_hosts(wanted) if request.nodes else ()) - {node.name for node in nodes}):
        raise InputError(f"sinfo {' '.join(limits)} does not list {', '.join(unknown)}")
    if job := os.environ.get("SLURM_JOB_ID"):
        shares = parse_job(_ask("scontrol", "show", "job", "--details", job))
        held = {name: count_gpus(resources) for ranges, resources in shares.items() for name in _hosts(ranges)}
        if outside := [node.name for node in nodes if node.name not in held]:
            raise InputError(f"this runs in job {job}, which does not hold {', '.join(outside)}")
        nodes = [replace(each, gpu_types=held[each.name][0], slices=held[each.name][1]) for each in nodes]
    chosen = request.among(nodes)
    return chosen + [node for node in nodes if node.slices and node not in chosen]


def _resources(node: SlurmNode, deadline: float) -> list[str]:
    options = [f"--nodelist={node.name}", "--nodes=1", "--ntasks=1", *[f"--gres={node.gres}"] * bool(node.gpus)]
    if "SLURM_JOB_ID" in os.environ:
        # srun then starts a step, which would otherwise wait for the job's shell.
        return [*options, "--overlap", f"--time={math.ceil(deadline / 60)}"]
    # A job that asks for more time than its partition allows waits for ever.
    minutes = int(min(math.ceil(deadline / 60), node.most_minutes))
    cores = min(node.cores, _CORES_FOR_EACH_GPU * max(1, node.gpus))
    return [*options, f"--partition={node.partition}", f"--cpus-per-task={cores}", f"--time={max(1, minutes)}"]


def _passed_over(node: SlurmNode, request: Request, options: SlurmOptions) -> Answer | None:
    if node.slices and not node.gpus:
        return Answer(node.name, problem="it has only MIG slices, which have no graphics", left_out=True)
    if "SLURM_JOB_ID" in os.environ:
        return None  # the job is running on it, whatever else Slurm has planned
    has_reservation = any(word.startswith("--reservation") for word in options.srun_arguments)
    if problem := node.why_unusable(may_use_reserved=has_reservation):
        return Answer(node.name, problem=problem)
    if node.is_asleep and not (options.wake or request.nodes):
        return Answer(node.name, problem="it is powered down, and only --wake or --nodes starts it", left_out=True)
    return None


def _held_back(job: str, request: Request) -> dict[str, str]:
    """By node, Slurm's reason for each of these jobs that is still in its queue."""
    if not shutil.which("squeue"):
        return {}
    query = ["squeue", f"--name={job}", "--states=PENDING", "--noheader", "--format=%n|%r"]
    rows = (line.partition("|") for line in run_command(query, _QUERY_SECONDS, request.cancelled).out.splitlines())
    return {node: reason for node, _, reason in sorted(rows) if reason != "None"}


def run_on_slurm(request: Request, options: SlurmOptions) -> None:
    nodes, job = _nodes(request, options.partition), f"render-check-{secrets.token_hex(4)}"
    passed_over = {node.name: answer for node in nodes if (answer := _passed_over(node, request, options))}
    working = [node for node in nodes if node.name not in passed_over]
    if len(working) > MAX_NODES:
        raise InputError(f"there are {len(working)} nodes to check; it takes up to {MAX_NODES} at a time")
    for answer in passed_over.values():
        request.on_answer(answer, len(nodes))
    request.announce([node.name for node in working])
    if asleep := [node.name for node in working if node.is_asleep]:
        request.say(f"waking {first_few(asleep)}")
    deadline = time.monotonic() + request.deadline
    reasons: dict[str, str] = {}
    environment = {name: value for name, value in os.environ.items() if not _JOB_WIDE.fullmatch(name)}

    def check(node: SlurmNode) -> Answer:
        srun = ["srun", f"--job-name={job}", *_resources(node, request.deadline), *options.srun_arguments]
        commands = json.dumps(request.commands_for(node.gpus))
        task = [options.python, "-m", "render_check.cluster.node", str(request.deadline), commands]
        finished = run_command([*srun, *task], deadline - time.monotonic(), request.cancelled, environment)
        if finished.returncode is not None:
            return answer_from(node.name, finished.err + finished.out, "its job ended with no report")
        waiting = "queued and waiting" in finished.err and "has been allocated" not in finished.err
        why = "it fell silent"
        if "*" in node.state:
            why = "Slurm gets no answer from it"
        elif waiting:
            why = "it was still waking" if node.is_asleep else "it was busy, or the job was held back"
            why += f" (Slurm's last reason: {reasons[node.name]})" if node.name in reasons else ""
        return Answer(node.name, problem=f"{request.too_late}; {why}")

    try:
        with ThreadPoolExecutor(max(1, len(working))) as pool:
            checks = [pool.submit(lambda node: request.on_answer(check(node), len(nodes)), node) for node in working]
            gap = _FIRST_QUEUE_GAP
            while wait(checks, gap).not_done:
                held, gap = _held_back(job, request), min(2 * gap, _LONGEST_QUEUE_GAP)
                if held.items() - reasons.items():
                    request.say(f"waiting for {first_few([f'{node} ({why})' for node, why in held.items()])}")
                reasons.update(held)
            for each in checks:
                each.result()  # raises what its thread raised
    finally:
        # srun cancels its own job when it is told to stop, but not if it had to be killed.
        run_command(["scancel", f"--name={job}"], _QUERY_SECONDS)
