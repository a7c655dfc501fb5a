"""The matrix on the reference scenes, whose controls are judged against the goldens."""

from dataclasses import replace
from functools import cached_property

from render_check.isolation.launcher import Outcome
from render_check.matrix.apis import APIS
from render_check.matrix.cases import Cases
from render_check.matrix.control import first_frames, judge_control
from render_check.matrix.goldens import Goldens
from render_check.matrix.ledger import Ledger
from render_check.matrix.options import Options
from render_check.matrix.patterns import CONTROL
from render_check.matrix.scenes import Setup
from render_check.matrix.second_opinion import independent_driver, settle
from render_check.matrix.target_run import TargetRun
from render_check.matrix.targets import Target
from render_check.matrix.verdicts import Verdict, judge_ending, judge_pattern, skipped
from render_check.matrix.worker.stage import Monitoring


class SceneRun(TargetRun):
    def __init__(self, target: Target, options: Options, cases: Cases, goldens: Goldens, ledger: Ledger) -> None:
        self._goldens = goldens
        super().__init__(target, options, cases, ledger)

    def _runs_of(self, pattern: str) -> list[Setup]:
        if pattern != CONTROL:
            return self._setups * self._options.repeat_count
        sizes = dict.fromkeys([*self._options.sizes(), *self._options.golden_sizes()])
        scenes = self._options.scene_names()
        controls = [replace(self._setups[0], scenes=(scene,), size=size) for size in sizes for scene in scenes]
        return controls * self._options.repeat_count

    def _launch(self, api: str, pattern: str, setup: Setup, monitor: Monitoring) -> Outcome:
        return self._cases.run(self._target, api, pattern, setup, monitor=monitor)

    def _judge(self, api: str, setup: Setup, outcome: Outcome) -> Verdict:
        return judge_pattern(outcome, self._references[api, setup.size])

    def _still_renders(self, api: str, pattern: str, setup: Setup) -> Verdict:
        outcome = self._cases.control(self._target, api, setup.scenes[0], setup.size)
        verdict = judge_ending(outcome) if pattern == CONTROL else self._judge(api, setup, outcome)
        outcome.discard()
        return verdict

    def _control(self, api: str, _pattern: str, setup: Setup) -> tuple[Verdict, Outcome]:
        scene, size = setup.scenes[0], setup.size
        poses = sorted({pose for each in self._setups if each.size == size for pose in each.poses(scene)})
        outcome = self._cases.control(self._target, api, scene, size, poses)
        if missing := next((event["missing"] for event in outcome.of_kind("error") if event["missing"]), None):
            return skipped(f"{api} needs {missing}, which is not installed", APIS[api].install), outcome
        verdict = judge_control(outcome, scene, size, self._goldens, self._target.mujoco)
        if any(found.code == "unknown-look" for found in verdict.findings) and (other := self._independent):
            theirs = self._cases.control(other, api, scene, size)
            verdict = settle(verdict, outcome, theirs, other.renderer, self._goldens, scene, size)
        frames = {(scene, pose): frame for pose, frame in first_frames(outcome).items()}
        self._references.setdefault((api, size), {}).update(frames)
        return verdict, outcome

    @cached_property
    def _independent(self) -> Target | None:
        return independent_driver(self._cases, self._target)
