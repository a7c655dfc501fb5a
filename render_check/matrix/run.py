"""A whole matrix run, from the options to the report."""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from render_check.devices.targets import Target
from render_check.findings import CannotCheck, InputError, finding
from render_check.goldens.reference import Goldens, open_goldens
from render_check.goldens.scenes import folder_of
from render_check.goldens.user_env import UserEnvGoldens, open_user_env_goldens
from render_check.isolation.launcher import Cancelled, Launcher
from render_check.isolation.parallel import in_parallel
from render_check.matrix.case_runner import CaseRunner
from render_check.matrix.collector import OnChange, ResultCollector
from render_check.matrix.options import Options
from render_check.matrix.results import MatrixReport
from render_check.matrix.scene_run import SceneRun
from render_check.matrix.target_run import TargetRun
from render_check.matrix.user_env_run import UserEnvRun
from render_check.renderers.starting import choose_for


def goldens_for(options: Options) -> tuple[Options, Goldens | UserEnvGoldens | None]:
    """The user's own goldens also supply the seed, size, cameras and arguments that were not given."""
    if (env := options.env) is not None:
        if options.golden is None:
            return options, None
        own = open_user_env_goldens(options.golden)
        names = ("seed", "cameras", "arguments")
        env = replace(env, **{name: getattr(env, name) or getattr(own.env, name) for name in names})
        moved = env.kind == own.env.kind and env.kind in ("file", "module", "model")
        same = (moved or env.text == own.env.text) and all(getattr(env, n) == getattr(own.env, n) for n in names)
        if not same or options.size not in (None, own.size):
            recorded = shlex.join([*own.env.words(), "--size", "{}x{}".format(*own.size)])
            raise InputError(f"{options.golden} was recorded with other arguments: {recorded}")
        return replace(options, env=env, size=own.size), own
    goldens = open_goldens(folder_of(options.renderer.name, options.golden))
    for scene in options.scene_names():
        goldens.require(scene, options.golden_sizes())
    return options, goldens


def run_matrix(
    report: MatrixReport,
    parts: Sequence[tuple[Options, Goldens | UserEnvGoldens | None]],
    launcher: Launcher,
    evidence: Path,
    on_change: OnChange,
) -> None:
    """Fill in the report, from each renderer's options and goldens.

    If the run is cancelled or cannot go on, the report says so and keeps what it has.
    """
    started = time.monotonic()
    report.environment["devices"] = []
    try:
        collector = ResultCollector(report, parts[0][0], evidence, on_change)
        # One renderer after another, since they may share a GPU.
        for options, goldens in parts:
            if any(found.code == "device-stopped" for found in report.findings):
                message = f"{options.renderer.title} was not checked, as a device has stopped rendering"
                report.findings.append(finding("incomplete", message))
                continue
            cases, targets = (
                CaseRunner(launcher, options.job_count, options.timeout),
                _targets(report, options, launcher),
            )
            # Loading it is a tenth of a short case. Another library may bring another LLVM, and then the order matters.
            is_alone = not options.env and len(parts) == 1
            if is_alone and len({target.compiler for target in targets}) == 1 and targets[0].compiler:
                launcher.share_library(targets[0].compiler)
            runs: list[TargetRun] = []
            for target in targets:
                if isinstance(goldens, Goldens):
                    runs.append(SceneRun(target, options, cases, goldens, collector))
                elif options.env:
                    runs.append(UserEnvRun(target, options, cases, options.env, goldens, collector))
            in_parallel(lambda run: run.run(), runs, max(1, len(runs)), launcher.cancelled.set)
        report.complete = True
    except Cancelled:
        report.findings.append(finding("incomplete", "the run was interrupted"))
    except CannotCheck as error:
        report.findings.append(finding("incomplete", str(error), cause=error.details))
    report.seconds = time.monotonic() - started


def _targets(report: MatrixReport, options: Options, launcher: Launcher) -> list[Target]:
    choice = choose_for(launcher, options.renderer, options.backend, options.device, options.timeout)
    report.findings += choice.findings
    if options.env:
        report.environment["subject"] = options.env.text
    if options.other:
        report.environment["other"] = options.other.text
    report.environment.setdefault("backend_choice", choice.reason)
    report.environment["devices"] += [target.facts() for target in choice.targets]
    if problem := choice.lacks_gpus(options.require_gpu, options.expect_gpus):
        report.findings.append(problem)
    return [] if problem and problem.code == "no-gpu" else choice.targets
