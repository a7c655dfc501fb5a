"""Fixes for the machine or the container. None removes a package, answers a question or takes a further GPU."""

from __future__ import annotations

import re
import shlex
import sys

from render_check.doctor.facts import MESA_DRIVER, MESA_EGL, Facts, Node
from render_check.doctor.remedies import as_root, note, quoted, untried

MESA_VULKAN = "Mesa's Vulkan drivers"
# library: its package for apt, dnf and conda.
_PACKAGES = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl", "libegl"),
    "libOpenGL.so.0": ("libopengl0", "libglvnd-opengl", "libopengl"),
    "libGL.so.1": ("libgl1", "libglvnd-glx", "libgl"),
    "libOSMesa.so.8": ("libosmesa6", "mesa-libOSMesa", "'mesalib<25.1'"),
    MESA_EGL: ("libegl-mesa0", "mesa-libEGL", "mesalib"),
    "libvulkan.so.1": ("libvulkan1", "vulkan-loader", "libvulkan-loader"),
    MESA_VULKAN: ("mesa-vulkan-drivers", "mesa-vulkan-drivers", "mesa-lavapipe"),
    MESA_DRIVER: ("libgl1-mesa-dri", "mesa-dri-drivers", "mesalib"),
}
_FEDORA_RENAMED_OSMESA = 42
# An installed package of NVIDIA's compute library: the package of the same flavour that has its EGL library.
_GRAPHICS_PACKAGES = {
    r"libnvidia-compute((?:-\d+)?(?:-server)?)": r"libnvidia-gl\1",
    r"libcuda1": "libegl-nvidia0",
    r"libnvidia-tesla-cuda1": "libegl-nvidia-tesla0",
    r"libnvidia-(tesla-\d+)-cuda1": r"libegl-nvidia-\1-0",
    r"(nvidia-driver|xorg-x11-drv-nvidia(?:-\d+xx)?)-cuda-libs": r"\1-libs",
}
# Ubuntu's needrestart would otherwise restart the machine's services afterwards.
_APT_INSTALL = "NEEDRESTART_SUSPEND=1 apt-get install --no-remove --no-upgrade --no-install-recommends"
_ASKS = "If that needs other packages added or changed, it lists them and asks first."
# Any other group may give much more than the GPU.
_GPU_GROUPS = ("render", "video", "vglusers")
_GIVE_DEVICE = {
    "docker": "Start the container with the GPU that is yours: docker run --gpus device=N, or --device for /dev/dri.",
    "podman": "Start the container with the GPU that is yours: podman run --device nvidia.com/gpu=N, or its file.",
    "kubernetes": "Ask for a GPU in the pod's resources.limits, as in nvidia.com/gpu: 1.",
    "apptainer": "Start Apptainer with --nv, inside a job that holds a GPU.",
}


def conda_install(packages: str, facts: Facts) -> str:
    prefix = f" --prefix {quoted(sys.prefix)}" * facts.conda
    return f"conda install{prefix} --freeze-installed -c conda-forge {packages}"


def install(facts: Facts, *libraries: str) -> str:
    apt, dnf, conda = (" ".join(dict.fromkeys(_PACKAGES[each][column] for each in libraries)) for column in range(3))
    if facts.fedora >= _FEDORA_RENAMED_OSMESA:
        dnf = dnf.replace("mesa-libOSMesa", "mesa-compat-libOSMesa")  # the old name downgrades Mesa
    notes = []
    if facts.conda or not facts.root:
        notes.append(f"Without root, in a conda environment: {conda_install(conda, facts)}")
        notes.append("After that, run the doctor again: EGL may still have to be told of conda's vendor file.")
    if not facts.installer:
        return note(*notes, f"Install your system's packages of {', '.join(libraries)}.")
    if facts.container and facts.runtime == "apptainer":
        packages = apt if facts.installer == "apt" else dnf
        return note(*notes, f"The image is read-only. Install {packages} in its %post section, and build it again.")
    if facts.container:
        notes.append("To keep the packages, add them to the container's image.")
    notes.append(_ASKS)
    if facts.installer == "dnf":
        return untried(as_root(facts, f"dnf install {dnf}"), *notes)
    notes.append(f"If they are installed already, dpkg --verify {apt} lists their damaged files.")
    return untried(f"{as_root(facts, 'apt-get update')} && {as_root(facts, f'{_APT_INSTALL} {apt}')}", *notes)


def _graphics_package(facts: Facts) -> tuple[str, str] | None:
    """Its name and version, if the running driver came from a package."""
    found = []
    for name, version in facts.driver_packages.items():
        release = version.rpartition(":")[2].partition("-")[0]
        # Ubuntu keeps an old branch's name as an empty package that leads to the new one.
        branch = re.search(r"-(\d+)", name)
        if facts.driver in ("", release) and (not branch or branch[1] == release.partition(".")[0]):
            matches = [(re.fullmatch(pattern, name), graphics) for pattern, graphics in _GRAPHICS_PACKAGES.items()]
            found += [(match.expand(graphics), version) for match, graphics in matches if match]
    return found[0] if len(found) == 1 else None


def nvidia_graphics(facts: Facts) -> str:
    if facts.container:
        return note(_container_graphics(facts), "The host's driver must have its EGL library too. Not tried here.")
    package = _graphics_package(facts)
    if package is None:
        return note(
            f"Ask the administrator for the EGL library of exactly this driver {facts.driver}".strip() + ".",
            "No one installed package matches it, and a package of another version or flavour can break CUDA.",
            "If it came from NVIDIA's .run file, that is run again without --no-opengl-files, with no job running.",
        )
    name, version = package
    command = {
        "apt": f"{_APT_INSTALL} {shlex.quote(f'{name}={version}')}",
        "dnf": f"dnf install {shlex.quote(f'{name}-{version}')}",
    }[facts.installer]
    return untried(
        as_root(facts, command),
        "This is the installed driver's own flavour and version. If it is no longer offered, take no other:",
        "the administrator must then upgrade the whole driver, with no job running.",
        _ASKS,
    )


def _container_graphics(facts: Facts) -> str:
    given = facts.variables.get("NVIDIA_DRIVER_CAPABILITIES") or "compute,utility"
    wanted = given if {"all", "graphics"} & set(given.split(",")) else f"{given},graphics"
    setting = f"NVIDIA_DRIVER_CAPABILITIES={shlex.quote(wanted)}"
    return {
        "docker": f"Start the container again with the same GPUs, and add to docker run: -e {setting}",
        "podman": f"Start the container again with the same GPUs, and add to podman run: -e {setting}\n"
        "With --device nvidia.com/gpu=N, the host's CDI file (nvidia-ctk cdi generate) must list the library.",
        "kubernetes": f"Set {setting} under env: in the pod's container, and start the pod again.",
        "apptainer": "Start Apptainer with --nv, which binds the host's NVIDIA libraries.\n"
        f"With --nvccli, export {setting} first.",
    }.get(facts.runtime, f"Set {setting} where the container is started; inside it, that has no effect.")


def ask_for_gpu(facts: Facts) -> str:
    if "SLURM_JOB_ID" in facts.variables:
        how = "Ask Slurm for a GPU, as with --gres=gpu:1 for sbatch, salloc or srun."
    elif facts.container:
        how = _GIVE_DEVICE.get(facts.runtime, "Start the container with the GPU that is yours.")
    else:
        how = "Run in a job that asks for a GPU, or ask the administrator what withholds it from your login."
    return note(how, "No group helps. To render without a GPU, set MUJOCO_GL=osmesa. Not tried here.")


def join_group(facts: Facts, node: Node) -> str:
    # In a container, the host's group often has a number and no name.
    unnamed = facts.container and node.group.isdecimal() and int(node.group) > 0
    if not node.group_may_open or not (node.group in _GPU_GROUPS or unnamed):
        return note(
            f"Ask the administrator to open {node.path} to a group meant for GPUs, such as render.",
            "In a job or a container, check first that it was given a GPU.",
        )
    if not facts.container or facts.runtime == "apptainer":
        notes = ("On a shared machine this is for the administrator to decide. It counts from your next login.",)
        if facts.container:
            return note(f"On the host, you must be in the group {node.group}.", *notes)
        return untried(as_root(facts, f'usermod -aG {node.group} "$(id -un)"'), *notes)
    number = f"the number that stat -c %g {node.path} prints"
    how = {
        "docker": f"Add --group-add to docker run, with {number}.",
        "podman": "Add --group-add keep-groups to podman run; on the host, you must be in the file's group.",
        "kubernetes": f"Add {number} to the pod's securityContext.supplementalGroups.",
    }.get(facts.runtime, f"Start the container with a further group: {number}.")
    return note(how, "Not tried here.")
