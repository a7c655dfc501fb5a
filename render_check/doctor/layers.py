"""A diagnosis as a report: a line for each layer, the devices, and nothing private."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypeVar

from render_check.devices.backends import driver_of
from render_check.devices.numbering import cuda_gpus, gpu_of
from render_check.doctor.examine import Diagnosis
from render_check.doctor.facts import MESA_DRIVER, MESA_EGL, NVIDIA_EGL, VENDOR_FILES, VENDOR_FOLDERS, Attempt, Facts
from render_check.environment import VARIABLES
from render_check.findings import Finding

Value = TypeVar("Value")
_SHOWN_VARIABLES = (*VARIABLES, VENDOR_FILES, VENDOR_FOLDERS, "CUDA_DEVICE_ORDER", "LD_LIBRARY_PATH", "LD_PRELOAD")
# layer: the codes of its faults.
_CODES = {
    "packages": ("package-broken", "package-mismatch", "import-order"),
    "variables": ("gl-variable", "gl-set-late", "platform-variable", "device-variable"),
    "libraries": ("library-missing", "old-libstdcxx"),
    "vendor files": ("no-vendor-file",),
    "access": ("no-graphics-driver", "device-permission"),
    "devices": ("software-rendering", "gpu-unchecked"),
    "context": ("backend-unavailable",),
    "frame": ("driver-fault",),
    "speed": (),
}


def without_home(value: Value) -> Value:
    """As $HOME, which a shell expands again."""
    cleaned: Any = value
    if isinstance(value, str):
        home = os.path.expanduser("~").rstrip("/")
        own = re.sub(rf"(?<![\w.$-]){re.escape(home)}(?![\w.-])", "$HOME", value) if home else value
        cleaned = re.sub(r"(?<![\w.$-])/(home|Users)/[^/\s:'\"]+", r"/\1/...", own)
    elif isinstance(value, dict):
        cleaned = {without_home(key): without_home(each) for key, each in value.items()}
        if isinstance(cleaned.get("fix"), str):
            # Pasted as it stands, it would put a folder that does not exist in place of one that does.
            hidden = r"(?m)^(?!#)(?=.*/(home|Users)/\.\.\.)"
            cleaned["fix"] = re.sub(hidden, "# Put the folder's name in place of the dots: ", cleaned["fix"])
    elif isinstance(value, (list, tuple)):
        cleaned = type(value)(map(without_home, value))
    return cleaned  # type: ignore[no-any-return]


def _summaries(facts: Facts) -> dict[str, str]:
    wanted = [
        "libEGL.so.1",
        "libOpenGL.so.0",
        "libOSMesa.so.8",
        *([NVIDIA_EGL] if facts.has_nvidia else [MESA_EGL, MESA_DRIVER]),
    ]
    nodes = ", ".join(node.path + " (denied)" * (not node.allowed) for node in facts.nodes) or "no GPU device files"
    driver = f"NVIDIA driver {facts.driver}" if facts.driver else facts.nvml_problem * facts.has_nvidia
    return {
        "packages": ", ".join(f"{name} {version}" for name, version in facts.packages.items()),
        "variables": " ".join(f"{name}={value}" for name, value in shown_variables(facts).items()) or "none set",
        "libraries": ", ".join(name + " (does not load)" * bool(facts.library_error(name)) for name in wanted),
        "vendor files": ", ".join(f"{each.path} ({each.error or each.library})" for each in facts.vendor_files)
        or "none",
        "access": "; ".join(filter(None, ["in a container" * facts.container, nodes, driver])),
        "devices": facts.devices_problem or f"EGL lists {len(facts.devices)}",
    }


def shown_variables(facts: Facts) -> dict[str, str]:
    return {name: facts.variables[name] for name in _SHOWN_VARIABLES if name in facts.variables}


def layers_of(
    summaries: dict[str, str], codes: Mapping[str, tuple[str, ...]], findings: list[Finding], attempts: list[Attempt]
) -> list[dict[str, str]]:
    """Those of `summaries`, and then the three that the attempts tell of."""
    first, failures = attempts[0], [f"{each.api}: {each.problem}" for each in attempts if each.problem]
    drawing = {
        "context": failures[0] if failures else f"{first.renderer}, {driver_of(vars(first))}",
        "frame": "" if first.wrong is None else first.wrong[0].message if first.wrong else "matches the goldens",
        "speed": f"{first.frames_per_second:,.0f} frames a second at 160x120" if first.frames_per_second else "",
    }
    faults = {found.code for found in findings if found.severity == "error"}
    layers: list[dict[str, str]] = []
    for name, summary in {**summaries, **drawing}.items():
        failed = faults & set(codes[name]) or (name == "context" and failures)
        # Beyond a fault, a layer is shown but has not proved itself.
        beyond = any(layer["status"] == "error" for layer in layers)
        status = "error" if failed else "ok" if summary and not beyond else "skipped"
        layers.append({"layer": name, "status": status, "summary": summary or "not reached"})
    return layers


def report_fields(diagnosis: Diagnosis, environment: dict[str, Any]) -> dict[str, Any]:
    facts = diagnosis.facts
    visible = cuda_gpus(facts.variables, facts.gpus)
    devices = []
    for device in facts.devices:
        gpu = gpu_of(device, facts.gpus)
        devices.append(
            {
                "index": device.index,
                "renderer": device.renderer,
                "hardware": device.working_gpu,
                "gpu": gpu and gpu.index,
                "cuda": (visible.index(gpu) if gpu in visible else None)
                if gpu and visible is not None
                else device.cuda,
                "uuid": gpu.uuid if gpu else device.uuid,
                "pci": device.pci or (gpu and gpu.pci),
                "used_by": [attempt.api for attempt in facts.attempts if attempt.device == device.index],
            }
        )
    fields = {
        "environment": {**environment, "variables": shown_variables(facts)},
        "findings": list(map(asdict, diagnosis.findings)),
        "layers": layers_of(_summaries(facts), _CODES, diagnosis.findings, facts.attempts),
        "egl_devices": devices,
        "gpus": list(map(asdict, facts.gpus)),
        "attempts": list(map(asdict, facts.attempts)),
    }
    return without_home(fields)
