"""A soak's worker: its start, and how it shares its time among proving frames and the other work."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from render_check.contexts.pinning import pin_device
from render_check.devices.probe import tell_device
from render_check.envs.making import import_env_module
from render_check.findings import CannotCheck
from render_check.isolation import channel
from render_check.isolation.events import Done, MayCompile, Phase
from render_check.isolation.preload_mujoco import import_in_users_order, import_with_gl
from render_check.memory.events import Reading
from render_check.memory.worker.room import half_gone
from render_check.memory.worker.sampler import Sampler
from render_check.renderers.starting import note_slow_renderers
from render_check.renderers.table import APIS
from render_check.soak.events import Counting, Counts, Refused, SoakTask
from render_check.soak.load import Training
from render_check.soak.prover import Prover
from render_check.time_share import TimeShare

STARTING = "starting"
# The shares of the time that go to new renderers, to the rays and to reading the memory.
_RENEWING, _RAYS, _MEMORY = 0.04, 0.02, 0.01
UNPROVED = "the env did not repeat their states, or its picture stood still"
_FIX_FOR_UNPROVED = "Draw all its randomness from the seed of reset(), and check its images with render_check.guard."


def run(folder: Path, task: SoakTask) -> None:
    with channel.reporting_errors(folder, (Exception, SystemExit)):
        try:
            _start_and_soak(folder, task)
        except CannotCheck as refusal:
            channel.emit(folder, Refused(str(refusal), refusal.details))
    channel.emit(folder, Done())


def _start_and_soak(folder: Path, task: SoakTask) -> None:
    channel.emit(folder, Phase(STARTING, may_wait=True))
    counts = Counts.create(folder)
    channel.emit(folder, Counting(folder))
    pin_device()
    if task.env:
        with import_in_users_order():
            import_env_module(task.env)
    else:
        import_with_gl(APIS[task.api].module)
    note_slow_renderers(folder)
    if task.load:
        channel.emit(folder, MayCompile())  # PyTorch's import and CUDA's start can each take half a minute
    training = Training(task.gpu_uuid, counts, task.workers) if task.load else None
    _soak(folder, task, counts, lambda: training.error if training else "")
    if training:
        training.stop()


class _MemoryReader:
    def __init__(self, task: SoakTask, counts: Counts) -> None:
        self._workers, self._counts, self._sampler = task.workers, counts, Sampler()
        self._gpus = self._sampler.gpus_that_may_be(task.gpu_uuid)
        self._first: Reading | None = None

    def read(self) -> None:
        reading = self._sampler.read()
        self._counts.ram, self._counts.gpu = reading["ram"], -1 if reading["gpu"] is None else reading["gpu"]
        self._first = self._first or reading
        if name := half_gone(self._first, reading, self._workers, self._gpus):
            fix = "Look for a leak with `render-check memory`, and mend that first."
            raise CannotCheck(f"the soak was stopped, because half of the {name} that was free has gone", fix)


def _soak(folder: Path, task: SoakTask, counts: Counts, load_problem: Callable[[], str]) -> None:
    prover, memory = Prover(folder, task, counts), _MemoryReader(task, counts)
    prover.open()
    tell_device(folder)
    channel.emit(folder, Phase("rendering"))
    # From here on, a driver that spins is as stalled as one that sleeps.
    channel.emit(folder, MayCompile(still=False))
    prover.started = time.monotonic()
    chores = {prover.renew: TimeShare(_RENEWING), prover.check_rays: TimeShare(_RAYS), memory.read: TimeShare(_MEMORY)}
    while time.monotonic() - prover.started < task.seconds and (not task.frames or counts.frame < task.frames):
        prover.prove_block()
        if problem := load_problem():
            raise CannotCheck(problem)
        for chore, share in chores.items():
            if share.is_due():
                with share.spent():
                    chore()
    prover.prove_the_rest()
    memory.read()
    prover.close()
    if counts.unproved > counts.checked:
        frames = f"{counts.unproved:,} of {counts.unproved + counts.checked:,} frames"
        raise CannotCheck(f"{frames} could not be proved, as {UNPROVED}", _FIX_FOR_UNPROVED)
