"""Plant each fault under each pipeline, in one env, a batch and worker processes, and print what the guard says.

Usage: MUJOCO_GL=egl python scripts/accuracy/grid.py [--stacks small,...] [--layouts REGEX] [--pipelines REGEX]
It exits 1 if a fault is not raised, or a sound cell is suspected. With --sound-steps, only sound cells are played.
"""

from __future__ import annotations

import argparse
import contextlib
import gc
import io
import logging
import re
import sys
import warnings
from collections import Counter
from functools import partial
from typing import Any, Iterator

import gymnasium
from pipelines import AUGMENTATIONS, CHANGES, FAULTS, PIPELINES, UNMODELLED, Exchanging, Faulty, Piped, Scene

import render_check

STACKS = "small,dm_control:walker/walk,robosuite:Lift/agentview"
_LAYOUTS = ("one env", "batch", "workers")
_LATE, _EPISODE = 14, 30
# Augmentation hides a small block among its own, and leaves less to tell one step from the next by.
_BLANK_OR_NOISE = "black", "white", "noise"
_BENEATH_AUGMENTATION = (*_BLANK_OR_NOISE, "frozen", "previous episode", "exchanged envs", "other picture")


def _member(scene: Any, pipeline: str, seed: int) -> Any:
    faulty = Faulty(Scene(scene) if isinstance(scene, str) else scene)
    faulty.plant("", 0)
    return Piped(faulty, pipeline, seed)


def _cells(layout: str, pipeline: str) -> Iterator[tuple[str, int]]:
    yield "", 0
    for fault in (*FAULTS, *CHANGES):
        is_visible = fault != "BGR" or "grey" not in pipeline
        if is_visible and (fault != "exchanged envs" or layout != "one env"):
            if pipeline in PIPELINES:
                yield from [(fault, _LATE), (fault, 0)] if fault in FAULTS else [(fault, _LATE)]
            elif fault in (_BLANK_OR_NOISE if pipeline in UNMODELLED else _BENEATH_AUGMENTATION):
                yield fault, _LATE


def play(plain: Any, fault: str, onset: int, steps: int, seed: int = 0) -> tuple[str, dict[str, int]]:
    """In a batch, the fault is in the last env. Returns "raised", "warned" or "silent", with what and when."""
    is_batch = isinstance(plain, Exchanging)
    if is_batch:
        plain.steps_left = max(onset, 1) if fault == "exchanged envs" else 10**9
        plain.unwrapped.set_attr("planted", [("", 0), (fault, onset)])
        plain.unwrapped.call("plant_as_set")
    else:
        plain.env.plant(fault, onset)
    env, said = render_check.guard(plain, evidence_dir=None), "silent"
    # Some versions of gymnasium close an env when a wrapper around it is dropped.
    vars(plain).setdefault("guards", []).append(env)
    with warnings.catch_warnings(record=True) as caught, contextlib.redirect_stderr(io.StringIO()):
        warnings.simplefilter("always")
        try:
            for step in range(steps):
                env.step(env.action_space.sample()) if step % _EPISODE else env.reset(seed=seed + step)
        except render_check.RenderFault as error:
            is_placed = not is_batch or error.env_index == 1 or fault in ("exchanged envs", "")
            said = f"{'raised' if is_placed else 'misplaced'} {error.findings[0].code} at {error.step}"
    told = [str(each.message) for each in caught if each.category is render_check.RenderWarning]
    return f"warned {told[0][:160]!r}" if said == "silent" and told else said, env.render_guard.counters


@contextlib.contextmanager
def opened(stack: str, layout: str, pipeline: str, scenes: list[Scene], seed: int = 0) -> Iterator[Any]:
    if layout == "workers":
        makers = [partial(_member, stack, pipeline, seed + env) for env in range(2)]
        with contextlib.closing(gymnasium.vector.AsyncVectorEnv(makers, context="spawn")) as workers:
            yield Exchanging(workers)
        return
    scenes += [Scene(stack) for _ in range(len(scenes), 1 + (layout == "batch"))]
    makers = [partial(_member, scene, pipeline, seed + env) for env, scene in enumerate(scenes)]
    envs = gymnasium.vector.SyncVectorEnv(makers) if layout == "batch" else None
    yield Exchanging(envs) if envs else makers[0]()
    if envs:
        vars(envs).update(closed=True, envs=[])  # the scenes are used again


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stacks", default=STACKS)
    parser.add_argument("--layouts", default="")
    parser.add_argument("--pipelines", default="")
    parser.add_argument("--sound-steps", type=int)
    parser.add_argument("--seed", type=int, default=0, help="of the episodes and the augmentations")
    parser.add_argument("--verbose", action="store_true")
    options, totals = parser.parse_args(), Counter[str]()
    logging.getLogger("render_check").setLevel(logging.WARNING)
    for stack in options.stacks.split(","):
        scenes: list[Scene] = []
        for layout in filter(re.compile(options.layouts).search, _LAYOUTS):
            for pipeline in filter(re.compile(options.pipelines).search, [*PIPELINES, *AUGMENTATIONS, *UNMODELLED]):
                # Two of robosuite's envs in one process are a real fault, unless they are protected.
                with render_check.protect(), opened(stack, layout, pipeline, scenes, options.seed) as env:
                    for fault, onset in [("", 0)] if options.sound_steps else _cells(layout, pipeline):
                        said, counters = play(
                            env, fault, onset, options.sound_steps or 2 * _EPISODE, 1000 * options.seed
                        )
                        is_right = said.startswith("raised" if fault else "silent")
                        totals[f"{'faults' if fault else 'sound'} {said.split()[0]}"] += 1
                        totals["wrong"] += not is_right
                        if not fault:
                            totals.update({f"sound {each}": counters[each] for each in ("frames", "traced_frames")})
                            said += f", {counters['traced_frames']} of {counters['frames']} proved"
                        if options.verbose or not is_right:
                            print(f"{stack}, {layout}, {pipeline}, {fault or 'sound'} from {onset}: {said}", flush=True)
        for scene in scenes:
            scene.close()
        del scenes
        gc.collect()
        print(f"== up to {stack}: {dict(sorted(totals.items()))}", flush=True)
    return int(totals["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
