"""What stays in memory once an env is closed, after each clean-up that a user could try."""

from __future__ import annotations

import gc
import sys
from pathlib import Path
from typing import Any, Callable

from render_check.isolation import channel
from render_check.memory.events import Measured
from render_check.memory.worker.job import reporting, start_first
from render_check.memory.worker.sampler import Sampler

_STEPS = 5
# Each is tried if its library is loaded, after those above it.
_CLEAN_UPS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "gc.collect()": ("gc", lambda _: gc.collect()),
    "sapien.render.clear_cache()": ("sapien", lambda sapien: sapien.render.clear_cache()),
    "torch.cuda.empty_cache()": ("torch", lambda torch: torch.cuda.empty_cache()),
}


def run(folder: Path, arguments: dict[str, Any]) -> None:
    sampler = Sampler()

    def read(after: str, *, trim: bool = False) -> None:
        channel.emit(folder, Measured("along", {**sampler.read(trim=trim), "after": after}))

    with reporting(folder):
        # No clean-up could return what the imports take.
        arguments["measured"][0].import_library()
        channel.emit(folder, Measured("before", sampler.read()))
        workload = start_first(folder, arguments)[0]
        for _ in range(_STEPS):
            workload.step()
        read("the first steps")
        workload.close()
        read("env.close()")
        del workload
        read("del env")
        for call, (module, clean_up) in _CLEAN_UPS.items():
            if module in sys.modules:
                clean_up(sys.modules[module])
                read(call)
        read('ctypes.CDLL("libc.so.6").malloc_trim(0)', trim=True)
