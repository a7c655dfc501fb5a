"""What the doctor has observed, as plain data. Every cause is a pure function of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Dict, Optional

from render_check.devices.backends import is_hardware
from render_check.devices.egl import EglDevice
from render_check.devices.nvidia import Gpu
from render_check.findings import Finding

VENDOR_FILES, VENDOR_FOLDERS = "__EGL_VENDOR_LIBRARY_FILENAMES", "__EGL_VENDOR_LIBRARY_DIRS"
NVIDIA_EGL = "libEGL_nvidia.so.0"
MESA_EGL = "libEGL_mesa.so.0"
MESA_DRIVER = "Mesa's software driver"
LIBSTDCXX = "libstdc++.so.6"
# A value, or None to unset the variable.
Change = Dict[str, Optional[str]]


@dataclass(frozen=True)
class Library:
    # dlopen's own words. Empty if it loaded.
    error: str = ""
    path: str = ""


@dataclass(frozen=True)
class VendorFile:
    path: str
    library: str = ""
    # Why it cannot be read.
    error: str = ""


@dataclass(frozen=True)
class Node:
    """A GPU's file under /dev."""

    path: str
    group: str
    allowed: bool
    driver: str = ""
    # Whether its mode bits admit this user, and its group. A device cgroup refuses in spite of them.
    mode_allows: bool = False
    group_may_open: bool = True


@dataclass(frozen=True)
class Attempt:
    """One API's attempt at a frame, in a process of its own."""

    api: str
    # What it was doing last, and why that failed. No problem means that it drew.
    stage: str = ""
    problem: str = ""
    details: str = ""
    output: str = ""
    renderer: str = ""
    gl_version: str = ""
    # The one that it chose. If that is another job's, it was given this job's own.
    device: int | None = None
    frames_per_second: float | None = None
    # The frame against the goldens: None if it was not compared.
    wrong: list[Finding] | None = None
    # With a script: MUJOCO_GL as MuJoCo read it, and as the script's first lines left it.
    backend_at_import: str | None = None
    backend_set: str | None = None
    backend_line: int = 0

    @property
    def on_gpu(self) -> bool:
        return bool(self.renderer) and is_hardware(self.renderer)


@dataclass(frozen=True)
class Facts:
    variables: dict[str, str]
    packages: dict[str, str] = field(default_factory=dict)
    # Requirements among those packages that are not met: the package, and what it asks for.
    unmet: list[tuple[str, str]] = field(default_factory=list)
    # By module, the error of an import with GL turned off.
    import_errors: dict[str, str] = field(default_factory=dict)
    libraries: dict[str, Library] = field(default_factory=dict)
    # Those that glvnd reads now, and those that it does not.
    vendor_files: list[VendorFile] = field(default_factory=list)
    other_vendor_files: list[VendorFile] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    gpus: list[Gpu] = field(default_factory=list)
    driver: str = ""
    nvml_problem: str = ""
    container: bool = False
    # "docker", "podman", "apptainer", "kubernetes", or "" if it cannot be told.
    runtime: str = ""
    # "apt", "dnf" or "".
    installer: str = ""
    driver_packages: dict[str, str] = field(default_factory=dict)
    fedora: int = 0
    not_from_pip: list[str] = field(default_factory=list)
    conda: bool = False
    root: bool = False
    system_libstdcxx: str = ""
    devices: list[EglDevice] = field(default_factory=list)
    devices_problem: str = ""
    # Why every GPU that EGL lists had to be left alone.
    why_no_gpu: str = ""
    # The first is MuJoCo's own.
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def backend(self) -> str:
        return self.variables.get("MUJOCO_GL", "").strip().lower()

    @property
    def has_nvidia(self) -> bool:
        return bool(self.gpus) or any(node.driver == "nvidia" for node in self.nodes)

    @property
    def has_gpu(self) -> bool:
        return self.has_nvidia or any(node.driver for node in self.nodes) or any(d.working_gpu for d in self.devices)

    @property
    def failed(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.problem]

    @property
    def broken(self) -> bool:
        return bool(self.attempts[0].problem)

    @property
    def off_the_gpu(self) -> bool:
        """EGL does not start, or falls back to software."""
        return self.backend == "egl" and not self.attempts[0].on_gpu

    def library_error(self, name: str) -> str:
        return self.libraries.get(name, Library()).error

    def sound(self) -> bool:
        drew = not self.failed and not any(found.severity == "error" for found in self.attempts[0].wrong or ())
        return drew and not (self.has_gpu and self.off_the_gpu)


@dataclass(frozen=True)
class Cause:
    code: str
    message: str
    # Changes to the variables, best first. One is recommended only once it has been tried.
    changes: list[Change] = field(default_factory=list)
    # The fix that cannot be tried.
    commands: str = ""
    # A vendor library for which a file of the user's own would do. It is tried with a temporary one.
    vendor: str = ""
