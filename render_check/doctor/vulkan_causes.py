"""Why a renderer does not start on Vulkan, or not on the GPU. Each cause is a pure function of the facts."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from render_check.devices.vulkan import LOADER, VulkanDevice
from render_check.doctor import system_fixes
from render_check.doctor.facts import VENDOR_FILES, Attempt, Cause, Change, Facts, VendorFile
from render_check.doctor.remedies import note, untried
from render_check.doctor.system import read_vendor_file
from render_check.renderers.table import Renderer

# The first is the newer name, which wins where the loader knows it. SAPIEN knows only the second.
DRIVER_LISTS = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
_SYSTEM_FOLDERS = ("/etc", "/usr/local/share", "/usr/share")
_NEW_MESA = "$HOME/.local/share/render-check/mesa"


@dataclass(frozen=True)
class VulkanFacts:
    renderer: Renderer
    # What the classic doctor knows of the machine, and this renderer's one attempt.
    system: Facts
    # Those that the loader reads now, and those that it does not.
    files: list[VendorFile]
    other_files: list[VendorFile]
    devices: list[VulkanDevice]
    loader_problem: str = ""
    # Whether it starts once MuJoCo loads no GL. None if that was not tried.
    starts_without_gl: bool | None = None

    @property
    def attempt(self) -> Attempt:
        return self.system.attempts[0]

    @property
    def off_the_gpu(self) -> bool:
        return self.system.has_gpu and not self.attempt.on_gpu

    @property
    def lacks_loader(self) -> bool:
        return LOADER in self.loader_problem


def driver_files(variables: Mapping[str, str]) -> tuple[list[VendorFile], list[VendorFile]]:
    """The ICD files that the loader reads, and others that are on this machine."""

    def within(*folders: str) -> list[str]:
        return [str(path) for folder in folders for path in sorted(Path(folder, "vulkan/icd.d").glob("*.json"))]

    usual = within(*_SYSTEM_FOLDERS, *filter(None, variables.get("XDG_DATA_DIRS", "").split(":")))
    named = next((variables[name].split(":") for name in DRIVER_LISTS if variables.get(name)), None)
    prefixes = filter(None, (variables.get("CONDA_PREFIX"), sys.prefix, os.path.expandvars(_NEW_MESA)))
    others = [*usual, *within("/usr/local/nvidia/share", *(f"{prefix}/share" for prefix in prefixes))]
    read = list(dict.fromkeys(named or usual))
    return list(map(read_vendor_file, read)), [
        read_vendor_file(path) for path in dict.fromkeys(others) if path not in read
    ]


def _other_drivers(facts: VulkanFacts) -> list[Change]:
    """The system's own choice first, and then each file that could help: the GPU's if there is one, or lavapipe's."""
    hiding = [name for name in DRIVER_LISTS if name in facts.system.variables]
    wanted = [each for each in facts.other_files if ("lvp" in each.library) != facts.system.has_gpu and not each.error]
    changes: list[Change] = [dict.fromkeys(hiding)] if hiding else []
    return changes + [{**dict.fromkeys(hiding), DRIVER_LISTS[1]: each.path} for each in wanted]


def _new_mesa() -> str:
    create = f'micromamba create --prefix "{_NEW_MESA}" --channel conda-forge mesa-lavapipe'
    use = f'export VK_ICD_FILENAMES="$(echo "{_NEW_MESA}"/share/vulkan/icd.d/lvp_icd.*.json)"'
    return untried(f"{create} && {use}", "This puts a current Mesa beside the system's, and needs no root.")


def _get_driver(facts: VulkanFacts) -> str:
    if facts.system.has_nvidia:
        return system_fixes.nvidia_graphics(facts.system)
    is_software = not facts.system.has_gpu and facts.renderer.name == "sapien"
    return _new_mesa() if is_software else system_fixes.install(facts.system, system_fixes.MESA_VULKAN)


def _no_loader(facts: VulkanFacts) -> Cause | None:
    # SAPIEN falls back to a loader of its own.
    if not facts.lacks_loader or not facts.attempt.problem or facts.renderer.name == "sapien":
        return None
    message = f"the Vulkan loader does not load: {facts.loader_problem}"
    return Cause("library-missing", message, commands=system_fixes.install(facts.system, LOADER))


def _two_mesas(facts: VulkanFacts) -> Cause | None:
    if not facts.starts_without_gl:
        return None
    changes: list[Change] = [{"MUJOCO_GL": None}]
    path = facts.system.variables.get("LD_LIBRARY_PATH")
    for library in (Path(each.library) for each in facts.files if os.path.isabs(each.library)):
        if (vendor := library.parent.parent / "share/glvnd/egl_vendor.d/50_mesa.json").exists():
            both = ":".join(filter(None, (str(library.parent), path)))
            changes.insert(0, {"LD_LIBRARY_PATH": both, VENDOR_FILES: str(vendor)})
    message = (
        f"{facts.renderer.title} starts alone, but not after MuJoCo has loaded the system's GL, whose libraries are "
        "then taken for those of the Vulkan driver's Mesa. ManiSkill imports MuJoCo where that is installed"
    )
    return Cause("drivers-clash", message, changes)


def _no_driver(facts: VulkanFacts) -> Cause | None:
    lacks_gpu = facts.off_the_gpu and all(each.software for each in facts.devices)
    if not lacks_gpu and (facts.devices or not facts.attempt.problem):
        return None
    read = "; ".join(f"{each.path} ({each.error or each.library})" for each in facts.files)
    hiding = next((f", because {name} is set" for name in DRIVER_LISTS if facts.system.variables.get(name)), "")
    found = "the GPU" if lacks_gpu else "any device"
    message = f"Vulkan does not find {found}: its loader reads {f'only {read}' if read else 'no ICD file'}{hiding}"
    code = "no-vendor-file" if facts.attempt.problem else "software-rendering"
    return Cause(code, message, _other_drivers(facts), _get_driver(facts))


def _old_mesa(facts: VulkanFacts) -> Cause | None:
    versions = [re.search(r"Mesa (\d+)\S*", each.driver) for each in facts.devices]
    if "failed to find a rendering device" not in facts.attempt.problem or not all(versions):
        return None
    newest = max(filter(None, versions), key=lambda version: int(version[1]))
    if int(newest[1]) >= 26:  # the oldest that it was seen to accept
        return None
    message = f"Vulkan has {facts.devices[0].name}, but {facts.renderer.title} does not accept its {newest[0]}"
    return Cause("driver-too-old", f"{message}, as it does Mesa 26", _other_drivers(facts), _new_mesa())


def vulkan_cause(facts: VulkanFacts) -> Cause | None:
    return next(filter(None, (cause(facts) for cause in (_no_loader, _two_mesas, _no_driver, _old_mesa))), None)


def other_cause(facts: VulkanFacts) -> Cause | None:
    """For any renderer, once no cause of Vulkan's applies."""
    attempt, title = facts.attempt, facts.renderer.title
    if attempt.problem:
        code = "package-broken" if attempt.stage == "importing" else "backend-unavailable"
        return Cause(code, f"{title} fails while {attempt.stage}: {attempt.problem}", commands="# Report this output.")
    if facts.off_the_gpu and (facts.renderer.uses_vulkan or facts.system.has_nvidia):
        changes = _other_drivers(facts) if facts.renderer.uses_vulkan else []
        fix = note("Check that this job holds a GPU, and that nvidia-smi shows it.")
        return Cause("software-rendering", f"there is a GPU, and {title} draws on {attempt.renderer}", changes, fix)
    wrong = next((each for each in attempt.wrong or () if each.severity == "error"), None)
    settings = [name for name in ("LP_PERF", "LP_NO_RAST", "GALLIVM_PERF") if name in facts.system.variables]
    changes = [dict.fromkeys(settings)] if settings else []
    return Cause(wrong.code, wrong.message, changes, note(wrong.fix)) if wrong else None
