"""The table of patterns: what each does, and how to avoid what it does wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from render_check.matrix.worker import plays, subject_plays
from render_check.matrix.worker.stage import Stage

CONTROL = "single"
GOLDEN = "golden"


@dataclass(frozen=True)
class Pattern:
    play: Callable[[Stage], None]
    summary: str
    fix: str
    required: bool = False
    imports_first: bool = True
    needs_env: bool = False
    # What is known of it on GPUs, if it forks with live GL state and so may stall other people's jobs.
    stall_risk: str = ""


_SOUND_MACHINES_PASS = "Sound machines pass this pattern. Try another driver or library version."
_BIND_AGAIN = (
    "Make the renderer's own context current again before each frame. In gymnasium: "
    "env.unwrapped.mujoco_renderer.viewer.make_context_current()."
)
_CLOSE_FIRST = "Close the old renderer or env, and drop it, before the new one is made."
_BUILD_ANEW = "Build a second renderer or env from the model, and copy only the state (qpos, qvel)."
_OWN_THREAD = "Create, use and close each renderer on one thread, or send all rendering to a single thread."
_SPAWN = 'Start workers with multiprocessing.get_context("spawn"); for AsyncVectorEnv, pass context="spawn".'

PATTERNS = {
    CONTROL: Pattern(plays.single, "One renderer, many frames: the control", "", required=True),
    GOLDEN: Pattern(subject_plays.golden, "Your env or model against its own goldens", "", required=True),
    "recreate": Pattern(plays.recreate, "Create, render and close, repeatedly", _SOUND_MACHINES_PASS, required=True),
    "threads": Pattern(plays.threads, "One renderer per thread", _SOUND_MACHINES_PASS, required=True),
    "fork": Pattern(
        plays.fork,
        "Workers forked before the parent touches GL",
        _SOUND_MACHINES_PASS,
        required=True,
        imports_first=False,
    ),
    "spawn": Pattern(
        partial(plays.workers_after_render, "spawn"),
        "Spawned workers start together, after the parent has rendered",
        _SOUND_MACHINES_PASS,
        required=True,
    ),
    "forkserver": Pattern(
        partial(plays.workers_after_render, "forkserver"),
        "Fork-server workers start together, after the parent has rendered",
        _SOUND_MACHINES_PASS,
        required=True,
    ),
    "interleave": Pattern(plays.interleave, "Two live renderers of different models, in turn", _BIND_AGAIN),
    "close-other": Pattern(
        plays.close_other,
        "Another renderer is closed, older or newer",
        "Keep the others open until rendering is over, or give each its own process.",
    ),
    "gc-other": Pattern(
        plays.gc_other,
        "An older renderer is freed by the cyclic collector",
        f"{_CLOSE_FIRST} Upgrade dm_control 1.0.0 to 1.0.5.",
    ),
    "rebind": Pattern(plays.rebind, "A variable gets a new renderer, as when a notebook cell runs again", _CLOSE_FIRST),
    "reset-collect": Pattern(
        subject_plays.reset_collect,
        "The env is reset, and then the collector runs (with --env)",
        "Keep one context across resets; in robosuite, pass hard_reset=False. Or call render_check.protect().",
        needs_env=True,
    ),
    "close-remake": Pattern(
        subject_plays.close_remake,
        "The env is closed and made again, and then the collector runs (with --env)",
        "Drop the closed env and call gc.collect() before the next is made. Or call render_check.protect().",
        needs_env=True,
    ),
    "foreign-context": Pattern(
        plays.foreign_context,
        "Other code makes its own GL context current between frames",
        f"Run the other GL code in its own thread or process. Or: {_BIND_AGAIN}",
    ),
    "copy": Pattern(plays.shallow_copy, "copy.copy of the renderer or env; one of the two is dropped", _BUILD_ANEW),
    "deepcopy": Pattern(plays.deep_copy, "copy.deepcopy of it; one of the two is dropped", _BUILD_ANEW),
    "pickle": Pattern(plays.pickled_copy, "A pickled copy of it; one of the two is dropped", _BUILD_ANEW),
    "thread-handoff": Pattern(plays.thread_handoff, "Made on one thread and used on another", _OWN_THREAD),
    "thread-shared": Pattern(plays.thread_shared, "Used by several threads at once", _OWN_THREAD),
    "fork-after-import": Pattern(
        plays.fork_after_import,
        "A forked child makes a renderer after the parent imported the library",
        _SPAWN,
        stall_risk="on NVIDIA, dm_control's child fails with EGL_BAD_ALLOC, as the import initialises EGL",
    ),
    "fork-after-render": Pattern(
        plays.fork_after_render,
        "A forked child makes a renderer after the parent rendered",
        _SPAWN,
        stall_risk="on NVIDIA, the child fails with framebuffer error 0x8cdd and the parent's frames go stale",
    ),
    "fork-inherited": Pattern(
        plays.fork_inherited,
        "A forked child uses its parent's renderer",
        _SPAWN,
        stall_risk="on NVIDIA, every new renderer on the GPU has hung soon afterwards",
    ),
}
