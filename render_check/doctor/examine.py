"""From the facts to one root cause, with a fix that has been tried where it can be."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from render_check.doctor import remedies
from render_check.doctor.causes import Cause, root_cause
from render_check.doctor.facts import VENDOR_FILES, Facts
from render_check.doctor.gather import Probing
from render_check.doctor.known import known_faults
from render_check.doctor.mapping import apart_from_cuda, gpu_of
from render_check.doctor.remedies import changed, shell_lines
from render_check.findings import Exit, Finding, finding

# Behind one fault there may be another, and behind that a third.
_MOST_CAUSES = 3
_CONTEXT_FIRST = "import mujoco; first_context = mujoco.GLContext(16, 16); first_context.make_current()"


@dataclass(frozen=True)
class Diagnosis:
    facts: Facts
    # The root cause is first.
    findings: list[Finding]

    @property
    def exit_code(self) -> Exit:
        if any(found.severity == "error" for found in self.findings):
            return Exit.FAULT
        return Exit.UNCHECKED if self.facts.attempts[0].wrong else Exit.SOUND


def examine(variables: Mapping[str, str], probing: Probing) -> Diagnosis:
    facts = probing.gather(variables)
    causes = _explain(facts, variables, probing, _MOST_CAUSES)
    return Diagnosis(facts, causes + _remarks(facts, variables, probing, sound=not causes))


def _explain(facts: Facts, variables: Mapping[str, str], probing: Probing, most: int) -> list[Finding]:
    cause = root_cause(facts)
    if cause is None:
        return []
    unexplained = facts.broken and cause.code == "backend-unavailable" and probing.preamble
    if unexplained and not replace(probing, script="").attempt(facts.variables).problem:
        return [_blame_imports(facts, variables, probing)]
    first_step = None
    for change in cause.changes:
        change = {name: value for name, value in change.items() if variables.get(name) != value}
        after = probing.gather(changed(variables, change))
        if (left := root_cause(after)) is None:
            return [_finding(cause, facts, _tried(shell_lines(change), after))]
        if left.code != cause.code and first_step is None:
            first_step = change, after
    if cause.vendor and (after := _with_vendor_file(cause.vendor, variables, probing)).sound():
        return [_finding(cause, facts, _tried(remedies.write_vendor_file(cause.vendor), after))]
    if first_step and most > 1 and cause.code != "library-missing":
        change, after = first_step
        step = f"{shell_lines(change)}\n# Tried in a child: it gets past this fault, to the next one."
        return [_finding(cause, facts, step), *_explain(after, changed(variables, change), probing, most - 1)]
    return [_finding(cause, facts, "")]


def _tried(lines: str, after: Facts) -> str:
    return f"{lines}\n# Tried in a child: it then renders on {after.attempts[0].renderer}."


def _finding(cause: Cause, facts: Facts, tried: str) -> Finding:
    """A fix that was tried comes first, and any other is left as a comment, so that the whole can be pasted."""
    other = cause.commands
    if tried and cause.code == "no-vendor-file":
        other = ""
    elif tried:
        other = "\n".join(line if line.startswith("#") else f"# Or: {line}" for line in other.splitlines())
    untried = "# No change of variables that was tried here mends it."
    if facts.attempts[0].backend_set is not None:
        untried += "\n# If the script sets one itself, change that line."
    symptom = next(
        (f"a program meets this as {each.problem}" for each in facts.failed if each.problem not in cause.message), ""
    )
    return finding(cause.code, cause.message, cause=symptom, fix="\n".join(filter(None, (tried, other))) or untried)


def _with_vendor_file(library: str, variables: Mapping[str, str], probing: Probing) -> Facts:
    with tempfile.TemporaryDirectory(prefix="render-check-") as folder:
        path = Path(folder, "vendor.json")
        path.write_text(remedies.vendor_file(library))
        return probing.gather({**variables, VENDOR_FILES: str(path)})


def _blame_imports(facts: Facts, variables: Mapping[str, str], probing: Probing) -> Finding:
    """It renders without the script's first lines. Find the first of them after which it does not."""
    attempt = facts.attempts[0]
    if attempt.stage.startswith("running line") and "Traceback" in attempt.details:
        message = f"the script fails while {attempt.stage}: {attempt.problem}. Without it, MuJoCo renders"
        return finding("package-broken", message, fix="# Mend that line.")
    low, high = 0, len(probing.preamble)
    while high - low > 1:
        middle = (low + high) // 2
        failing = replace(probing, preamble=probing.preamble[:middle]).attempt(variables).problem
        low, high = (low, middle) if failing else (middle, high)
    line, source = probing.preamble[low]
    reordered = [*probing.preamble[:low], (line, _CONTEXT_FIRST), *probing.preamble[low:]]
    if replace(probing, preamble=reordered).attempt(variables).problem:
        fix = "# Render in a process that does not import it. A context made first was tried, and does not help."
    else:
        fix = f"{_CONTEXT_FIRST}\n# Put that Python above line {line}. Tried in a child: it then renders."
    return finding("import-order", f"after line {line}, {source}, {attempt.problem} while {attempt.stage}", fix=fix)


def _remarks(facts: Facts, variables: Mapping[str, str], probing: Probing, *, sound: bool) -> list[Finding]:
    remarks = [found for found in facts.attempts[0].wrong or () if found.severity == "warning"]
    if not sound:
        return remarks
    if facts.has_gpu and not facts.attempts[0].on_gpu:
        message = f"MUJOCO_GL is {facts.backend!r}, which renders in software here, and there is a GPU"
        remarks.append(finding("software-rendering", message, severity="warning", fix="# Try: doctor --backend egl"))
    for attempt, used, cuda in apart_from_cuda(facts):
        wanted = [device.index for device in facts.devices if device.working_gpu and gpu_of(device, facts.gpus) == cuda]
        fix = "# No value of MUJOCO_EGL_DEVICE_ID that was tried here sends it to that GPU."
        # Libraries count devices in EGL's order, among the visible GPUs, or among all.
        for value in dict.fromkeys(map(str, [*wanted, 0, cuda.index] if wanted else [])):
            if probing.attempt({**variables, "MUJOCO_EGL_DEVICE_ID": value}, attempt.api).device in wanted:
                fix = f"export MUJOCO_EGL_DEVICE_ID={value}\n# Tried in a child, with {attempt.api}."
                break
        message = (
            f"{attempt.api} renders on GPU {used.index} ({used.uuid}), and cuda:0 is GPU {cuda.index} ({cuda.uuid})"
        )
        remarks.append(finding("gpu-mismatch", message, severity="warning", fix=fix))
    for package, wanted_version in facts.unmet:
        message = f"{package} {facts.packages[package]} asks for {wanted_version}, though it renders"
        fix = remedies.pip(f"install '{wanted_version}'")
        remarks.append(finding("package-mismatch", message, severity="warning", fix=fix))
    return remarks + known_faults(facts)
