"""What runs in the doctor's children. Each imports as little as it can, so that one fault does not hide the rest."""

from __future__ import annotations

import ctypes
import importlib
import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from render_check.devices.egl import EglDevices, gl_strings
from render_check.devices.nvidia import Nvml
from render_check.doctor.events import (
    ContextMade,
    DeviceTried,
    FrameJudged,
    FramesTimed,
    GpusListed,
    ImportFailed,
    LibraryTried,
    ScriptLineRun,
)
from render_check.doctor.facts import LIBSTDCXX, MESA_DRIVER, MESA_EGL, NVIDIA_EGL, Library
from render_check.doctor.keeping_off import NOT_STARTED, KeepingOff
from render_check.doctor.system import LIBRARY_FOLDERS
from render_check.findings import finding
from render_check.isolation import channel
from render_check.isolation.events import Done, Phase
from render_check.isolation.exits import summarise
from render_check.renderers.table import APIS, CLASSIC, RENDERERS, Renderer

# The C++ library first, as in a program that has imported anything compiled.
_LIBRARIES = (LIBSTDCXX, "libEGL.so.1", "libOpenGL.so.0", "libGL.so.1", "libOSMesa.so.8", MESA_EGL, NVIDIA_EGL)
_SCENE = "terrain"
_TIMING_SECONDS = 0.25
# A script's imports may call sys.exit().
_CAUGHT = (Exception, SystemExit)


def packages(folder: Path, _arguments: object) -> None:
    os.environ["MUJOCO_GL"] = "disable"
    for module in ("numpy", "OpenGL", "mujoco"):
        channel.emit(folder, Phase(module))
        try:
            importlib.import_module(module)
        except Exception as error:
            channel.emit(folder, ImportFailed(module, summarise(error)))
    channel.emit(folder, Done())


def libraries(folder: Path, arguments: dict[str, Any]) -> None:
    drivers = [f"{top}/dri/swrast_dri.so" for top in LIBRARY_FOLDERS]
    # From Mesa 24.2 the drivers are one library, which its EGL links to.
    drivers += [str(path) for top in LIBRARY_FOLDERS for path in Path(top).glob("libgallium*.so")]
    files = {name: name for name in (*_LIBRARIES, *arguments["vendors"])}
    for name, file in ({**files, MESA_DRIVER: next(filter(os.path.exists, drivers), drivers[0])}).items():
        channel.emit(folder, Phase(name))
        try:
            ctypes.CDLL(file)
            stem = os.path.basename(file).partition(".so")[0] + ".so"
            mapped = (line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
            channel.emit(folder, LibraryTried(name, Library(path=next((p for p in mapped if stem in p), ""))))
        except OSError as error:
            channel.emit(folder, LibraryTried(name, Library(str(error))))
    channel.emit(folder, Done())


def gpus(folder: Path, _arguments: object) -> None:
    with channel.reporting(folder, _CAUGHT):
        nvml = Nvml()
        channel.emit(folder, GpusListed(nvml.gpus(), nvml.driver(), nvml.problem))


def devices(folder: Path, arguments: dict[str, Any]) -> None:
    with channel.reporting(folder, _CAUGHT):
        egl = EglDevices()
        for index in range(len(egl.devices)):
            renderer = NOT_STARTED if index in arguments["keeping_off"].others else egl.renderer(index)
            channel.emit(folder, DeviceTried(replace(egl.describe(index), renderer=renderer)))


def render(folder: Path, arguments: dict[str, Any]) -> None:
    def phase(text: str) -> None:
        channel.emit(folder, Phase(text))

    keeping_off = arguments["keeping_off"]
    with channel.reporting(folder, _CAUGHT):
        keeping_off.apply()
        if arguments["script"]:
            replay(folder, arguments["script"], arguments["preamble"], phase)
        api = arguments["api"]
        phase("importing")
        import mujoco

        from render_check.goldens.scenes import DEFAULT_SIZE, scene_path

        phase("making a context")
        if api == "robosuite":
            _robosuite_context(folder, keeping_off)
            return
        kind = APIS["raw" if api == "mujoco" and not hasattr(mujoco, "Renderer") else api].adapter
        renderer = kind(str(scene_path(_SCENE)), DEFAULT_SIZE)
        phase("drawing")
        renderer.set_pose(0)
        renderer.draw("rgb")
        if api == "dm_control":
            # It may render on a thread of its own.
            with renderer.native.contexts.gl.make_current() as current:
                current.call(_describe_context, folder, keeping_off)
        else:
            _describe_context(folder, keeping_off)
        if arguments["judge"]:
            time_frames(folder, renderer)
            phase("comparing with the goldens")
            judge_frames(folder, renderer, mujoco.__version__, RENDERERS[CLASSIC])


def replay(folder: Path, script: str, preamble: list[tuple[int, str]], phase: Callable[[str], None]) -> None:
    sys.argv = [script]
    sys.path.insert(0, os.path.dirname(script))
    names = {"__name__": "render_check_script", "__file__": script}
    at_import, set_at = None, 0
    for line, source in preamble:
        phase(f"running line {line}, {source}")
        before = os.environ.get("MUJOCO_GL")
        exec(source, names)
        set_at = set_at if os.environ.get("MUJOCO_GL") == before else line
        if at_import is None and "mujoco" in sys.modules:
            at_import = os.environ.get("MUJOCO_GL", "")
        channel.emit(folder, ScriptLineRun(at_import, os.environ.get("MUJOCO_GL"), set_at))


def _robosuite_context(folder: Path, keeping_off: KeepingOff) -> None:
    from robosuite.utils import binding_utils

    simulation = binding_utils.MjSim.from_xml_string("<mujoco/>")
    context = binding_utils.MjRenderContextOffscreen(simulation, device_id=-1)
    _describe_context(folder, keeping_off)
    del context


def _describe_context(folder: Path, keeping_off: KeepingOff) -> None:
    strings = gl_strings()
    on_egl = "/libEGL.so" in Path("/proc/self/maps").read_text()
    device = EglDevices().current_index() if on_egl else None
    channel.emit(folder, ContextMade(strings["renderer"], strings["gl_version"], keeping_off.chosen(device)))


def time_frames(folder: Path, renderer: Any) -> None:
    started, frames = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < _TIMING_SECONDS or not frames:
        renderer.draw("rgb")
        frames += 1
    channel.emit(folder, FramesTimed(frames / seconds))


def judge_frames(folder: Path, renderer: Any, version: str, row: Renderer) -> None:
    from render_check.goldens.looks import OTHER_DRIVER, driver_fault, judge_look
    from render_check.goldens.reference import open_goldens
    from render_check.goldens.scenes import DEFAULT_SIZE, GOLDEN_POSES, folder_of

    drawn, findings = {}, []
    for pose in GOLDEN_POSES:
        renderer.set_pose(pose)
        drawn[pose] = renderer.draw("rgb")
    look = judge_look(open_goldens(folder_of(row.name)), (*row.scenes, _SCENE)[0], DEFAULT_SIZE, drawn, version)
    if look.may_be_new:
        message = f"the frame differs from the goldens, which lack {row.title} {version}; `render-check` can tell more"
        findings = [finding("unknown-look", message, severity="warning")]
    elif look.mismatch is not None:
        findings = [
            driver_fault(
                f"a plain frame is wrong ({look.mismatch.findings[0].message})", "" if row.is_classic else OTHER_DRIVER
            )
        ]
    channel.emit(folder, FrameJudged(findings))
