"""Many matrix and soak reports as one. Each is reduced as it comes, so memory grows with the GPUs and not the text."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Tuple

from render_check.baseline import facts_of, scenes_in
from render_check.devices.backends import place_of
from render_check.documents import Document, refusing_damage
from render_check.findings import STATUSES, Exit, Finding, InputError, finding
from render_check.report.pictures import PictureBudget, pictures_of
from render_check.soak.device_soak import PATTERN as SOAK
from render_check.soak.verdicts import meaning

# Each case of a GPU: its API, its pattern and its status.
Profile = Tuple[Tuple[str, str, str], ...]
KINDS = ("matrix", "soak")
_PICTURE_BUDGET = 3_000_000
# When a whole cluster breaks, the first few show how.
_MOST_DETAILED_GPUS = 100
_MOST_FAILURES_EACH = 2
_STACK_LENGTH = 4000


@dataclass
class GpuResult:
    # Its place among all the GPUs of the report.
    number: int
    place: str
    renderer: str
    gl_version: str
    uuid: str | None
    # The worst status of the cases that decide, or "unchecked".
    status: str
    # An index into the report's `profiles`, which hold each case's status.
    profile: int
    frame_seconds: float | None
    picture: int | None
    # How many frames its soak proved right or wrong, if it had one.
    soaked_frames: int | None
    failures: list[dict[str, Any]] = field(default_factory=list)
    # How it is unlike its peers, as in "driver" or "speed".
    odd: list[str] = field(default_factory=list)


@dataclass
class NodeResult:
    name: str
    gpus: list[GpuResult] = field(default_factory=list)
    # Why it was not checked, or not in full.
    problem: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    notable: bool = False


def _places(node: NodeResult) -> set[str]:
    return {gpu.place for gpu in node.gpus}


class Merger:
    def __init__(self) -> None:
        self.nodes: list[NodeResult] = []
        self.findings: list[Finding] = []
        self.picture_budget = PictureBudget(_PICTURE_BUDGET)
        self.profiles: dict[Profile, int] = {}
        self._profile_list: list[Profile] = []
        # The reference scenes that every node drew.
        self.scenes: set[str] | None = None
        self._by_name: dict[str, list[NodeResult]] = {}
        self._gpus = self._detailed = 0

    def add_missing(self, name: str, problem: str, code: str = "node-unchecked") -> None:
        self._enter(NodeResult(name, problem=problem, notable=True))
        message = problem if code == "bad-report" else f"{name} was not checked: {problem}"
        self.findings.append(finding(code, message, severity="warning" if code == "node-left-out" else "error"))

    def add(self, document: Document, source: str, name: str = "") -> None:
        """Raises InputError, and adds no node, if the report is not a well-formed one of those."""
        with refusing_damage(source):
            if document["kind"] not in KINDS:
                raise InputError(
                    f"{source} is a {document['kind']} report, and only matrix and soak reports are merged"
                )
            environment, findings = document["environment"], list(map(Finding.from_json, document["findings"]))
            errors = [found for found in findings if found.severity == "error"]
            node = NodeResult(name or str(environment["host"]), facts=facts_of(environment))
            read = [self._gpu(document, device) for device in environment.get("devices", [])]
            node.gpus = [gpu for gpu, _ in read]
            unchecked = document["exit_code"] == Exit.UNCHECKED or not document["complete"] or not node.gpus
            if node.gpus and document["kind"] == "matrix":
                drawn = set(scenes_in(document))
                self.scenes = drawn if self.scenes is None else self.scenes & drawn
            if unchecked:
                # The headline of a run that has found a fault tells of that, and not of why it ended early.
                headline = document["exit_code"] != Exit.FAULT and document.get("headline")
                node.problem = errors[0].message if errors else headline or "its run did not finish"
        problem, node = node.problem, self._enter(node)
        for gpu, message in read:
            if message:
                self.findings.append(finding("gpu-fault", f"{node.name} {gpu.place}: {message}"))
        if unchecked:
            fix = errors[0].fix if errors else ""
            how = " in full" * any(gpu.status != "unchecked" for gpu, _ in read)
            self.findings.append(finding("node-unchecked", f"{node.name} was not checked{how}: {problem}", fix=fix))
        elif document["exit_code"] == Exit.FAULT and not any(message for _, message in read):
            self.findings.append(finding("gpu-fault", f"{node.name}: {errors[0].message if errors else 'it failed'}"))
            node.notable = True
        node.notable |= unchecked or any(gpu.status != "ok" for gpu in node.gpus)

    def _enter(self, node: NodeResult) -> NodeResult:
        """Reports of one host's different GPUs make one node, as do its matrix and its soak.

        Any other with a name that is taken is numbered.
        """
        namesakes = self._by_name.setdefault(node.name, [])
        first = namesakes[0] if namesakes else None
        apart = first and not self._covered(first) & self._covered(node)
        if first and apart and (not (first.problem or node.problem) or _places(first) & _places(node)):
            own = {gpu.place: gpu for gpu in first.gpus}
            for gpu in node.gpus:
                own[gpu.place] = self._joined(own[gpu.place], gpu) if gpu.place in own else gpu
            first.gpus, first.problem = list(own.values()), first.problem or node.problem
            first.facts = {**node.facts, **first.facts}
            return first
        namesakes.append(node)
        node.name += f"#{len(namesakes)}" if first else ""
        self.nodes.append(node)
        return node

    def _covered(self, node: NodeResult) -> set[tuple[str, bool]]:
        """Each place, with whether it was soaked or checked."""
        profiles = self._profile_list
        return {(gpu.place, case[1] == SOAK) for gpu in node.gpus for case in profiles[gpu.profile] or [("", "", "")]}

    def _joined(self, one: GpuResult, other: GpuResult) -> GpuResult:
        cases = sorted(
            self._profile_list[one.profile] + self._profile_list[other.profile], key=lambda case: case[1] == SOAK
        )
        return replace(
            one,
            status=max(one.status, other.status, key=("ok", "unchecked", *STATUSES[1:]).index),
            profile=self._number_of(tuple(cases)),
            frame_seconds=one.frame_seconds or other.frame_seconds,
            picture=one.picture or other.picture,
            soaked_frames=other.soaked_frames if one.soaked_frames is None else one.soaked_frames,
            failures=one.failures + other.failures,
        )

    def _number_of(self, profile: Profile) -> int:
        if profile not in self.profiles:
            self.profiles[profile] = len(self.profiles)
            self._profile_list.append(profile)
        return self.profiles[profile]

    def _gpu(self, document: Document, device: dict[str, Any]) -> tuple[GpuResult, str]:
        """The GPU, and its fault in words if it has one."""
        results = [r for r in document["results"] if place_of(r) == place_of(device)]
        failed = [r for r in results if r["decides"] and STATUSES.index(r["status"]) > STATUSES.index("skipped")]
        failed.sort(key=lambda result: -STATUSES.index(result["status"]))
        profile = tuple((r["api"], r["pattern"], r["status"]) for r in results)
        controls = [r["checks"] for r in results if "frame_seconds" in r["checks"]]
        unsure = any(found["code"] == "unknown-look" for r in results for found in r["findings"])
        passed = document["complete"] and not unsure and any(r["status"] == "ok" for r in results)
        gpu = GpuResult(
            self._gpus,
            place_of(device),
            str(device["renderer"]),
            str(device["gl_version"]),
            device.get("uuid"),
            failed[0]["status"] if failed else "ok" if passed else "unchecked",
            self._number_of(profile),
            min((float(each["frame_seconds"]) for each in controls), default=None),
            int(controls[0]["picture_checksum"]) if controls and "picture_checksum" in controls[0] else None,
            next((int(r["checks"]["checked"]) for r in results if r["pattern"] == SOAK), None),
        )
        self._gpus += 1
        if not failed:
            return gpu, ""
        self._detailed += 1
        for result in failed[: _MOST_FAILURES_EACH * (self._detailed <= _MOST_DETAILED_GPUS)]:
            kept = {name: result[name] for name in ("api", "pattern", "status", "command")}
            kept.update(
                {
                    "findings": list(map(Finding.from_json, result["findings"])),
                    "stacks": result["stacks"][:_STACK_LENGTH],
                }
            )
            gpu.failures.append({**kept, "pictures": self.picture_budget.add(pictures_of(result, document))})
        first = failed[0]
        rate = f"; {meaning(first['checks'])}" if first["checks"].get("faulty") else ""
        return gpu, f"{first['api']} {first['pattern']} is {first['status']}: {first['findings'][0]['message']}{rate}"
