"""From the merged nodes to a report's fields and its exit code."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from render_check.baseline import Baseline, compare_with, limits_of, scenes_of
from render_check.cluster.merge import GpuResult, Merger
from render_check.cluster.outliers import mark_odd
from render_check.cluster.request import first_few
from render_check.devices.backends import is_hardware
from render_check.findings import Exit, Finding
from render_check.grouping import grouped
from render_check.matrix.options import Options
from render_check.soak.device_soak import PATTERN as SOAK
from render_check.soak.verdicts import meaning
from render_check.wording import counted

# The first that is found decides.
_EXITS = {
    "bad-report": Exit.BAD_INPUT,
    "gpu-fault": Exit.FAULT,
    "regression": Exit.FAULT,
    "node-unchecked": Exit.UNCHECKED,
}


def _names(findings: list[Finding], separator: str) -> str:
    return first_few([found.message.partition(separator)[0] for found in findings])


def _natural(name: str) -> str:
    """So that node2 comes before node10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _soaks(sound: list[GpuResult]) -> list[str]:
    """The least count and not the sum, since one GPU's frames say nothing of another's."""
    counts = [gpu.soaked_frames for gpu in sound if gpu.soaked_frames]
    if not counts:
        return []
    return [f"{len(counts)} of them passed a soak, the shortest with {meaning({'checked': min(counts), 'faulty': 0})}"]


def conclude(
    merger: Merger,
    environment: dict[str, Any],
    baseline: Baseline | None,
    *,
    complete: bool,
    only_these: bool = False,
    options: Options | None = None,
    soaked: bool = False,
) -> tuple[Exit, dict[str, Any]]:
    """With `only_these`, the user named the nodes, so the baseline's others are not missed.

    `options` are those of the check on each node, where they are known, and `soaked` says if a soak followed it.
    """
    nodes, profiles = sorted(merger.nodes, key=lambda node: _natural(node.name)), list(merger.profiles)
    findings = sorted(merger.findings, key=lambda found: (found.code != "gpu-fault", _natural(found.message[:80])))
    findings += mark_odd(nodes, list(profiles))
    environment = {**environment, "scenes": sorted(merger.scenes or ())}
    fields = {"environment": environment, "nodes": list(map(asdict, nodes)), "profiles": profiles, "complete": complete}
    difference = None
    if baseline and complete:
        # A node that was not checked is reported as such, and has no case that got worse.
        silent = {node.name for node in nodes if not node.gpus}
        known = {place.partition(" ")[0] for place, _, _ in baseline.statuses}
        names = ({node.name for node in nodes} | (set() if only_these else known)) - silent
        only = limits_of(options) if options else (set(), set(), set())
        if soaked:
            only[2].add(SOAK)
        difference = compare_with(
            baseline,
            {"kind": "merged", **fields},
            only=only,
            nodes=names,
            scenes=scenes_of(options) if options else merger.scenes,
            conclusive=not any(node.problem for node in nodes if node.gpus),
        )
        findings += difference.findings()
    by_code = grouped(findings, lambda found: found.code)
    sound = [gpu for node in nodes for gpu in node.gpus if gpu.status == "ok"]
    parts: dict[str, Callable[[list[Finding]], str]] = {
        "gpu-fault": lambda found: f"{_names(found, ': ')} failed",
        "regression": lambda found: found[0].message.partition(": ")[0],
        "node-unchecked": lambda found: f"{_names(found, ' was not checked')} not checked",
        "node-left-out": lambda found: f"{_names(found, ' was not checked')} left out",
        "bad-report": lambda found: f"{counted(len(found), 'report')} cannot be read",
        "odd-one-out": lambda found: f"odd: {_names(found, ': ')}",
    }
    told = [tell(by_code[code]) for code, tell in parts.items() if code in by_code]
    told += [f"{counted(len(sound), 'device renders', 'devices render')} correctly, on {counted(len(nodes), 'node')}"]
    if software := sum(not is_hardware(gpu.renderer) for gpu in sound):
        told += ["all in software, so no GPU is among them" if software == len(sound) else f"{software} in software"]
    told += _soaks(sound)
    code = next(
        (code for name, code in _EXITS.items() if name in by_code), Exit.SOUND if complete and sound else Exit.UNCHECKED
    )
    return code, {
        **fields,
        "findings": findings,
        "headline": "; ".join(told),
        "baseline": difference,
        "pictures": merger.picture_budget.pictures,
    }
