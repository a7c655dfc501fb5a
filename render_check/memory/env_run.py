"""Measuring the reference scenes or the user's envs: each loop in a process of its own."""

from __future__ import annotations

import os
import re
import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Callable

from render_check.contexts.census import Counted
from render_check.devices.backends import BACKENDS
from render_check.devices.nvidia import Nvml
from render_check.devices.probe import DrewOn
from render_check.devices.targets import Target
from render_check.envs.spec import USER_ENV_SIZE, EnvSpec
from render_check.findings import CannotCheck, InputError, finding
from render_check.isolation.events import Done, Failed, Sent
from render_check.isolation.launcher import Cancelled, Launcher, Outcome
from render_check.isolation.parallel import in_parallel
from render_check.isolation.watchdog import Timeouts
from render_check.memory import batches, capacity
from render_check.memory.after_close import after_close
from render_check.memory.blame import PHASES, Loop, allow_for_driver, blame
from render_check.memory.events import AlwaysRenders, CensusTaken, Measured, MemoryFilling, OnlyOne, TakesNumEnvs
from render_check.memory.readings import Readings, device_in_use, readings_at
from render_check.memory.results import Capacity, MemoryReport, Saving
from render_check.memory.series import unattributed
from render_check.memory.worker.workloads import EnvToMeasure, SceneToMeasure, ToMeasure
from render_check.renderers.starting import WITHOUT_GL, choose_for
from render_check.renderers.table import APIS, CLASSIC, DEFAULT_APIS, RENDERERS, Renderer
from render_check.sim.cameras import Size
from render_check.wording import counted

PARTS = (*PHASES, "capacity", "close")
DEFAULT_SECONDS = 4.0
DEFAULT_TIMEOUT = 120.0
PRELOAD = ("render_check.memory.worker.loops", "render_check.memory.worker.capacity")
# The quickest scene for the loops, and the one with MuJoCo's default quality for the capacity.
_LOOP_SCENE, _CAPACITY_SCENE = "workshop", "crowd"
_OUT_OF_MEMORY = re.compile(r"MemoryError|out.?of.?(device.?|host.?)?memory|cannot allocate memory", re.IGNORECASE)
# A driver takes a moment to free what a process had.
_RELEASE_SECONDS = 0.5

Progress = Callable[[int, int, str], None]


@dataclass(frozen=True)
class EnvOptions:
    envs: tuple[EnvSpec, ...] = ()
    apis: tuple[str, ...] = ()
    renderer: Renderer = field(default_factory=lambda: RENDERERS[CLASSIC])
    # Of PARTS.
    parts: tuple[str, ...] = PARTS
    # Added to each env's arguments to turn its rendering off.
    off_arguments: tuple[str, ...] = ()
    backend: str | None = None
    device: int | None = None
    size: Size = USER_ENV_SIZE
    seconds: float = DEFAULT_SECONDS
    timeout: float = DEFAULT_TIMEOUT
    ram: float | None = None
    gpu_memory: float | None = None


def measure_envs(report: MemoryReport, options: EnvOptions, launcher: Launcher, progress: Progress) -> None:
    """Fill in the report. If the run is cancelled or cannot go on, the report says so and keeps what it has."""
    started, run = time.monotonic(), _EnvRun(report, options, launcher, progress)
    try:
        run.run()
        report.complete = True
    except Cancelled:
        report.findings.append(finding("incomplete", "the run was interrupted"))
    except CannotCheck as error:
        report.findings.append(finding("incomplete", str(error), cause=error.details))
    run.conclude()
    report.seconds = time.monotonic() - started


class _EnvRun:
    def __init__(self, report: MemoryReport, options: EnvOptions, launcher: Launcher, progress: Progress) -> None:
        self._report, self._options, self._launcher, self._progress = report, options, launcher, progress
        self._nvml = Nvml()
        self._loops: dict[int, Loop] = {}
        self._target: Target | None = None
        self._tasks = self._started_tasks = 0

    def run(self) -> None:
        options = self._options
        self._choose_target()
        envs = self._envs()
        tasks: list[tuple[str, Callable[[], None]]] = []
        if "capacity" in options.parts:
            measured = (
                envs
                if options.envs or not options.renderer.is_classic
                else [SceneToMeasure(envs[0].name, _CAPACITY_SCENE)]
            )
            tasks += [(f"{env.name}: capacity", partial(self._capacity, env)) for env in measured]
        if "close" in options.parts:
            tasks += [(f"{env.name}: after close()", partial(self._close, env)) for env in envs]
        for phase in [name for name in PHASES if name in options.parts]:
            able = [env for env in envs if phase != "reset" or (options.envs and env.library != "model")]
            for group in [envs] if phase == "cycle" and options.envs else [[env] for env in able]:
                tasks.append((f"{group[0].name}: {phase}s", partial(self._loop, len(tasks), group, phase)))
        if not tasks:
            raise InputError("only an env has resets; name one with --env")
        self._tasks = len(tasks)

        def work(task: tuple[str, Callable[[], None]]) -> None:
            self._started_tasks += 1
            self._progress(self._started_tasks - 1, self._tasks, task[0])
            task[1]()

        # On a GPU one at a time, as its figures may be device-wide; and a user's env may need much of the machine.
        alone = self._nvml.handles or options.envs or (self._target and self._target.hardware)
        in_parallel(work, tasks, 1 if alone else min(2, len(os.sched_getaffinity(0))), self._launcher.cancelled.set)

    def conclude(self) -> None:
        loops = [allow_for_driver(self._loops[place]) for place in sorted(self._loops)]
        report = self._report
        report.series = [series for loop in loops for series in loop.on + loop.off]
        report.findings[:0] = blame(loops)
        wide = [series.device_wide for series in report.series if series.quantity == "gpu"]
        wide += [cost.device_wide for each in report.capacity for cost in each.costs if cost.quantity == "gpu"]
        wide += [each.device_wide for each in report.after_close if "gpu" in each.stages[0].amounts]
        if (report.series or report.capacity or report.after_close) and (any(wide) or not wide):
            report.findings.append(unattributed(self._nvml.problem, device_wide=any(wide)))

    def _choose_target(self) -> None:
        options = self._options
        is_named = options.backend or options.device is not None or not options.renderer.is_classic
        if options.envs and not is_named and os.environ.get("MUJOCO_GL", "egl") not in BACKENDS:
            return  # the user's own choice, for their own env
        choice = choose_for(self._launcher, options.renderer, options.backend, options.device, options.timeout)
        self._target = next(iter(choice.targets), None)
        if self._target:
            self._report.environment["devices"] = [self._target.facts()]
            self._report.findings += [each for each in choice.findings if each.code != "backend-unavailable"]
        # Other simulators bring their own renderer.
        elif is_named or not options.envs or any(each.needs_gl for each in options.envs):
            self._report.findings += choice.findings
            raise CannotCheck("no backend starts")

    def _envs(self) -> list[ToMeasure]:
        options = self._options
        if options.envs:
            return [EnvToMeasure(each, options.off_arguments) for each in options.envs]
        if not options.renderer.is_classic:
            return [SceneToMeasure(options.renderer.name, _LOOP_SCENE)]
        usual = DEFAULT_APIS if self._target and self._target.has_renderer else ("raw", "dm_control")
        if missing := [api for api in options.apis if not APIS[api].installed()]:
            raise CannotCheck(f"{missing[0]} is not installed; {APIS[missing[0]].install}")
        apis = [api for api in options.apis or usual if APIS[api].installed()]
        return [SceneToMeasure(api, _LOOP_SCENE) for api in apis]

    def _job(self, module: str, envs: list[ToMeasure], **more: object) -> Outcome:
        options, variables = self._options, dict(self._target.variables) if self._target else {}
        if not options.envs and not options.renderer.is_classic:
            variables.update(WITHOUT_GL)
        arguments = {"measured": envs, "size": options.size, **more}
        entry = f"render_check.memory.worker.{module}:run"

        def show(sent: Sent) -> None:
            if isinstance(sent.event, Measured) and sent.event.when == "along" and "phase" in more:
                text = f"{envs[0].name}: {counted(sent.event.reading['count'], str(more['phase']))}"
                self._progress(self._started_tasks - 1, self._tasks, text)

        outcome = self._launcher.run(entry, arguments, Timeouts(self._options.timeout), variables, on_event=show)
        outcome.discard()
        if self._target and (strayed := self._target.strayed(outcome.of(DrewOn), envs[0].name)):
            raise CannotCheck(strayed.message)
        return outcome

    def _note(self, message: str, fix: str = "") -> None:
        if (found := finding("not-measured", message, severity="warning", fix=fix)) not in self._report.findings:
            self._report.findings.append(found)

    def _started(self, outcome: Outcome, name: str) -> bool:
        """Whether there is anything to judge. An env that cannot even be made is the user's to mend."""
        problem, details = outcome.problem()
        if readings_at(outcome, "along"):
            if problem:
                message, fix = f"{name} stopped early: {problem}", "Mend that; what was measured until then is shown."
                self._report.findings.append(finding("incomplete", message, cause=details, fix=fix))
            return True
        if _OUT_OF_MEMORY.search(problem):
            if not any(found.code == "too-big" and found.message.startswith(name) for found in self._report.findings):
                message = f"{name}: the first env already runs out of memory ({problem}). That is its size, and no leak"
                self._report.findings.append(finding("too-big", message))
            return False
        bad_input = self._options.envs and outcome.of(Failed)
        raise (InputError if bad_input else CannotCheck)(f"{name} cannot be run: {problem}", details)

    def _loop(self, place: int, envs: list[ToMeasure], phase: str) -> None:
        names = tuple(env.name for env in envs)
        name, job = " + ".join(names), partial(self._job, "loops", envs, phase=phase, seconds=self._options.seconds)
        outcome = job(rendering=True, turns=0)
        if not self._started(outcome, name):
            return
        on = Readings.of_job(outcome)
        last = on.along[-1]
        self._loops[place] = loop = Loop(
            names,
            phase,
            on.series(name, phase),
            resets_each=last["resets"] / last["count"],
            counted=next((taken.counted for taken in outcome.of(CensusTaken)), Counted()),
            device_after=self._device_use(on.device) if on.device_wide else None,
        )
        if outcome.of(MemoryFilling):
            self._note(f"{name}: the loop of {phase}s was stopped, because it had taken half of what was free")
        if not readings_at(outcome, "alive")[0]["draws"]:
            self._note(f"{name} draws no image, so rendering was not measured", 'Make it with render_mode="rgb_array".')
            return
        twin = job(rendering=False, turns=last["count"])
        if twin.of(AlwaysRenders):
            fix = "Name the argument that turns them off, as in --off-arg obs_mode=state."
            self._note(f"{name} has images in its observations, so it was not run with rendering off", fix)
        elif readings_at(twin, "along"):
            # Where the driver lists our processes, one that it leaves out uses none: the device's use is others'.
            off = [
                s
                for s in Readings.of_job(twin).series(name, phase, rendering=False)
                if on.device_wide or not s.device_wide
            ]
            self._loops[place] = replace(loop, off=off)
        else:
            self._note(f"{name} does not run with rendering off: {twin.problem()[0]}")

    def _device_use(self, index: int | None) -> float | None:
        time.sleep(_RELEASE_SECONDS)
        return next((gpu.used for gpu in self._nvml.usage() if gpu.index == index), None)

    def _close(self, env: ToMeasure) -> None:
        outcome = self._job("closing", [env])
        if self._started(outcome, env.name) and outcome.of(Done):
            self._report.after_close.append(after_close(env.name, Readings.of_job(outcome)))

    def _batch(self, env: ToMeasure, count: int, factor: int) -> Readings | None:
        width, height = (side * factor for side in self._options.size)
        self._progress(self._started_tasks - 1, self._tasks, f"{env.name}: {count} envs at {width}x{height}")
        outcome = self._job("batch", [env], count=count, size=(width, height))
        if outcome.of(Done) and not outcome.of(Failed):
            along, before = readings_at(outcome, "along"), readings_at(outcome, "before")[0]
            return Readings(along, device_in_use(before, along[-1]), before)
        problem, details = outcome.problem()
        if not _OUT_OF_MEMORY.search(problem):
            raise (InputError if outcome.of(Failed) else CannotCheck)(f"{env.name} cannot be run: {problem}", details)
        message = f"{env.name}: {count} envs at {width}x{height} run out of memory ({problem})"
        self._report.findings.append(finding("too-big", message))
        return None

    def _capacity(self, env: ToMeasure) -> None:
        outcome = self._job("capacity", [env], changes={})
        sizes = {"ram": self._options.ram, "gpu": self._options.gpu_memory}
        if outcome.of(TakesNumEnvs):
            if costs := batches.batch_costs(partial(self._batch, env), sizes):
                self._report.capacity.append(Capacity(env.name, [], [], costs))
                self._report.findings += batches.too_big(env.name, costs)
            return
        if not self._started(outcome, env.name):
            return
        for each in outcome.of(OnlyOne):
            self._note(f"{env.name}: a further env was not measured, as {each.reason}", "Give the factory a num_envs.")
        readings = Readings.of_job(outcome)
        found = Capacity(env.name, capacity.costs_of(readings, sizes), [])
        self._report.capacity.append(found)
        self._report.findings += capacity.too_big(found)
        for trial in capacity.trials(readings.along[0]["settings"]):
            self._progress(self._started_tasks - 1, self._tasks, f"{env.name}: capacity with {trial.change}")
            tried = self._job("capacity", [env], changes=trial.settings)
            if tried.of(Done) and (further := capacity.further_costs(Readings.of_job(tried))):
                found.savings.append(Saving(trial.change, trial.xml, further))
