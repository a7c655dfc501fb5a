"""The doctor for a renderer that is not the classic one: its facts, its root cause, and a fix that has been tried."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from render_check.devices.holding import Inventory
from render_check.devices.vulkan import LOADER
from render_check.doctor.events import GpusListed
from render_check.doctor.facts import Attempt, Cause
from render_check.doctor.gather import attempt_in
from render_check.doctor.layers import layers_of, shown_variables, without_home
from render_check.doctor.preamble import Line
from render_check.doctor.remedies import changed, note, shell_lines
from render_check.doctor.renderer_probes import VulkanListed
from render_check.doctor.system import read_system
from render_check.doctor.vulkan_causes import VulkanFacts, driver_files, other_cause, vulkan_cause
from render_check.findings import CannotCheck, Exit, Finding, finding
from render_check.isolation.launcher import Launcher
from render_check.isolation.watchdog import Timeouts
from render_check.renderers.starting import WITHOUT_GL, why_not_held
from render_check.renderers.table import Renderer

_PROBES = "render_check.doctor.renderer_probes"
# layer: the codes of its faults.
_CODES = {
    "packages": ("package-broken",),
    "variables": (),
    "loader": ("library-missing",),
    "ICD files": ("no-vendor-file",),
    "devices": ("software-rendering", "driver-too-old"),
    "context": ("backend-unavailable", "drivers-clash"),
    "frame": ("driver-fault",),
    "speed": (),
}


@dataclass(frozen=True)
class RendererDiagnosis:
    facts: VulkanFacts
    findings: list[Finding]

    @property
    def exit_code(self) -> Exit:
        if any(found.severity == "error" for found in self.findings):
            return Exit.FAULT
        return Exit.UNCHECKED if self.facts.attempt.wrong else Exit.SOUND

    def report_fields(self, environment: dict[str, Any]) -> dict[str, Any]:
        facts, attempt = self.facts, self.facts.attempt
        variables, packages = shown_variables(facts.system), facts.system.packages
        vulkan = {
            "loader": facts.loader_problem or LOADER,
            "ICD files": ", ".join(f"{each.path} ({each.error or each.library})" for each in facts.files) or "none",
            "devices": "; ".join(
                f"{each.name} ({'software' if each.software else 'GPU'}, {each.description})" for each in facts.devices
            )
            or "none",
        }
        summaries = {
            "packages": ", ".join(f"{name} {version}" for name, version in packages.items()),
            "variables": " ".join(f"{name}={value}" for name, value in variables.items()) or "none set",
            **(
                vulkan
                if facts.renderer.uses_vulkan
                else {"devices": ", ".join(map(str, facts.system.gpus)) or "the CPU"}
            ),
        }
        fields = {
            "environment": {**environment, "variables": variables},
            "findings": list(map(asdict, self.findings)),
            "layers": layers_of(summaries, _CODES, self.findings, [attempt]),
            "egl_devices": [],
            "vulkan_devices": [{**asdict(each), "used": each.name == attempt.renderer} for each in facts.devices],
            "gpus": list(map(asdict, facts.system.gpus)),
            "attempts": [asdict(attempt)],
        }
        return without_home(fields)


@dataclass(frozen=True)
class RendererExam:
    renderer: Renderer
    timeout: float
    script: str = ""
    preamble: list[Line] = field(default_factory=list)

    def examine(self, variables: Mapping[str, str]) -> RendererDiagnosis:
        facts = self._gather(variables)
        remarks = [found for found in facts.attempt.wrong or () if found.severity == "warning"]
        if (cause := self._cause(facts)) is None:
            return RendererDiagnosis(facts, remarks)
        symptom = facts.attempt.problem if facts.attempt.problem not in cause.message else ""
        fix = self._tried_fix(cause, variables) or cause.commands or "# No change that was tried here mends it."
        found = finding(cause.code, cause.message, cause=symptom and f"a program meets this as {symptom}", fix=fix)
        return RendererDiagnosis(facts, [found, *remarks])

    def _cause(self, facts: VulkanFacts) -> Cause | None:
        is_started = facts.attempt.stage != "importing" and self.renderer.uses_vulkan
        return (vulkan_cause(facts) if is_started else None) or other_cause(facts)

    def _tried_fix(self, cause: Cause, variables: Mapping[str, str], most_steps: int = 2) -> str:
        for change in cause.changes:
            after = self._gather(changed(variables, change))
            left, lines = self._cause(after), shell_lines(change)
            if left is None:
                return f"{lines}\n" + note(f"Tried in a child: it then renders on {after.attempt.renderer}.")
            # A newer Mesa is often what then clashes with the system's.
            is_next = most_steps > 1 and left.code == "drivers-clash"
            if is_next and (rest := self._tried_fix(left, changed(variables, change), most_steps - 1)):
                return f"{lines}\n{rest}"
        return ""

    def _gather(self, variables: Mapping[str, str]) -> VulkanFacts:
        timeouts, devices, problem = Timeouts(self.timeout), [], ""
        with Launcher(environment=variables) as launcher:
            listed = launcher.run("render_check.doctor.probes:gpus", None, timeouts).of(GpusListed)
            gpus = [gpu for each in listed for gpu in each.gpus]
            if refusal := why_not_held(self.renderer, Inventory(gpus=gpus)):
                raise CannotCheck(refusal.message, refusal.fix)
            if self.renderer.uses_vulkan:
                outcome = launcher.run(f"{_PROBES}:vulkan", None, timeouts)
                devices, problem = [d for each in outcome.of(VulkanListed) for d in each.devices], outcome.problem()[0]
            attempt = self._attempt(launcher, {}, draw=True)
            may_clash = attempt.problem and attempt.stage == "opening a device" and self.renderer.uses_vulkan
            alone = not replace(self, script="")._attempt(launcher, WITHOUT_GL).problem if may_clash else None
        system = replace(read_system(variables), gpus=gpus, attempts=[attempt])
        return VulkanFacts(self.renderer, system, *driver_files(variables), devices, problem, alone)

    def _attempt(self, launcher: Launcher, variables: Mapping[str, str], *, draw: bool = False) -> Attempt:
        arguments = {"renderer": self.renderer.name, "draw": draw, "script": self.script, "preamble": self.preamble}
        outcome = launcher.run(f"{_PROBES}:render", arguments, Timeouts(self.timeout), variables)
        return attempt_in(outcome, self.renderer.name)
