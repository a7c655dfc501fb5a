"""From the facts to one root cause, with a fix that has been tried where it can be."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from render_check.devices.numbering import gpu_of
from render_check.devices.nvidia import Gpu
from render_check.doctor import remedies
from render_check.doctor.causes import root_cause
from render_check.doctor.facts import VENDOR_FILES, Cause, Change, Facts
from render_check.doctor.gather import Probing
from render_check.doctor.known import known_faults
from render_check.doctor.mapping import apart_from_cuda, held_devices, numbers_for, on_other_gpus
from render_check.doctor.remedies import changed, note, shell_lines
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
        errors = {found.code for found in self.findings if found.severity == "error"}
        if errors - {"gpu-unchecked"}:
            return Exit.FAULT
        return Exit.UNCHECKED if errors or self.facts.attempts[0].wrong else Exit.SOUND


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
    first_step, unsafe = None, ""
    for change in cause.changes:
        change = {name: value for name, value in change.items() if variables.get(name) != value}
        change, after = _try_on_own_gpu(change, variables, probing)
        left = root_cause(after)
        if on_other_gpus(after):
            unsafe = unsafe or ("" if left else _tried(shell_lines(change), after))
            continue
        if left is None:
            return [_finding(cause, facts, _tried(shell_lines(change), after))]
        if left.code != cause.code and first_step is None:
            first_step = change, after
    if cause.vendor and (after := _with_vendor_file(cause.vendor, variables, probing)).sound():
        return [_finding(cause, facts, _tried(remedies.write_vendor_file(cause.vendor), after))]
    if first_step and most > 1 and cause.code != "library-missing":
        change, after = first_step
        step = f"{shell_lines(change)}\n# Tried in a child: it gets past this fault, to the next one."
        return [_finding(cause, facts, step), *_explain(after, changed(variables, change), probing, most - 1)]
    return [_finding(cause, facts, unsafe)]


def _try_on_own_gpu(change: Change, variables: Mapping[str, str], probing: Probing) -> tuple[Change, Facts]:
    """The change and what follows from it. It also picks the job's own GPU, if it would lead to another."""
    after = probing.gather(changed(variables, change))
    if on_other_gpus(after) and (held := held_devices(after)):
        for number in numbers_for(held[0], after):
            pinned = {**change, "MUJOCO_EGL_DEVICE_ID": number}
            again = probing.gather(changed(variables, pinned))
            if not on_other_gpus(again) and len(again.failed) <= len(after.failed):
                return pinned, again
    return change, after


def _tried(lines: str, after: Facts) -> str:
    if strays := on_other_gpus(after):
        warning = f"With this, {' and '.join(strays)} would render on a GPU that this job is not known to hold."
        return note(f"{warning} Use it only if that GPU is yours, or you do not render that way:", lines)
    return f"{lines}\n" + note(f"Tried in a child: it then renders on {after.attempts[0].renderer}.")


def _finding(cause: Cause, facts: Facts, tried: str) -> Finding:
    """A fix that was tried comes first, and any other is left as a comment, so that the whole can be pasted."""
    other = cause.commands
    if tried and cause.code == "no-vendor-file":
        other = ""
    elif tried:
        other = "\n".join(line if line.startswith("#") else f"#   {line}" for line in other.splitlines())
    untried = "# No change of variables that was tried here mends it."
    if facts.attempts[0].backend_set is not None:
        untried += "\n# If the script sets one itself, change that line."
    # Where the job holds no GPU, it was the doctor that stopped the attempts.
    met = [each.problem for each in facts.failed if each.problem not in cause.message and cause.code != "gpu-unchecked"]
    symptom = f"a program meets this as {met[0]}" if met else ""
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
    fix = "# Render in a process that does not import it. Another order was tried, and does not help."
    # TensorFlow's LLVM must come after Mesa's, and Triton's before it.
    for added, place in ((_CONTEXT_FIRST, low), (source, 0)):
        reordered = [*probing.preamble[:place], (line, added), *probing.preamble[place:]]
        if not replace(probing, preamble=reordered).attempt(variables).problem:
            above = probing.preamble[place][0]
            fix = f"{added}\n# Put that Python above line {above}. Tried in a child: it then renders."
            break
    return finding("import-order", f"after line {line}, {source}, {attempt.problem} while {attempt.stage}", fix=fix)


def _send_to(gpu: Gpu, api: str, facts: Facts, variables: Mapping[str, str], probing: Probing) -> str:
    """The variable is read by every API, so one that suits this API is tried with all."""
    wanted = [device for device in facts.devices if device.working_gpu and gpu_of(device, facts.gpus) == gpu]
    fix = "# No value of MUJOCO_EGL_DEVICE_ID that was tried here sends it to that GPU."
    for number in numbers_for(wanted[0], facts) if wanted else ():
        change: Change = {"MUJOCO_EGL_DEVICE_ID": number}
        if probing.attempt(changed(variables, change), api).device not in [device.index for device in wanted]:
            continue
        after = probing.gather(changed(variables, change))
        if after.failed:
            fix = note(f"This suits {api}, but {after.failed[0].api} then fails:", shell_lines(change))
        elif on_other_gpus(after):
            fix = _tried(shell_lines(change), after)
        else:
            return f"{shell_lines(change)}\n# Tried in a child, with {api}."
    return fix


def _remarks(facts: Facts, variables: Mapping[str, str], probing: Probing, *, sound: bool) -> list[Finding]:
    remarks = [found for found in facts.attempts[0].wrong or () if found.severity == "warning"]
    if not sound:
        return remarks
    if facts.has_gpu and not facts.attempts[0].on_gpu:
        message = f"MUJOCO_GL is {facts.backend!r}, which renders in software here, and there is a GPU"
        remarks.append(finding("software-rendering", message, severity="warning", fix="# Try: doctor --backend egl"))
    for attempt, used, cuda in apart_from_cuda(facts):
        fix = _send_to(cuda, attempt.api, facts, variables, probing)
        message = (
            f"{attempt.api} renders on GPU {used.index} ({used.uuid}), and cuda:0 is GPU {cuda.index} ({cuda.uuid})"
        )
        remarks.append(finding("gpu-mismatch", message, severity="warning", fix=fix))
    for package, wanted_version in facts.unmet:
        message = f"{package} {facts.packages[package]} asks for {wanted_version}, though it renders"
        fix = "# Nothing needs to change while it renders. Meet that requirement when you next build the environment."
        remarks.append(finding("package-mismatch", message, severity="warning", fix=fix))
    return remarks + known_faults(facts)
