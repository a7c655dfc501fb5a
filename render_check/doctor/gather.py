"""Running the probes, each in its own process with a deadline. One that crashes or hangs is a fact like any other."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

from render_check.devices.holding import limits_nvidia
from render_check.devices.targets import take_inventory
from render_check.doctor.events import AttemptFact, DeviceTried, GpusListed, ImportFailed, LibraryTried
from render_check.doctor.facts import Attempt, Facts, Library
from render_check.doctor.keeping_off import KeepingOff
from render_check.doctor.preamble import Line
from render_check.doctor.system import read_system, with_conda_folders
from render_check.isolation.events import Phase
from render_check.isolation.launcher import Launcher, Outcome
from render_check.isolation.watchdog import Timeouts

DEFAULT_TIMEOUT = 30.0
_APIS = ("mujoco", "dm_control", "gymnasium", "robosuite")
# With the default of three libraries, no more than a shared GPU should be asked to start at once.
_AT_ONCE = 3


@dataclass(frozen=True)
class Probing:
    timeout: float = DEFAULT_TIMEOUT
    apis: Sequence[str] = _APIS
    script: str = ""
    preamble: list[Line] = field(default_factory=list)

    def gather(self, variables: Mapping[str, str]) -> Facts:
        facts = read_system(variables)
        apis = [api for api in self.apis if api == "mujoco" or importlib.util.find_spec(api)]
        with ThreadPoolExecutor(_AT_ONCE) as pool, Launcher(environment=variables) as launcher:
            run, keeping_off = partial(self._run, launcher), self._keeping_off(launcher, variables)
            attempts = [pool.submit(self._attempt, run, api, keeping_off, judge=api == "mujoco") for api in apis]
            vendors = [each.library for each in facts.vendor_files + facts.other_vendor_files if each.library]
            arguments = {"vendors": vendors, "keeping_off": keeping_off}
            others = [pool.submit(run, name, arguments) for name in ("libraries", "devices", "gpus")]
            facts = replace(facts, attempts=[each.result() for each in attempts], why_no_gpu=keeping_off.why_none)
            facts = with_conda_folders(_with_system(facts, *(each.result() for each in others)))
            if facts.broken:
                facts = replace(facts, import_errors=_import_errors(run("packages", None)))
        # What the script sets counts as set, if it does so in time.
        first = facts.attempts[0]
        if backend := first.backend_set if first.backend_at_import is None else first.backend_at_import:
            facts = replace(facts, variables={**facts.variables, "MUJOCO_GL": backend})
        return facts

    def attempt(self, variables: Mapping[str, str], api: str = "mujoco") -> Attempt:
        with Launcher(environment=variables) as launcher:
            return self._attempt(partial(self._run, launcher), api, self._keeping_off(launcher, variables), judge=False)

    def _keeping_off(self, launcher: Launcher, variables: Mapping[str, str]) -> KeepingOff:
        is_limited = limits_nvidia(variables)
        return KeepingOff.of(take_inventory(launcher, self.timeout), variables) if is_limited else KeepingOff()

    def _run(self, launcher: Launcher, probe: str, arguments: object) -> Outcome:
        return launcher.run(f"render_check.doctor.probes:{probe}", arguments, Timeouts(self.timeout))

    def _attempt(
        self, run: Callable[[str, object], Outcome], api: str, keeping_off: KeepingOff, *, judge: bool
    ) -> Attempt:
        script = {"script": self.script, "preamble": self.preamble}
        return attempt_in(run("render", {"api": api, "judge": judge, "keeping_off": keeping_off, **script}), api)


def attempt_in(outcome: Outcome, api: str) -> Attempt:
    found = {name: value for fact in outcome.of(AttemptFact) for name, value in vars(fact).items()}
    return Attempt(api, _last_phase(outcome), *outcome.problem(), outcome.output, **found)


def _last_phase(outcome: Outcome) -> str:
    return next((phase.text for phase in reversed(outcome.of(Phase))), "starting")


def _with_system(facts: Facts, libraries: Outcome, devices: Outcome, gpus: Outcome) -> Facts:
    loaded = {tried.name: tried.library for tried in libraries.of(LibraryTried)}
    if problem := libraries.problem()[0]:
        loaded[_last_phase(libraries)] = Library(f"while it loaded, {problem}")
    nvml = next(iter(gpus.of(GpusListed)), GpusListed([], "", f"NVML: {gpus.problem()[0]}"))
    return replace(
        facts,
        libraries=loaded,
        devices=[tried.device for tried in devices.of(DeviceTried)],
        devices_problem=devices.problem()[0],
        gpus=nvml.gpus,
        driver=nvml.driver,
        nvml_problem=nvml.problem,
    )


def _import_errors(outcome: Outcome) -> dict[str, str]:
    errors = {failed.module: failed.error for failed in outcome.of(ImportFailed)}
    return {**errors, **({_last_phase(outcome): problem} if (problem := outcome.problem()[0]) else {})}
