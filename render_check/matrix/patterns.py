"""The patterns: each is a function, written as the ordinary code that it stands for, and a row of `PATTERNS`.

A pattern only renders. The parent compares each of its frames with the control's frame of the same pose, so a pattern
must keep to the renderer indexes and the numbers of frames that `RunPlan` allows.
"""

from __future__ import annotations

import copy
import gc
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from render_check.matrix.worker import controls
from render_check.matrix.worker.concurrency import Barrier, run_processes, run_threads
from render_check.matrix.worker.context import CaseContext, OpenRenderer
from render_check.matrix.worker.sources import EnvSource
from render_check.wording import counted

CONTROL = "single"
GOLDEN = "golden"
BATCH = "batch"
_WORLDS = 4


@dataclass(frozen=True)
class Pattern:
    run: Callable[[CaseContext], None]
    summary: str
    fix: str
    required: bool = False
    imports_first: bool = True
    needs_env: bool = False
    # What is known of it on GPUs, if it forks with live GL state and so may stall other people's jobs.
    stall_risk: str = ""


def recreate(context: CaseContext) -> None:
    for index in range(3):
        renderer = context.open(index)
        context.render_frames(renderer, f"rendering after {counted(index, 'renderer was', 'renderers were')} closed")
        context.close(renderer)
        del renderer


def batch(context: CaseContext) -> None:
    renderer, poses = context.open(0), context.plan.poses(0)
    context.render_batch(renderer, poses[:_WORLDS])
    context.render_batch(renderer, poses[::-1][:_WORLDS])
    context.close(renderer)


def _own_renderer(context: CaseContext, index: int, wait_for_others: Barrier) -> None:
    wait_for_others()
    renderer = context.open(index)
    for _ in range(context.plan.frames):
        wait_for_others()
        context.render_frames(renderer, "rendering with its own renderer", frames=1)
    wait_for_others()
    context.close(renderer)


def _worker_indexes(context: CaseContext) -> range:
    return range(1, context.plan.workers + 1)


def threads(context: CaseContext) -> None:
    run_threads(context, _own_renderer, _worker_indexes(context))


def fork(context: CaseContext) -> None:
    run_processes(context, _own_renderer, _worker_indexes(context), "fork")


def workers_after_render(method: str, context: CaseContext) -> None:
    renderer = context.open_and_render(0)
    run_processes(context, _own_renderer, _worker_indexes(context), method)
    context.render_frames(renderer, "rendering after its workers ended")


def interleave(context: CaseContext) -> None:
    renderers = [context.open_and_render(0)]
    renderers.append(context.open_another_model(beside=renderers[0]))
    for _ in range(context.plan.frames):
        for renderer in renderers:
            context.render_frames(renderer, "rendering in turn with another model", frames=1)


def close_other(context: CaseContext) -> None:
    older, live = context.open_and_render(1), context.open_and_render(0)
    context.close(older, "closing the older renderer")
    del older
    context.render_frames(live, "rendering after an older renderer was closed")
    newer = context.open_and_render(1)
    context.close(newer, "closing the newer renderer")
    del newer
    context.render_frames(live, "rendering after a newer renderer was closed")


def gc_other(context: CaseContext) -> None:
    cycle: list[Any] = [context.open_and_render(1)]
    cycle.append(cycle)
    confirm_freed = context.expect_freed(cycle[0])
    del cycle
    live = context.open_and_render(0)
    context.phase("collecting the older renderer")
    gc.collect()
    confirm_freed()
    context.render_frames(live, "rendering after an older renderer was collected")


def rebind(context: CaseContext) -> None:
    renderer = context.open_and_render(1)
    confirm_freed = context.expect_freed(renderer)
    renderer = context.open(0)
    confirm_freed()
    context.render_frames(renderer, "rendering after the variable got a new renderer")


def reset_collect(context: CaseContext) -> None:
    renderer = context.open_and_render(0)
    assert isinstance(renderer.source, EnvSource)
    renderer.source.reset_before_next_pose()
    context.render_frames(renderer, "rendering after a reset", frames=1)
    context.phase("collecting what the reset left")
    gc.collect()
    context.render_frames(renderer, "rendering after a reset and a collection")


def close_remake(context: CaseContext) -> None:
    old = context.open_and_render(1)
    context.close(old)
    del old
    renderer = context.open_and_render(0)
    context.phase("collecting the closed env")
    gc.collect()
    context.render_frames(renderer, "rendering after the closed env was collected")


def foreign_context(context: CaseContext) -> None:
    renderer = context.open_and_render(0)
    import mujoco

    context.phase("creating another GL context")
    foreign = mujoco.GLContext(*context.plan.size)
    for _ in range(context.plan.frames):
        foreign.make_current()
        context.render_frames(renderer, "rendering after other code made its context current", frames=1)


def _drawn_copy(context: CaseContext, original: OpenRenderer, how: Callable[[Any], Any]) -> OpenRenderer:
    context.phase("copying")
    twin = original.duplicate(how)
    context.render_frames(twin, "rendering with the copy", frames=1)
    return twin


def _copies(how: Callable[[Any], Any], context: CaseContext) -> None:
    original = context.open_and_render(0)
    twin = _drawn_copy(context, original, how)
    context.phase("dropping the copy")
    confirm_freed = context.expect_freed(twin)
    del twin
    confirm_freed()
    context.render_frames(original, "rendering after the copy was dropped")
    twin = _drawn_copy(context, original, how)
    context.phase("dropping the original")
    confirm_freed = context.expect_freed(original)
    del original
    confirm_freed()
    context.render_frames(twin, "rendering after the original was dropped")


def _pickled(native: Any) -> Any:
    return pickle.loads(pickle.dumps(native))


def thread_handoff(context: CaseContext) -> None:
    renderer = context.open_and_render(0)
    run_threads(context, lambda *_: context.render_frames(renderer, "using the main thread's renderer"), [1])


def thread_shared(context: CaseContext) -> None:
    """The pose changes only while all threads wait, so that what goes wrong is the sharing of GL, not of physics."""
    renderer = context.open_and_render(0)

    def share(_context: CaseContext, _index: int, wait_for_others: Barrier) -> None:
        context.phase("using one renderer at the same time as other threads")
        for _ in range(context.plan.frames):
            wait_for_others()
            context.render(renderer)

    run_threads(context, share, range(1, max(2, context.plan.workers) + 1), lambda: context.next_pose(renderer))


def fork_after_import(context: CaseContext) -> None:
    run_processes(context, _own_renderer, [1], "fork")


def fork_after_render(context: CaseContext) -> None:
    renderer = context.open_and_render(0)
    run_processes(context, _own_renderer, [1], "fork")
    context.render_frames(renderer, "rendering after its forked child ended")


def fork_inherited(context: CaseContext) -> None:
    renderer = context.open_and_render(0)
    run_processes(context, lambda *_: context.render_frames(renderer, "using its parent's renderer"), [1], "fork")
    # Past the poses that the child drew, which could otherwise pass for the parent's.
    for _ in range(context.plan.frames):
        context.next_pose(renderer)
    context.render_frames(renderer, "rendering after its forked child ended")


_SOUND_MACHINES_PASS = "Sound machines pass this pattern. Try another driver or library version."
_BIND_AGAIN = "Make the renderer's own context current again before each frame."
_CLOSE_FIRST = "Close the old renderer or env, and drop it, before the new one is made."
_BUILD_ANEW = "Build a second renderer or env from the model, and copy only the state (qpos, qvel)."
_OWN_THREAD = "Create, use and close each renderer on one thread, or send all rendering to a single thread."
_SPAWN = 'Spawn the workers: call multiprocessing.set_start_method("spawn") first.'

PATTERNS = {
    CONTROL: Pattern(controls.control, "One renderer, many frames: the control", "", required=True),
    GOLDEN: Pattern(controls.env_goldens, "Your env or model against its own goldens", "", required=True),
    BATCH: Pattern(
        batch,
        "Several worlds drawn at once each show their own state (not classic)",
        _SOUND_MACHINES_PASS,
        required=True,
    ),
    "recreate": Pattern(recreate, "Create, render and close, repeatedly", _SOUND_MACHINES_PASS, required=True),
    "threads": Pattern(threads, "One renderer per thread", _SOUND_MACHINES_PASS, required=True),
    "fork": Pattern(
        fork,
        "Workers forked before the parent touches GL",
        _SOUND_MACHINES_PASS,
        required=True,
        imports_first=False,
    ),
    "spawn": Pattern(
        partial(workers_after_render, "spawn"),
        "Spawned workers start together, after the parent has rendered",
        _SOUND_MACHINES_PASS,
        required=True,
    ),
    "forkserver": Pattern(
        partial(workers_after_render, "forkserver"),
        "Fork-server workers start together, after the parent has rendered",
        _SOUND_MACHINES_PASS,
        required=True,
    ),
    "interleave": Pattern(interleave, "Two live renderers of different models, in turn", _BIND_AGAIN),
    "close-other": Pattern(
        close_other,
        "Another renderer is closed, older or newer",
        "Keep the others open until rendering is over, or give each its own process.",
    ),
    "gc-other": Pattern(gc_other, "An older renderer is freed by the cyclic collector", _CLOSE_FIRST),
    "rebind": Pattern(rebind, "A variable gets a new renderer, as when a notebook cell runs again", _CLOSE_FIRST),
    "reset-collect": Pattern(
        reset_collect,
        "The env is reset, and then the collector runs (with --env)",
        "Call render_check.protect(), or keep one context across resets.",
        needs_env=True,
    ),
    "close-remake": Pattern(
        close_remake,
        "The env is closed and made again, and then the collector runs (with --env)",
        "Drop the closed env and call gc.collect() before the next is made. Or call render_check.protect().",
        needs_env=True,
    ),
    "foreign-context": Pattern(
        foreign_context,
        "Other code makes its own GL context current between frames",
        f"Run the other GL code in its own thread or process. Or: {_BIND_AGAIN}",
    ),
    "copy": Pattern(
        partial(_copies, copy.copy), "copy.copy of the renderer or env; one of the two is dropped", _BUILD_ANEW
    ),
    "deepcopy": Pattern(partial(_copies, copy.deepcopy), "copy.deepcopy of it; one of the two is dropped", _BUILD_ANEW),
    "pickle": Pattern(partial(_copies, _pickled), "A pickled copy of it; one of the two is dropped", _BUILD_ANEW),
    "thread-handoff": Pattern(thread_handoff, "Made on one thread and used on another", _OWN_THREAD),
    "thread-shared": Pattern(thread_shared, "Used by several threads at once", _OWN_THREAD),
    "fork-after-import": Pattern(
        fork_after_import,
        "A forked child makes a renderer after the parent imported the library",
        _SPAWN,
        stall_risk="on NVIDIA, dm_control's child fails with EGL_BAD_ALLOC, as the import initialises EGL",
    ),
    "fork-after-render": Pattern(
        fork_after_render,
        "A forked child makes a renderer after the parent rendered",
        _SPAWN,
        stall_risk="on NVIDIA, the child fails with framebuffer error 0x8cdd and the parent's frames go stale",
    ),
    "fork-inherited": Pattern(
        fork_inherited,
        "A forked child uses its parent's renderer",
        _SPAWN,
        stall_risk="on NVIDIA, every new renderer on the GPU has hung soon afterwards",
    ),
}
