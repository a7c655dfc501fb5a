"""The causes that lie in the Python packages."""

from __future__ import annotations

from packaging.requirements import Requirement

from render_check.doctor import python_fixes
from render_check.doctor.facts import Cause, Facts
from render_check.doctor.python_fixes import DISTRIBUTIONS
from render_check.doctor.remedies import note


def _missing_module(error: str) -> str:
    return error.partition("No module named '")[2].partition("'")[0]


def leftover_core(facts: Facts) -> Cause | None:
    mujoco, core = facts.packages.get("mujoco"), facts.packages.get("mujoco-core")
    if not (facts.failed and mujoco and core and mujoco != core):
        return None
    message = f"mujoco-core {core} was left beside mujoco {mujoco}, and their files are mixed"
    if mujoco.partition(".")[0] == core.partition(".")[0]:
        fix = python_fixes.replace(facts, "mujoco-core", f"mujoco-core=={mujoco}")
    else:
        fix = python_fixes.remove_core(facts)
    return Cause("package-mismatch", message, commands=fix)


def broken_package(facts: Facts) -> Cause | None:
    for module, error in facts.import_errors.items():
        # The probe may also have died before its first import.
        if "GLIBCXX" in error or "CXXABI" in error or module not in DISTRIBUTIONS:
            return None
        missing = _missing_module(error)
        name = DISTRIBUTIONS[module]
        # pip takes a package whose files are gone for installed, as long as its record is there.
        damaged = name in facts.packages and (missing in ("", module) or "." in missing)
        fix = python_fixes.restore(facts, name) if damaged else python_fixes.add(facts, name)
        return Cause("package-broken", f"{module} cannot be imported: {error}", commands=fix)
    return None


def unmet_requirement(facts: Facts) -> Cause | None:
    failed = {DISTRIBUTIONS.get(attempt.api) for attempt in facts.failed}
    for package, wanted in facts.unmet:
        if package in failed:
            fix = python_fixes.replace(facts, Requirement(wanted).name, wanted)
            return Cause("package-mismatch", f"{package} {facts.packages[package]} needs {wanted}", commands=fix)
    return None


def failing_library(facts: Facts) -> Cause | None:
    if facts.broken or not facts.failed:
        return None
    attempt = facts.failed[0]
    message = f"{attempt.api} fails while {attempt.stage}: {attempt.problem}. MuJoCo alone renders"
    if missing := _missing_module(attempt.problem).partition(".")[0]:
        return Cause("package-broken", message, commands=python_fixes.add_module(facts, missing))
    name = DISTRIBUTIONS.get(attempt.api, attempt.api)
    fix = note(f"In a new environment, try the release of {name} that was made for this MuJoCo. Not tried here.")
    return Cause("package-mismatch", message, commands=fix)
