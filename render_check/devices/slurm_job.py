"""What it means that a Slurm job was given no list of GPUs."""

from __future__ import annotations

import functools
import re
import socket
from collections.abc import Mapping
from typing import Literal

from render_check.isolation.commands import run_command

# Slurm manages no GPUs unless the site has set that up, and every job may then use those that it sees.
Share = Literal["none", "all", "unknown"]
# These say that the job has GPUs, even at a site that has told Slurm not to name them to CUDA.
_GIVEN = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")
_SECONDS = 15.0


def share_of_gpus(variables: Mapping[str, str]) -> Share:
    node = variables.get("SLURMD_NODENAME") or socket.gethostname().partition(".")[0]
    if any(variables.get(name) for name in _GIVEN) or (resources := _resources_of(node)) is None:
        return "unknown"
    return "none" if re.search(r"(^|,)(gpu|shard|mps)\b", resources) else "all"


@functools.lru_cache(maxsize=None)
def _resources_of(node: str) -> str | None:
    try:
        answer = run_command(["scontrol", "show", "node", node], _SECONDS)
    except OSError:
        return None
    found = re.search(r"\bGres=(\S*)", answer.out)
    return found[1] if found and answer.returncode == 0 else None
