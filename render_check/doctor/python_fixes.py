"""Fixes for Python packages. Each is for this Python, and changes no version but one that it names."""

from __future__ import annotations

import shlex
import sys

from render_check.doctor.facts import Facts
from render_check.doctor.remedies import note, quoted, untried

# module: its package. A name is never guessed from a module's, since anyone may have published under that.
DISTRIBUTIONS = {
    "OpenGL": "PyOpenGL",
    "dm_control": "dm-control",
    "dm_env": "dm-env",
    "absl": "absl-py",
    **{name: name for name in ("numpy", "mujoco", "gymnasium", "robosuite", "glfw", "imageio", "h5py")},
}


def _pip(*arguments: str) -> str:
    return f"{quoted(sys.executable)} -m pip {shlex.join(arguments)}"


def _exact(facts: Facts, name: str) -> str:
    return f"{name}=={facts.packages[name]}" if name in facts.packages else name


def _left_to_its_installer(name: str) -> str:
    return note(f"pip did not install {name} from an index. Mend it with what did: conda, the system, or its source.")


def add(facts: Facts, name: str) -> str:
    """Installs the package, or those of its requirements that are missing."""
    if name in facts.not_from_pip:
        return _left_to_its_installer(name)
    command = f"{_pip('list', '--format=freeze')} | {_pip('install', '-c', '/dev/stdin', _exact(facts, name))}"
    return untried(command, "Every installed package keeps its version, or pip refuses.")


def add_module(facts: Facts, module: str) -> str:
    if module in DISTRIBUTIONS:
        return add(facts, DISTRIBUTIONS[module])
    return note(f"Install the package that provides {module}. Its name may differ: see the library's requirements.")


def restore(facts: Facts, name: str) -> str:
    if name in facts.not_from_pip:
        return _left_to_its_installer(name)
    command = _pip("install", "--force-reinstall", "--no-deps", _exact(facts, name))
    return untried(command, "This writes the same version again. Wait until no job is using this environment.")


def replace(facts: Facts, name: str, requirement: str) -> str:
    if name in facts.not_from_pip:
        return _left_to_its_installer(name)
    return untried(
        _pip("install", "--no-deps", requirement),
        f"This replaces {_exact(facts, name)} and nothing else. Wait until no job is using this environment.",
    )


def remove_core(facts: Facts) -> str:
    if "mujoco" in facts.not_from_pip:
        return _left_to_its_installer("mujoco")
    again = _pip("install", "--force-reinstall", "--no-deps", _exact(facts, "mujoco"))
    return untried(
        f"{_pip('uninstall', 'mujoco-core', 'mujoco-studio')} && {again}",
        "pip asks before it removes them. Wait until no job is using this environment.",
    )
