"""The causes that the doctor knows, from the outermost layer in. Each is one function and one row of CAUSES."""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable

from render_check.devices.backends import BACKENDS
from render_check.devices.holding import HOLD_ONE, MIG_FIX
from render_check.devices.numbering import cuda_gpus
from render_check.doctor import package_causes, system_fixes
from render_check.doctor.facts import (
    LIBSTDCXX,
    MESA_DRIVER,
    MESA_EGL,
    NVIDIA_EGL,
    VENDOR_FILES,
    VENDOR_FOLDERS,
    Cause,
    Change,
    Facts,
    Node,
)
from render_check.doctor.mapping import held_devices
from render_check.doctor.remedies import THIS_JOB_ONLY, note

_DEVICE_VARIABLES = ("MUJOCO_EGL_DEVICE_ID", "EGL_DEVICE_ID")
# Each makes Mesa draw in software, or wrongly.
_DRIVER_VARIABLES = (
    "LIBGL_ALWAYS_SOFTWARE",
    "GALLIUM_DRIVER",
    "MESA_LOADER_DRIVER_OVERRIDE",
    "LIBGL_DRIVERS_PATH",
    "LP_PERF",
    "LP_NO_RAST",
    "MESA_GL_VERSION_OVERRIDE",
    "MESA_EXTENSION_OVERRIDE",
)


def _late_variable(facts: Facts) -> Cause | None:
    first = facts.attempts[0]
    if first.backend_at_import is None or first.backend_set in (None, first.backend_at_import):
        return None
    read = repr(first.backend_at_import) if first.backend_at_import else "no value"
    message = (
        f"line {first.backend_line} of the script sets MUJOCO_GL to {first.backend_set!r} after importing MuJoCo, "
        f"which had read {read}"
    )
    return Cause("gl-set-late", message, [{"MUJOCO_GL": first.backend_set}], "# Or move that line above the imports.")


def _gl_variable(facts: Facts) -> Cause | None:
    value = facts.variables.get("MUJOCO_GL")
    if value in BACKENDS or not facts.failed:
        return None
    close = difflib.get_close_matches(facts.backend, BACKENDS, 1)
    if not value:
        message = "MUJOCO_GL is not set, so MuJoCo tries to open a window, which needs a display"
    elif close:
        message = f"MUJOCO_GL is {value!r}, a misspelling of {close[0]!r}"
    else:
        message = f"MUJOCO_GL is {value!r}; with no display it must be 'egl' or 'osmesa'"
    preferred = [name for name in BACKENDS if name == facts.variables.get("PYOPENGL_PLATFORM")]
    # OSMesa would start, and leave the GPU idle.
    backends = close or preferred + (["egl"] if facts.has_gpu else list(BACKENDS))
    return Cause("gl-variable", message, [{"MUJOCO_GL": name} for name in dict.fromkeys(backends)])


def _platform_variable(facts: Facts) -> Cause | None:
    value = facts.variables.get("PYOPENGL_PLATFORM")
    if not facts.failed or not value or value == facts.backend:
        return None
    message = f"PYOPENGL_PLATFORM is {value!r}, and MUJOCO_GL is {facts.backend!r}"
    return Cause("platform-variable", message, [{"PYOPENGL_PLATFORM": None}])


def _no_gpu_held(facts: Facts) -> Cause | None:
    if facts.backend != "egl" or not (facts.why_no_gpu and facts.failed):
        return None
    message = f"{facts.why_no_gpu}, so no GPU was started; left to themselves, your programs may draw on another job's"
    return Cause("gpu-unchecked", message, commands=note(HOLD_ONE))


def _device_variable(facts: Facts) -> Cause | None:
    gpus = [str(device.index) for device in facts.devices if device.working_gpu]
    usable = gpus or [str(device.index) for device in facts.devices if device.renderer and not facts.has_gpu]
    if facts.backend != "egl" or facts.sound() or not usable:
        return None
    own = [str(device.index) for device in held_devices(facts)][:1]
    for name in _DEVICE_VARIABLES:
        if name in facts.variables and (value := facts.variables[name]) not in usable:
            message = f"{name} is {value!r}, and the usable EGL devices are {', '.join(usable)}"
            changes: list[Change] = [{name: number} for number in (None, *own)]
            return Cause("device-variable", f"{message}. It takes EGL's own number, not CUDA's or a UUID", changes)
    visible = facts.variables.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and [attempt.api for attempt in facts.failed] == ["robosuite"] and _is_about_device(facts):
        message = f"robosuite takes CUDA_VISIBLE_DEVICES, {visible!r}, for an EGL device's number"
        fix = note(
            "Keep CUDA_VISIBLE_DEVICES: it holds the job to its own GPUs. robosuite compares the two variables only",
            "as it is imported, so set the other in Python after `import robosuite`, with the EGL number of your GPU:",
            f'os.environ["MUJOCO_EGL_DEVICE_ID"] = "{own[0] if own else "N"}"',
            "A worker that is started afterwards must not inherit it: set it in each worker instead.",
            THIS_JOB_ONLY,
            "Not tried here.",
        )
        return Cause("device-variable", message, [{"MUJOCO_EGL_DEVICE_ID": number} for number in own], fix)
    return None


def _is_about_device(facts: Facts) -> bool:
    """robosuite's own two messages name the variable. A UUID fails in its int()."""
    failed = facts.failed[0]
    return "MUJOCO_EGL_DEVICE_ID" in failed.problem or "egl_context.py" in failed.details


def _without_folder_of(facts: Facts, file: str) -> list[Change]:
    folders = facts.variables.get("LD_LIBRARY_PATH", "").split(":")
    others = [each for each in folders if os.path.realpath(each) != os.path.realpath(os.path.dirname(file))]
    return [{"LD_LIBRARY_PATH": ":".join(others) or None}] if file.startswith("/") and others != folders else []


def _old_libstdcxx(facts: Facts) -> Cause | None:
    texts = [*(each.error for each in facts.libraries.values()), *facts.import_errors.values()]
    texts += [line for attempt in facts.attempts for line in (attempt.problem, *attempt.output.splitlines())]
    error = next((text for text in texts if ("GLIBCXX_" in text or "CXXABI_" in text) and "not found" in text), None)
    if facts.sound() or error is None or (facts.has_nvidia and facts.backend == "egl" and not facts.import_errors):
        return None  # NVIDIA's driver does not use it
    used = facts.libraries[LIBSTDCXX].path if LIBSTDCXX in facts.libraries else ""
    preload = " ".join([facts.system_libstdcxx, facts.variables.get("LD_PRELOAD", "")]).strip()
    changes: list[Change] = [{"LD_PRELOAD": preload}] * bool(facts.system_libstdcxx)
    lasting = note("Or, for good (not tried): " + system_fixes.conda_install("'libstdcxx-ng>=12'", facts)) * facts.conda
    return Cause(
        "old-libstdcxx", f"libstdc++ is too old: {error}", [*changes, *_without_folder_of(facts, used)], lasting
    )


def _missing_library(facts: Facts) -> Cause | None:
    needed = ["libEGL.so.1" if facts.backend == "egl" else "libOSMesa.so.8"]
    if facts.backend == "egl" and facts.library_error("libOpenGL.so.0") and facts.library_error("libGL.so.1"):
        needed += ["libOpenGL.so.0", "libGL.so.1"]
    missing = [name for name in needed if facts.library_error(name)]
    if not facts.failed or not missing or facts.backend not in BACKENDS:
        return None
    error = facts.library_error(missing[0])
    other: list[Change] = [{"MUJOCO_GL": "egl" if facts.backend == "osmesa" else "osmesa", "PYOPENGL_PLATFORM": None}]
    changes = _without_folder_of(facts, error.partition(": ")[0]) + other * (
        facts.backend == "osmesa" or not facts.has_gpu
    )
    return Cause(
        "library-missing", f"{missing[0]} does not load: {error}", changes, system_fixes.install(facts, *missing)
    )


def _mig_mode(facts: Facts) -> Cause | None:
    held = cuda_gpus(facts.variables, facts.gpus) or facts.gpus
    if not (held and facts.off_the_gpu and all(gpu.is_partitioned for gpu in held)):
        return None
    return Cause("software-rendering", f"{held[0]} is in MIG mode, in which it has no graphics", commands=note(MIG_FIX))


def _no_graphics_driver(facts: Facts) -> Cause | None:
    named = [each.library for each in facts.vendor_files + facts.other_vendor_files if "nvidia" in each.library]
    if not (facts.has_nvidia and facts.off_the_gpu and all(map(facts.library_error, [NVIDIA_EGL, *named]))):
        return None
    capabilities = facts.variables.get("NVIDIA_DRIVER_CAPABILITIES", "unset")
    where = f" This is a container, and NVIDIA_DRIVER_CAPABILITIES is {capabilities}" if facts.container else ""
    message = f"there is an NVIDIA GPU, but not its EGL library ({facts.library_error(NVIDIA_EGL)}).{where}"
    return Cause("no-graphics-driver", message, commands=system_fixes.nvidia_graphics(facts))


def _no_vendor_file(facts: Facts) -> Cause | None:
    maker, library = ("NVIDIA", NVIDIA_EGL) if facts.has_nvidia else ("Mesa", MESA_EGL)
    fitting = [
        [each.path for each in files if maker.lower() in each.library.lower() and not facts.library_error(each.library)]
        for files in (facts.vendor_files, facts.other_vendor_files)
    ]
    if facts.sound() or not facts.off_the_gpu or fitting[0] or (not facts.broken and not facts.has_gpu):
        return None
    hiding = [name for name in (VENDOR_FILES, VENDOR_FOLDERS) if name in facts.variables]
    read = "; ".join(
        f"{each.path} ({each.error or facts.library_error(each.library) or each.library})"
        for each in facts.vendor_files
    )
    message = f"EGL does not find {maker}'s driver: glvnd reads {f'only {read}' if read else 'no vendor file'}"
    message += f", because {hiding[0]} is set" if hiding else ""
    message += "" if facts.broken else f". Rendering falls back to {facts.attempts[0].renderer}, in software"
    changes: list[Change] = [dict.fromkeys(hiding)] if hiding else []
    changes += [{VENDOR_FILES: path} for path in fitting[1]]
    commands = (
        system_fixes.nvidia_graphics(facts) if facts.has_nvidia else system_fixes.install(facts, MESA_EGL, MESA_DRIVER)
    )
    return Cause("no-vendor-file", message, changes, commands, "" if facts.library_error(library) else library)


def _missing_mesa_driver(facts: Facts) -> Cause | None:
    error = facts.library_error(MESA_DRIVER)
    if not (facts.broken and facts.backend == "egl" and error and not facts.has_nvidia):
        return None
    return Cause(
        "library-missing", f"{MESA_DRIVER} does not load: {error}", commands=system_fixes.install(facts, MESA_DRIVER)
    )


def _refused_nodes(facts: Facts) -> list[Node]:
    # NVIDIA's EGL works without /dev/dri.
    nodes = [node for node in facts.nodes if node.path.startswith("/dev/nvidia") == facts.has_nvidia]
    return nodes if facts.off_the_gpu and not any(node.allowed for node in nodes) else []


def _device_withheld(facts: Facts) -> Cause | None:
    node = next((node for node in _refused_nodes(facts) if node.mode_allows), None)
    if node is None:
        return None
    who = "job" if "SLURM_JOB_ID" in facts.variables else "container" if facts.container else "login"
    message = f"{node.path} is refused though its mode allows it, as by a device cgroup: this {who} was given no GPU"
    return Cause("device-permission", message, commands=system_fixes.ask_for_gpu(facts))


def _device_permission(facts: Facts) -> Cause | None:
    if not (nodes := _refused_nodes(facts)):
        return None
    message = f"this user may not open {nodes[0].path}, of the group {nodes[0].group}"
    return Cause("device-permission", message, commands=system_fixes.join_group(facts, nodes[0]))


def _driver_variable(facts: Facts) -> Cause | None:
    names = [name for name in _DRIVER_VARIABLES if name in facts.variables]
    if facts.sound() or not names:
        return None
    first, verb = facts.attempts[0], "is" if len(names) == 1 else "are"
    code = "backend-unavailable" if facts.broken else "driver-fault" if first.wrong else "software-rendering"
    what = first.problem or (first.wrong[0].message if first.wrong else f"rendering is on {first.renderer}")
    return Cause(code, f"{', '.join(names)} {verb} set, and {what}", [dict.fromkeys(names)])


def _software_fallback(facts: Facts) -> Cause | None:
    if facts.broken or not (facts.has_gpu and facts.off_the_gpu):
        return None
    changes: list[Change] = [{"MUJOCO_EGL_DEVICE_ID": str(d.index)} for d in held_devices(facts)]
    message = f"there is a GPU, and EGL falls back to {facts.attempts[0].renderer}, in software"
    fix = "# Check that this job holds a GPU. Show nvidia-smi's output to the administrator if it reports a fault."
    return Cause("software-rendering", f"{message}. {facts.nvml_problem * facts.has_nvidia}".strip(), changes[:2], fix)


def _wrong_frame(facts: Facts) -> Cause | None:
    errors = [found for found in facts.attempts[0].wrong or () if found.severity == "error"]
    return Cause(errors[0].code, errors[0].message, commands=note(errors[0].fix)) if errors else None


def _unexplained(facts: Facts) -> Cause | None:
    if not facts.failed:
        return None
    attempt = facts.failed[0]
    message = f"{attempt.api} fails while {attempt.stage}: {attempt.problem}"
    full = "0x8cdd" in attempt.problem
    advice = "# The GPU may be full, or out of contexts: see nvidia-smi." if full else "# Report this output."
    return Cause("backend-unavailable", message, commands=advice)


CAUSES: tuple[Callable[[Facts], Cause | None], ...] = (
    package_causes.leftover_core,
    package_causes.broken_package,
    _late_variable,
    _gl_variable,
    _platform_variable,
    _no_gpu_held,
    _device_variable,
    _old_libstdcxx,
    _missing_library,
    _device_withheld,
    _mig_mode,
    _no_graphics_driver,
    _no_vendor_file,
    _missing_mesa_driver,
    _device_permission,
    _driver_variable,
    package_causes.unmet_requirement,
    _software_fallback,
    _wrong_frame,
    package_causes.failing_library,
    _unexplained,
)


def root_cause(facts: Facts) -> Cause | None:
    return next(filter(None, (cause(facts) for cause in CAUSES)), None)
