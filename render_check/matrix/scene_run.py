"""The matrix on the reference scenes, whose controls are judged against the goldens."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cached_property

from render_check.devices.targets import Target
from render_check.goldens.reference import Goldens
from render_check.isolation.events import Failed
from render_check.isolation.launcher import Outcome
from render_check.matrix.case_runner import CaseRunner
from render_check.matrix.collector import ResultCollector
from render_check.matrix.control import NOISE, first_frames, judge_control
from render_check.matrix.cross_driver import cross_driver_check, independent_driver
from render_check.matrix.options import Options
from render_check.matrix.patterns import CONTROL
from render_check.matrix.plan import Case, Scenes
from render_check.matrix.target_run import TargetRun
from render_check.matrix.verdicts import Verdict, causes, judge_ending, judge_pattern, skipped
from render_check.renderers.table import EVERY_API
from render_check.sim.cameras import Size


class SceneRun(TargetRun):
    def __init__(
        self, target: Target, options: Options, cases: CaseRunner, goldens: Goldens, collector: ResultCollector
    ) -> None:
        self._goldens = goldens
        # How far the controls differ from themselves, for a renderer that never repeats exactly.
        self._noise = 0.0
        super().__init__(target, options, cases, collector)

    def _control_runs(self, api: str) -> list[Case]:
        """One for each scene and size."""
        options, plan = self._options, self._plans[0][0]
        controls = [
            Case(api, CONTROL, replace(plan, size=size), Scenes((scene,)), self._poses_needed(scene, size))
            for size in dict.fromkeys([*options.sizes(), *options.golden_sizes()])
            for scene in options.scene_names()
        ]
        return controls * options.repeat_count

    def _poses_needed(self, scene: str, size: Size) -> tuple[int, ...]:
        """Every pose of this scene that a pattern may draw."""
        poses = {
            pose
            for plan, scenes in self._plans
            for index in plan.renderer_indexes
            if plan.size == size and isinstance(scenes, Scenes) and scenes.of(index) == scene
            for pose in plan.poses(index)
        }
        return tuple(sorted(poses))

    def _pattern(self, case: Case) -> tuple[Verdict, Outcome]:
        """Patterns are about contexts, not about the shader compiler, which the control has tested as it is set up."""
        if "llvmpipe" not in self._target.renderer or "GALLIVM_PERF" in os.environ or self._options.full:
            return super()._pattern(case)
        quick = replace(case, quick_shaders=True)
        verdict, outcome = super()._pattern(quick)
        is_explained = bool(causes(outcome)) or verdict.status == "error"
        if verdict.status == "ok" or (is_explained and not self._results[case.api, case.pattern].decides):
            return verdict, outcome
        # That setting is the cause only if the case passes without it and fails with it again. A rare failure stands.
        plain = super()._pattern(case)
        is_rare = plain[0].status == "ok" and super()._pattern(quick)[0].status == "ok"
        return (verdict, outcome) if is_rare else plain

    def _judge(self, case: Case, outcome: Outcome) -> Verdict:
        return judge_pattern(outcome, self._references[case.api, case.plan.size], self._noise)

    def _still_renders(self, case: Case) -> Verdict:
        outcome = self._cases.golden_poses(self._target, case.api, _first_scene(case), case.plan.size)
        verdict = judge_ending(outcome) if case.pattern == CONTROL else self._judge(case, outcome)
        outcome.discard()
        return verdict

    def _control(self, case: Case) -> tuple[Verdict, Outcome]:
        api, scene, size, outcome = case.api, _first_scene(case), case.plan.size, self._launch(case)
        if missing := next((failed.missing for failed in outcome.of(Failed) if failed.missing), None):
            return skipped(f"{api} needs {missing}, which is not installed", EVERY_API[api].install), outcome
        verdict = judge_control(outcome, scene, size, self._goldens, self._target.version, self._options.renderer)
        self._noise = max(self._noise, verdict.checks.get(NOISE, 0))
        if any(found.code == "unknown-look" for found in verdict.findings) and (other := self._independent):
            theirs = self._cases.golden_poses(other, api, scene, size)
            verdict = cross_driver_check(verdict, outcome, theirs, other.renderer, self._goldens, scene, size)
        frames = {frame.key: frame for frame in first_frames(outcome).values()}
        self._references.setdefault((api, size), {}).update(frames)
        return verdict, outcome

    @cached_property
    def _independent(self) -> Target | None:
        return independent_driver(self._cases, self._target) if self._is_classic else None


def _first_scene(case: Case) -> str:
    assert isinstance(case.drawn, Scenes)
    return case.drawn.of(0)
