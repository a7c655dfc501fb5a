"""A whole soak, from the options to the report."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from render_check.devices.targets import Target
from render_check.findings import CannotCheck, Finding, finding
from render_check.goldens.reference import Goldens, open_goldens
from render_check.goldens.scenes import folder_of
from render_check.isolation.launcher import Cancelled, Launcher
from render_check.matrix.options import Options
from render_check.matrix.results import MatrixReport
from render_check.memory.results import Series
from render_check.renderers.starting import choose_for
from render_check.renderers.table import APIS
from render_check.soak.device_soak import DeviceSoak
from render_check.soak.events import SoakTask

DEFAULT_SECONDS = 60.0
DEFAULT_SCENES = ("workshop",)
_PRELOAD = ("render_check.soak.worker", "render_check.isolation.preload_mujoco:load_without_gl")
_SAMPLE_SECONDS = 0.5


@dataclass(frozen=True)
class SoakOptions:
    # For what it shares with the matrix: the device, the env, the scenes and their size.
    drawing: Options
    seconds: float = DEFAULT_SECONDS
    frames: int | None = None
    workers: int = 1
    load: bool = False
    command: str = ""


@dataclass
class SoakReport(MatrixReport):
    """Each device has one result, whose pattern is `soak`, so that baselines and `merge` read it as a matrix's."""

    # For each device, its frame time and its faults over time.
    courses: list[dict[str, Any]] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)


def run_soak(
    report: SoakReport, options: SoakOptions, evidence: Path, stopped: threading.Event, on_change: Callable[[], None]
) -> None:
    """Fill in the report, again and again. If it is stopped or cannot go on, the report says so."""
    started, drawing = time.monotonic(), options.drawing
    goldens = open_goldens(folder_of("classic", drawing.golden))
    for scene in () if drawing.env else drawing.scenes:
        goldens.require(scene, drawing.golden_sizes())
    with contextlib.ExitStack() as launchers:
        try:
            # Ending this launcher sets its event, so it is left open until the soak is over.
            chooser = launchers.enter_context(Launcher(_PRELOAD))
            chooser.cancelled = stopped
            soaks = [
                _soak_of(target, options, goldens, launchers.enter_context(Launcher(_PRELOAD)), evidence)
                for target in _targets(report, options, chooser)
            ]
            _follow(report, soaks, drawing.timeout, stopped, on_change)
        except Cancelled:
            pass
        except CannotCheck as error:
            report.findings.append(finding("incomplete", str(error), fix=error.details))
        if stopped.is_set() and not report.complete:
            report.findings.append(finding("incomplete", "the soak was interrupted"))
    report.seconds = time.monotonic() - started


def _targets(report: SoakReport, options: SoakOptions, launcher: Launcher) -> list[Target]:
    drawing = options.drawing
    if missing := [api for api in drawing.apis if not APIS[api].installed()]:
        raise CannotCheck(f"{missing[0]} is not installed; {APIS[missing[0]].install}")
    choice = choose_for(launcher, drawing.renderer, drawing.backend, drawing.device, drawing.timeout)
    report.findings += choice.findings
    report.environment["backend_choice"] = choice.reason
    report.environment["devices"] = [target.facts() for target in choice.targets]
    if problem := choice.lacks_gpus(drawing.require_gpu, drawing.expect_gpus):
        report.findings.append(problem)
    if options.load and (software := [target for target in choice.targets if not target.hardware]):
        message = f"--load cuda trains on the GPU that renders, and rendering is on {software[0].renderer}"
        raise CannotCheck(message, "Leave --load out, or see why with `render-check doctor --backend egl`.")
    return [] if problem and problem.code == "no-gpu" else choice.targets


def _soak_of(target: Target, options: SoakOptions, goldens: Goldens, launcher: Launcher, evidence: Path) -> DeviceSoak:
    drawing = options.drawing
    api = (*drawing.apis, "mujoco" if target.has_renderer else "raw")[0]
    shared = options.seconds, options.frames, drawing.plans(target.hardware)[0][0].size, api, drawing.scenes
    tasks = [
        SoakTask(worker, options.workers, *shared, drawing.env, options.load, target.uuid)
        for worker in range(options.workers)
    ]
    return DeviceSoak(target, tasks, goldens, launcher, evidence, options.command)


def _follow(
    report: SoakReport, soaks: list[DeviceSoak], timeout: float, stopped: threading.Event, on_change: Callable[[], None]
) -> None:
    findings, started = list(report.findings), time.monotonic()
    for soak in soaks:
        soak.start(timeout)
    try:
        is_running = True
        while is_running:
            if stopped.wait(_SAMPLE_SECONDS):
                break
            is_running = any(soak.is_running for soak in soaks)
            _update(report, soaks, findings)
            report.seconds = time.monotonic() - started
            on_change()
    finally:
        for soak in soaks:
            soak.stop()
        while any(soak.is_running for soak in soaks):
            time.sleep(0.02)
    _update(report, soaks, findings)
    if bad_input := next(filter(None, (soak.bad_input for soak in soaks)), None):
        raise bad_input
    report.complete = all(soak.is_complete for soak in soaks)


def _update(report: SoakReport, soaks: list[DeviceSoak], findings: list[Finding]) -> None:
    for soak in soaks:
        soak.sample()
    report.results = [soak.result() for soak in soaks]
    report.findings = findings + [problem for soak in soaks for problem in soak.problems]
    report.courses = [soak.course() for soak in soaks]
    report.series = [series for soak in soaks for series in soak.series()]
