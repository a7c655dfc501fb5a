"""Settling a picture that no golden covers, by having an independent driver draw it too."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from render_check.devices.targets import Target, probe
from render_check.findings import finding
from render_check.frames.judge import judge
from render_check.goldens.looks import closest_look
from render_check.goldens.reference import Goldens
from render_check.goldens.scenes import GOLDEN_POSES
from render_check.isolation.launcher import Outcome
from render_check.matrix.case_runner import CaseRunner
from render_check.matrix.control import blame_driver, first_frames, judge_consistency
from render_check.matrix.verdicts import Verdict
from render_check.sim.cameras import Size


def independent_driver(cases: CaseRunner, target: Target) -> Target | None:
    return next((other for other in _other_drivers(cases, target) if other.independent_of(target)), None)


def _other_drivers(cases: CaseRunner, target: Target) -> Iterator[Target]:
    software = [("egl", each.index) for each in target.siblings if each.software]
    for backend, device in [("osmesa", None), *software, ("egl", None)]:
        if isinstance(found := probe(cases.launcher, backend, device, cases.timeout), Target):
            yield found


def cross_driver_check(
    verdict: Verdict, ours: Outcome, theirs: Outcome, other: str, goldens: Goldens, scene: str, size: Size
) -> Verdict:
    """`verdict` is unsettled, and stays so unless the other driver takes a side."""
    if judge_consistency(theirs).status != "ok":
        return verdict
    our_frames, their_frames = ({p: first_frames(each)[p].load() for p in GOLDEN_POSES} for each in (ours, theirs))
    if all(judge(their_frames[pose], our_frames[pose]) for pose in GOLDEN_POSES):
        message = f"{scene} differs from its golden, and {other} draws the same, so MuJoCo has changed the picture"
        return replace(verdict, findings=[finding("new-look", message, severity="warning")])
    if all(closest_look(goldens, scene, size, their_frames)):
        seen = [each.findings[0] for each in closest_look(goldens, scene, size, our_frames) if not each.ok]
        return blame_driver(
            replace(verdict, findings=seen[:1]), f"{other} draws the golden of {scene} with this MuJoCo"
        )
    return verdict
