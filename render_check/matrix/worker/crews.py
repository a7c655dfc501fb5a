"""Threads and processes that work in step. Each gets a `meet` function: a barrier for all that are still alive."""

import contextlib
import gc
import multiprocessing
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from render_check.isolation import channel
from render_check.matrix.worker.stage import Stage

Meet = Callable[[], object]
Task = Callable[[Stage, int, Meet], None]


def run_threads(stage: Stage, task: Task, lanes: Sequence[int], each_round: Callable[[], None] | None = None) -> None:
    """`each_round` runs at each meeting, while every thread stands still."""
    barrier = threading.Barrier(len(lanes), each_round)

    def work(lane: int) -> None:
        with stage.reporting_errors(), contextlib.suppress(threading.BrokenBarrierError):
            try:
                task(stage, lane, barrier.wait)
            except Exception:
                barrier.abort()
                raise

    threads = [threading.Thread(target=work, args=(lane,), name=f"thread {lane}") for lane in lanes]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def run_processes(stage: Stage, task: Task, lanes: Sequence[int], method: str) -> None:
    """The barrier is made of pipes: a semaphore would outlive a killed case, and wait for ever on a dead worker."""
    context: Any = multiprocessing.get_context(method)
    stage.phase(f"waiting for its {method} workers", may_wait=method != "fork")
    workers = {}
    for lane in lanes:
        ours, theirs = context.Pipe()
        worker = context.Process(target=_work, args=(stage, task, lane, theirs), name=f"worker {lane}")
        worker.start()
        theirs.close()
        workers[ours] = worker
    while workers:
        pending: list[Any] = list(workers)
        while pending:
            pipe: Any = wait(pending)[0]
            pending.remove(pipe)
            try:
                pipe.recv()
            except (EOFError, ConnectionError):
                _bury(stage, workers.pop(pipe))
        for pipe in workers:
            with contextlib.suppress(ConnectionError):
                pipe.send(None)


def _bury(stage: Stage, worker: Any) -> None:
    worker.join()
    if worker.exitcode:
        channel.emit(stage.folder, "died", who=worker.name, pid=worker.pid, returncode=worker.exitcode)


def _work(stage: Stage, task: Task, lane: int, pipe: Connection) -> None:
    def meet() -> None:
        pipe.send(None)
        pipe.recv()

    channel.enable_stack_dumps(stage.folder)
    gc.disable()
    with stage.reporting_errors():
        stage.import_api()
        task(stage, lane, meet)
