"""Setting a run beside an earlier one: what got worse, what got better, and what changed around it.

A report that was compared can be the next baseline. It then expects all that its own baseline did: a case that got
worse is still expected as it was, and one that the run left out is carried along, apart from the results.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, Tuple

from render_check.devices.backends import BACKENDS, place_of
from render_check.documents import Document, read_document, refusing_damage
from render_check.environment import moment
from render_check.findings import STATUSES, Exit, Finding, InputError, Status, finding
from render_check.goldens.scenes import DEFAULT_SCENES, SCENES
from render_check.grouping import grouped
from render_check.matrix.options import Options
from render_check.matrix.results import MatrixReport
from render_check.renderers.table import APIS, DEFAULT_APIS, OTHER_RENDERERS, RENDERERS
from render_check.report.baseline_text import change_lines
from render_check.wording import counted

# A place is "egl:0" or "osmesa", and in a cluster "node7 egl:0".
Case = Tuple[str, str, str]  # place, API, pattern
Statuses = Dict[Case, Status]
if TYPE_CHECKING:
    # The backends or devices, APIs and patterns that a run was limited to. Each is empty for all.
    Limits = tuple[set[str], set[str], set[str]]

_NAMED_IN_MESSAGE = 3


@dataclass(frozen=True)
class Change:
    place: str
    api: str
    pattern: str
    # None if the case was not in that run.
    before: Status | None
    now: Status | None
    # The time of the first run that showed it.
    since: str


@dataclass(frozen=True)
class Carried:
    """Expectations that this run could not renew. Places that have the same ones share an entry."""

    places: list[str]
    # The API, the pattern, the expected status if there is one, and since when it has been worse if it is.
    cases: tuple[tuple[str, str, Status | None, str | None], ...]


@dataclass(frozen=True)
class Baseline:
    """What is expected. A case that had got worse is still expected to be as it was, so its alarm stays on."""

    time: str
    statuses: Statuses
    facts: dict[str, str]
    since: dict[Case, str] = field(default_factory=dict)
    # The reference scenes that the statuses hold for.
    scenes: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Difference:
    # The time and the facts of the last run in which nothing had got worse.
    time: str
    facts: dict[str, str]
    worse: list[Change]
    better: list[Change]
    # A fact's name, then its value before and now.
    changes: list[tuple[str, str, str]]
    carried: list[Carried]
    scenes: list[str]

    def findings(self) -> list[Finding]:
        if not self.worse:
            return []
        worst = change_lines(map(vars, self.worse))[:_NAMED_IN_MESSAGE]
        since = min(change.since for change in self.worse)
        message = (
            f"{counted(len(self.worse), 'case has', 'cases have')} been worse since {moment(since)}: {'; '.join(worst)}"
        )
        changed = "; ".join("{} went from {} to {}".format(*each) for each in self.changes[: 2 * _NAMED_IN_MESSAGE])
        return [finding("regression", message, cause=changed or "nothing that the reports record has changed")]


def statuses_of(document: Document) -> Statuses:
    if document["kind"] != "merged":
        return {(place_of(each), each["api"], each["pattern"]): each["status"] for each in document["results"]}
    return {
        (f"{node['name']} {gpu['place']}", api, pattern): status
        for node in document["nodes"]
        for gpu in node["gpus"]
        for api, pattern, status in document["profiles"][gpu["profile"]]
    }


def facts_of(environment: dict[str, Any]) -> dict[str, str]:
    facts = {name: environment.get(name) for name in ("host", "platform", "python", "render_check", "subject", "other")}
    facts.update({**environment["packages"], **environment["variables"]})
    for device in environment.get("devices", []):
        names = {"renderer": "renderer", "gl_version": "driver", "uuid": "UUID"}
        facts.update({f"{place_of(device)} {label}": device.get(name) for name, label in names.items()})
    return {name: str(value) for name, value in facts.items() if value is not None}


def _all_facts(document: Document) -> dict[str, str]:
    if document["kind"] != "merged":
        return facts_of(document["environment"])
    return {f"{node['name']} {name}": value for node in document["nodes"] for name, value in node["facts"].items()}


def read_baseline(path: Path, kind: str, subject: str | None = None) -> Baseline:
    document = read_document(path)
    with refusing_damage(path):
        if document["kind"] != kind:
            raise InputError(f"{path} is a {document['kind']} report, and the baseline must be a {kind} report")
        if not document["complete"]:
            raise InputError(f"{path} is from a run that did not finish, so it cannot be a baseline")
        recorded = document["environment"].get("subject")
        if recorded != subject and not (recorded and subject and Path(recorded).name == Path(subject).name):
            raise InputError(f"{path} is a check of {recorded or 'the reference scenes'}, and this run is not")
        statuses, earlier = statuses_of(document), document.get("baseline") or {}
        kept = [((c["place"], c["api"], c["pattern"]), c["before"], c["since"]) for c in earlier.get("worse", [])]
        kept += [
            ((place, api, pattern), status, since)
            for entry in earlier.get("carried", [])
            for place in entry["places"]
            for api, pattern, status, since in entry["cases"]
        ]
        for case, status, _ in kept:
            if status:
                statuses[case] = status
            else:
                statuses.pop(case, None)
        if unknown := set(statuses.values()) - set(STATUSES):
            raise ValueError(f"the status {unknown.pop()!r}")
        alarms = {case: since for case, _, since in kept if since}
        scenes = frozenset(earlier.get("scenes") or scenes_in(document))
        if alarms:
            return Baseline(earlier["time"], statuses, earlier["facts"], alarms, scenes)
        facts = {**_facts_about({case[0] for case, _, _ in kept}, earlier.get("facts", {})), **_all_facts(document)}
        return Baseline(document["environment"]["time"], statuses, facts, {}, scenes)


def scenes_in(document: Document) -> Iterable[str]:
    if "scenes" in document["environment"] or document["environment"].get("subject"):
        return list(document["environment"].get("scenes", ()))
    # Older reports tell it only by their command.
    command = document.get("command", "")
    named = ",".join(re.findall(r"--scene[ =]([\w,]+)", command))
    return named.split(",") if named else SCENES if "--full" in command else DEFAULT_SCENES


def _facts_about(places: set[str], facts: dict[str, str]) -> dict[str, str]:
    """A fact's name begins with its device, or in a cluster with its node."""
    owners = {place.partition(" ")[0] for place in places}
    return {name: value for name, value in facts.items() if name.partition(" ")[0] in owners}


def _is_worse(before: Status | None, now: Status | None) -> bool:
    if now in (None, "skipped"):
        return before not in (None, "skipped")
    return now is not None and STATUSES.index(now) > STATUSES.index(before or "ok")


def _was_asked(case: Case, only: Limits, nodes: set[str] | None) -> bool:
    (node, _, device), (devices, apis, patterns) = case[0].rpartition(" "), only
    on_device = not devices or bool(devices & {device, device.partition(":")[0]})
    on_node = nodes is None or node in nodes
    return on_node and on_device and case[1] in (apis or case) and case[2] in (patterns or case)


def _carry(cases: list[Case], before: Statuses, since: dict[Case, str]) -> list[Carried]:
    by_place = {
        place: tuple((case[1], case[2], before.get(case), since.get(case)) for case in its)
        for place, its in grouped(cases, lambda case: case[0]).items()
    }
    return [Carried(places, alike) for alike, places in grouped(by_place, by_place.__getitem__).items()]


def compare_with(
    baseline: Baseline,
    document: Document,
    *,
    only: Limits,
    nodes: set[str] | None = None,
    scenes: Iterable[str] | None = None,
    conclusive: bool = True,
) -> Difference:
    """`only`, `nodes` and `scenes` say what this run was limited to.

    A run that is not `conclusive`, or that left out a scene, can raise an alarm but changes no expectation.
    """
    now, before, since, facts = statuses_of(document), baseline.statuses, baseline.since, _all_facts(document)
    places = [{case[0] for case in each} for each in (before, now)]
    if all(len(each) == 1 for each in places) and len({min(each).partition(":")[0] for each in places}) == 1:
        # A scheduler hands out whichever GPU is free.
        before = {(min(places[1]), api, pattern): status for (_, api, pattern), status in before.items()}
        since = {(min(places[1]), api, pattern): time for (_, api, pattern), time in since.items()}
    drawn = baseline.scenes if scenes is None else frozenset(scenes)
    conclusive = conclusive and drawn >= baseline.scenes
    worse, better, carried = [], [], []
    for case in dict.fromkeys([*now, *before, *since]):
        change = Change(*case, before.get(case), now.get(case), since.get(case, document["environment"]["time"]))
        if case not in now and not _was_asked(case, only, nodes):
            carried.append(case)
        elif _is_worse(change.before, change.now):
            worse.append(change)
        else:
            differs = change.before not in (None, change.now)
            if differs and change.now not in (None, "skipped"):
                better.append(change)
            if not conclusive and (differs or case in since):
                carried.append(case)
    left_out = _facts_about({case[0] for case in carried} - places[1], baseline.facts)
    changes = [
        (name, baseline.facts.get(name, "none"), facts.get(name, "none"))
        for name in {**facts, **baseline.facts}
        if baseline.facts.get(name) != facts.get(name, left_out.get(name))
    ]
    # The machine's name changes with each container, and explains least.
    changes.sort(key=lambda change: change[0].endswith("host"))
    kept = _carry(carried, before, since)
    return Difference(baseline.time, baseline.facts, worse, better, changes, kept, sorted(baseline.scenes | drawn))


def limits_of(options: Options, patterns: set[str] | None = None) -> Limits:
    """`patterns` stand in for the matrix's own."""
    parts, places = options.for_each_renderer(), set()
    for part in parts:
        backends = [options.backend] if options.backend in BACKENDS else BACKENDS
        names = backends if part.renderer.is_classic else [part.renderer.name]
        places |= {f"{name}:{options.device}" for name in names} if isinstance(options.device, int) else {*names}
    # One that was installed then, and is not now, is missed.
    places |= {row.name for row in OTHER_RENDERERS if "all" in options.renderers}
    apis = {*(options.apis or (APIS if options.full else DEFAULT_APIS)), "env", "model", *RENDERERS}
    return places, apis, patterns or {name for part in parts for name in part.pattern_names()}


def scenes_of(options: Options) -> list[str]:
    every_scene = (name for part in options.for_each_renderer() for name in part.scene_names())
    return [] if options.env else list(options.scenes or dict.fromkeys(every_scene))


def apply_baseline(
    report: MatrixReport, baseline: Baseline, options: Options, patterns: set[str] | None = None
) -> Difference:
    """A hazard that got worse now decides the run."""
    cases = {"kind": "matrix", "environment": report.environment, "results": list(map(vars, report.results))}
    conclusive = report.exit_code != Exit.UNCHECKED
    difference = compare_with(
        baseline, cases, only=limits_of(options, patterns), scenes=scenes_of(options), conclusive=conclusive
    )
    worse = {(change.place, change.api, change.pattern) for change in difference.worse}
    for result in report.results:
        result.decides |= (result.place, result.api, result.pattern) in worse
    report.findings += difference.findings()
    return difference
