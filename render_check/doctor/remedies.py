"""Fixes as text to paste into a shell."""

import json
import re
import shlex
from collections.abc import Mapping

from render_check.doctor.facts import MESA_DRIVER, MESA_EGL, VENDOR_FILES, Facts

# A value, or None to unset the variable.
Change = dict[str, str | None]

# library: its package for apt, dnf and conda.
_PACKAGES = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl", "libegl"),
    "libOpenGL.so.0": ("libopengl0", "libglvnd-opengl", "libopengl"),
    "libGL.so.1": ("libgl1", "libglvnd-glx", "libgl"),
    "libOSMesa.so.8": ("libosmesa6", "mesa-libOSMesa", "'mesalib<25.1'"),
    MESA_EGL: ("libegl-mesa0", "mesa-libEGL", "mesalib"),
    MESA_DRIVER: ("libgl1-mesa-dri", "mesa-dri-drivers", "mesalib"),
}


def changed(variables: Mapping[str, str], change: Change) -> dict[str, str]:
    return {name: value for name, value in {**variables, **change}.items() if value is not None}


def _quoted(value: str) -> str:
    """In double quotes, so that a home folder can be written as $HOME."""
    return value if shlex.quote(value) == value else '"' + re.sub(r'([\\"$`])', r"\\\1", value) + '"'


def shell_lines(change: Change) -> str:
    return "\n".join(
        f"unset {name}" if value is None else f"export {name}={_quoted(value)}" for name, value in change.items()
    )


def as_root(facts: Facts, command: str) -> str:
    return command if facts.root else f"sudo {command}"


def install(facts: Facts, *libraries: str) -> str:
    apt, dnf, conda = (
        " ".join(dict.fromkeys(names)) for names in zip(*map(_PACKAGES.__getitem__, libraries), strict=True)
    )
    lines = {
        "apt": f"{as_root(facts, 'apt-get update')} && {as_root(facts, f'apt-get install -y --reinstall {apt}')}",
        "dnf": as_root(facts, f"dnf install -y {dnf}"),
    }
    text = [lines.get(facts.installer, f"# Install your system's packages of {', '.join(libraries)}.")]
    if facts.container and facts.installer:
        text.append("# To keep it, put that in the Dockerfile, after RUN.")
    if facts.conda or not facts.root:
        text.append(f"# Without root, in a conda environment: conda install -c conda-forge {conda}")
    return "\n".join(text)


def vendor_file(library: str) -> str:
    return json.dumps({"file_format_version": "1.0.0", "ICD": {"library_path": library}})


def write_vendor_file(library: str) -> str:
    """Needs no root."""
    folder = "$HOME/.local/share/glvnd/egl_vendor.d"
    path = f"{folder}/{library.partition('.')[0]}.json"
    return f'mkdir -p "{folder}"\necho {shlex.quote(vendor_file(library))} > "{path}"\nexport {VENDOR_FILES}="{path}"'


def nvidia_graphics(facts: Facts) -> str:
    if facts.container:
        return (
            "docker run --gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics ...\n"
            "# Or set that variable in the Dockerfile or the pod. It is read as the container starts, not inside it.\n"
            "# The host's driver must have its EGL library too."
        )
    branch = facts.driver.partition(".")[0] or "VERSION"
    return {
        "apt": as_root(facts, f"apt-get install -y libnvidia-gl-{branch}\n# On Debian the package is libegl-nvidia0."),
        "dnf": as_root(facts, "dnf install -y nvidia-driver-libs"),
    }.get(facts.installer, "# Install NVIDIA's driver again, with its OpenGL libraries.")


def pip(arguments: str) -> str:
    return f"python -m pip {arguments}"
