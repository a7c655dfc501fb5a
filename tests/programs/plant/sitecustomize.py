"""Spoils the render calls of a soak. PLANT is a fault, and the number of the call at which it comes."""

import itertools
import os
import time

from render_check.contexts.patching import Patches

FAULT, FIRST = os.environ["PLANT"].split()[0], int(os.environ["PLANT"].split()[1])
calls, kept = itertools.count(1), []


def planted(draw):
    def spoiled(adapter, mode):
        import numpy as np
        from OpenGL import GL

        call = next(calls)
        if FAULT == "leak":
            kept.append(np.ones(50_000, np.uint8))
        if FAULT == "textures" and call >= FIRST:
            GL.glDeleteTextures(list(range(1, 8)))
        if FAULT == "stall" and call == FIRST:
            time.sleep(600)
        if FAULT == "crash" and call == FIRST:
            os.abort()
        frame = draw(adapter, mode)
        if FAULT == "depth" and mode == "depth":
            return frame * 1.1
        if FAULT == "pixel" and call >= FIRST and mode == "rgb" and not kept:
            kept.append(call)
            frame[5, 7] ^= 0x80
        if FAULT == "noise" and call >= FIRST and mode == "rgb":
            return np.random.default_rng(call).integers(0, 256, frame.shape, np.uint8)
        if FAULT == "stuck" and mode == "rgb":
            kept[:] = kept if call >= FIRST else [frame]
            return kept[0]
        return frame

    return spoiled


def on_a_small_machine(sampler):
    sampler.free_ram = lambda: int(os.environ["FREE_RAM"]) - sum(each.nbytes for each in kept)


patches = Patches()
if "FREE_RAM" in os.environ:
    Patches().apply({"render_check.memory.worker.sampler": on_a_small_machine})
patches.apply(
    {"render_check.renderers.classic": lambda apis: patches.replace_method(apis.MujocoAdapter, "draw", planted)}
)
