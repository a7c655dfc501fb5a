"""What runs in the doctor's children. Each imports as little as it can, so that one fault does not hide the rest."""

import ctypes
import importlib
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from render_check.doctor.facts import LIBSTDCXX, MESA_DRIVER, MESA_EGL, NVIDIA_EGL
from render_check.doctor.system import LIBRARY_FOLDERS
from render_check.isolation import channel
from render_check.isolation.exits import summarise
from render_check.matrix.worker.egl_devices import Egl, gl_strings

# The C++ library first, as in a program that has imported anything compiled.
_LIBRARIES = (LIBSTDCXX, "libEGL.so.1", "libOpenGL.so.0", "libGL.so.1", "libOSMesa.so.8", MESA_EGL, NVIDIA_EGL)
_SCENE = "terrain"
_TIMING_SECONDS = 0.25
# A script's imports may call sys.exit().
_CAUGHT = (Exception, SystemExit)


def packages(folder: Path, _arguments: object) -> None:
    os.environ["MUJOCO_GL"] = "disable"
    for module in ("numpy", "OpenGL", "mujoco"):
        channel.emit(folder, "stage", text=module)
        try:
            importlib.import_module(module)
        except Exception as error:
            channel.emit(folder, "import", module=module, error=summarise(error))
    channel.emit(folder, "done")


def libraries(folder: Path, arguments: dict[str, Any]) -> None:
    drivers = [f"{top}/dri/swrast_dri.so" for top in LIBRARY_FOLDERS]
    # From Mesa 24.2 the drivers are one library, which its EGL links to.
    drivers += [str(path) for top in LIBRARY_FOLDERS for path in Path(top).glob("libgallium*.so")]
    files = {name: name for name in (*_LIBRARIES, *arguments["vendors"])}
    for name, file in (files | {MESA_DRIVER: next(filter(os.path.exists, drivers), drivers[0])}).items():
        channel.emit(folder, "stage", text=name)
        try:
            ctypes.CDLL(file)
            stem = os.path.basename(file).partition(".so")[0] + ".so"
            mapped = (line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
            channel.emit(folder, "library", name=name, error="", path=next((p for p in mapped if stem in p), ""))
        except OSError as error:
            channel.emit(folder, "library", name=name, error=str(error), path="")
    channel.emit(folder, "done")


def gpus(folder: Path, _arguments: object) -> None:
    from render_check.nvidia import Nvml

    with channel.reporting(folder, _CAUGHT):
        nvml = Nvml()
        channel.emit(folder, "gpus", gpus=list(map(asdict, nvml.gpus())), driver=nvml.driver(), problem=nvml.problem)


def devices(folder: Path, _arguments: object) -> None:
    with channel.reporting(folder, _CAUGHT):
        egl = Egl()
        for index in range(len(egl.devices)):
            channel.emit(folder, "device", **egl.describe(index), renderer=egl.renderer(index))


def render(folder: Path, arguments: dict[str, Any]) -> None:
    def stage(text: str) -> None:
        channel.emit(folder, "stage", text=text)

    with channel.reporting(folder, _CAUGHT):
        if arguments["script"]:
            _replay(folder, arguments["script"], arguments["preamble"], stage)
        api = arguments["api"]
        stage("importing")
        import mujoco

        from render_check.matrix.apis import APIS
        from render_check.matrix.scenes import DEFAULT_SIZE, scene_path

        stage("making a context")
        if api == "robosuite":
            _robosuite_context(folder)
            return
        kind = APIS["raw" if api == "mujoco" and not hasattr(mujoco, "Renderer") else api].view
        view = kind(str(scene_path(_SCENE)), DEFAULT_SIZE)
        stage("drawing")
        view.set_pose(0)
        view.draw("rgb")
        if api == "dm_control":
            # It may render on a thread of its own.
            with view.subject.contexts.gl.make_current() as current:
                current.call(_describe_context, folder)
        else:
            _describe_context(folder)
        if arguments["judge"]:
            _time(folder, view)
            stage("comparing with the goldens")
            _judge(folder, view, mujoco.__version__)


def _replay(folder: Path, script: str, preamble: list[tuple[int, str]], stage: Callable[[str], None]) -> None:
    sys.argv = [script]
    sys.path.insert(0, os.path.dirname(script))
    names = {"__name__": "render_check_script", "__file__": script}
    at_import = None
    for line, source in preamble:
        stage(f"running line {line}, {source}")
        exec(source, names)
        if at_import is None and "mujoco" in sys.modules:
            at_import = os.environ.get("MUJOCO_GL", "")
        channel.emit(folder, "facts", backend_at_import=at_import, backend_set=os.environ.get("MUJOCO_GL"))


def _robosuite_context(folder: Path) -> None:
    from robosuite.utils import binding_utils

    simulation = binding_utils.MjSim.from_xml_string("<mujoco/>")
    context = binding_utils.MjRenderContextOffscreen(simulation, device_id=-1)
    _describe_context(folder)
    del context


def _describe_context(folder: Path) -> None:
    strings = gl_strings()
    on_egl = "/libEGL.so" in Path("/proc/self/maps").read_text()
    device = Egl().current_index() if on_egl else None
    channel.emit(folder, "facts", renderer=strings["renderer"], gl_version=strings["gl_version"], device=device)


def _time(folder: Path, view: Any) -> None:
    started, frames = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < _TIMING_SECONDS or not frames:
        view.draw("rgb")
        frames += 1
    channel.emit(folder, "facts", frames_per_second=frames / seconds)


def _judge(folder: Path, view: Any, version: str) -> None:
    from render_check.findings import finding
    from render_check.matrix.control import blame_driver, closest_look, is_garbage
    from render_check.matrix.goldens import open_goldens
    from render_check.matrix.scenes import DEFAULT_SIZE, GOLDEN_POSES, shipped_folder
    from render_check.matrix.verdicts import Verdict

    drawn, goldens = {}, open_goldens(shipped_folder())
    for pose in GOLDEN_POSES:
        view.set_pose(pose)
        drawn[pose] = view.draw("rgb")
    wrong = [each for each in closest_look(goldens, _SCENE, DEFAULT_SIZE, drawn) if not each.ok]
    findings = []
    if wrong and (goldens.covers(_SCENE, version) or is_garbage(wrong[0])):
        findings = blame_driver(Verdict("corrupt"), f"a plain frame is wrong ({wrong[0].findings[0].message})").findings
    elif wrong:
        message = (
            f"the frame differs from the goldens, which do not cover MuJoCo {version}; `render-check` can tell more"
        )
        findings = [finding("unknown-look", message, severity="warning")]
    channel.emit(folder, "judged", findings=list(map(asdict, findings)))
