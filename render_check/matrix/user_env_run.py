"""The matrix on the user's own env or model, and the recording of its goldens."""

from __future__ import annotations

import threading
from dataclasses import replace
from pathlib import Path

from render_check.devices.targets import Target
from render_check.envs.spec import EnvSpec
from render_check.files import locked
from render_check.findings import CannotCheck, Finding, InputError, finding
from render_check.goldens.manifest import MANIFEST, USER_ENV, read_manifest
from render_check.goldens.user_env import UserEnvGoldens, describe_stack, save_user_env_goldens
from render_check.isolation.launcher import Outcome
from render_check.matrix.case_runner import CaseRunner
from render_check.matrix.collector import ResultCollector
from render_check.matrix.events import GeometrySeen, MonitorFound, StatesDrawn
from render_check.matrix.options import Options
from render_check.matrix.patterns import CONTROL, GOLDEN
from render_check.matrix.plan import POSES_PER_RENDERER, Case, RunPlan, UserEnv
from render_check.matrix.target_run import TargetRun
from render_check.matrix.user_env_verdicts import Repeatability, judge_env_control, judge_env_pattern, measure_noise
from render_check.matrix.user_golden_verdict import judge_goldens
from render_check.matrix.verdicts import Verdict, frames_of, judge_ending
from render_check.matrix.worker.context import CREATING

_OUTPUT_LINES = 10


def refuse_unusable(outcome: Outcome, spec: EnvSpec) -> None:
    """An env that cannot be made or played has said nothing about rendering, unless the monitor saw why."""
    ending = judge_ending(outcome)
    if ending.status == "ok" or outcome.of(MonitorFound) or (ending.status != "error" and CREATING not in ending.phase):
        return
    output = "\n".join(outcome.output.splitlines()[-_OUTPUT_LINES:])
    details = ending.stacks + (f"\nThe end of its output:\n{output}" if output else "")
    if "sapien" in ending.stacks and not spec.renderer:
        details += "\nIf it draws with SAPIEN, pass --renderer sapien, which keeps MuJoCo's GL out of its way."
    refusal = InputError if ending.status == "error" else CannotCheck
    raise refusal(f"{spec.text} cannot be run: {ending.findings[0].message}", details)


class UserEnvRun(TargetRun):
    def __init__(
        self,
        target: Target,
        options: Options,
        cases: CaseRunner,
        spec: EnvSpec,
        goldens: UserEnvGoldens | None,
        collector: ResultCollector,
    ) -> None:
        self._spec, self._goldens = spec, goldens
        self._repeatability, self._longest_control = Repeatability(), 0.0
        # The control's warnings, from all its runs.
        self._suspicions: dict[tuple[str, str], Finding] = {}
        self._lock = threading.Lock()
        super().__init__(target, options, cases, collector)

    def run(self) -> None:
        super().run()
        control = self._results[self._spec.api, CONTROL]
        if control.status == "ok":
            control.findings = [*self._suspicions.values(), *self._repeatability.remark()]
        if not self._repeatability.comparable:
            self._collector.add_finding(replace(self._repeatability.remark()[0], severity="error"))

    def _control_runs(self, api: str) -> list[Case]:
        """Each renderer's episode twice, to learn whether it repeats."""
        plan, env = self._plans[0]
        return 2 * [
            Case(api, CONTROL, plan, env, tuple(plan.poses(index)), self._monitor) for index in plan.renderer_indexes
        ]

    def _missing(self, api: str) -> Verdict | None:
        return super()._missing("mujoco") if api == "model" else None

    def _launch(self, case: Case) -> Outcome:
        # An env may wait on things outside itself, but not for longer than its whole control took.
        return self._cases.run(self._target, case, deadlock=self._longest_control + 1)

    def _control(self, case: Case) -> tuple[Verdict, Outcome]:
        outcome = self._launch(case)
        assert isinstance(case.drawn, UserEnv)
        other = case.drawn.other
        # Every case imports both.
        is_others_import = other and judge_ending(outcome).phase.endswith(f"importing {other.text}")
        refuse_unusable(outcome, case.drawn.of(1 if is_others_import else case.control_poses[0] // POSES_PER_RENDERER))
        frames = frames_of(outcome)
        with self._lock:
            references = self._references.setdefault((case.api, case.plan.size), {})
            if frames and any(pose == frames[0].pose for _, pose in references):
                self._repeatability = Repeatability(max(self._repeatability.noise, measure_noise(references, frames)))
            else:
                references.update({frame.key: frame for frame in frames})
            self._longest_control = max(self._longest_control, outcome.seconds)
        verdict = judge_env_control(outcome)
        for found in verdict.findings if verdict.status == "ok" else ():
            self._suspicions.setdefault((found.code, found.key), found)
        return verdict, outcome

    def _judge(self, case: Case, outcome: Outcome) -> Verdict:
        return judge_env_pattern(outcome, self._references[case.api, case.plan.size], self._repeatability)

    def _still_renders(self, case: Case) -> Verdict:
        outcome = self._launch(self._control_runs(case.api)[0])
        verdict = judge_env_control(outcome)
        outcome.discard()
        return verdict

    def _pattern(self, case: Case) -> tuple[Verdict, Outcome]:
        if case.pattern != GOLDEN or self._goldens is None:
            return super()._pattern(case)
        outcome = self._launch(replace(case, drawn=UserEnv(self._spec, self._goldens.states), monitor="off"))
        return judge_goldens(outcome, self._goldens, describe_stack(self._target)), outcome


def check_may_record(folder: Path, *, force: bool) -> None:
    if (folder / MANIFEST).exists():
        with read_manifest(folder, USER_ENV):
            if not force:
                raise InputError(f"{folder} already holds goldens; nothing was changed, and --force replaces them")


def record_user_env(
    cases: CaseRunner, target: Target, folder: Path, spec: EnvSpec, plan: RunPlan, *, force: bool
) -> int | Finding:
    """How many frames were saved, or why none was. The second render is of the first one's states."""
    case = Case(spec.api, GOLDEN, plan, UserEnv(spec), monitor="watch")
    first = cases.run(target, case)
    refuse_unusable(first, spec)
    states = {drawn.pose: drawn.states for drawn in first.of(StatesDrawn)}
    second = cases.run(target, replace(case, drawn=UserEnv(spec, states)))
    for outcome in (first, second):
        if (verdict := judge_env_control(outcome)).status != "ok":
            return verdict.findings[0]
    if measure_noise({frame.key: frame for frame in frames_of(first)}, frames_of(second)):
        return finding(
            "unstable", "two renders with one seed differ", fix="Seed all that is random in the env's pictures."
        )
    depths = {(seen.stream, seen.pose): seen.depth.load() for seen in first.of(GeometrySeen)}
    frames = {frame.key: (frame.load(), depths.get(frame.key)) for frame in frames_of(first)}
    with locked(folder):
        check_may_record(folder, force=force)
        save_user_env_goldens(folder, UserEnvGoldens(spec, plan.size, describe_stack(target), states, frames))
    return len(frames)
