"""Threads and processes that work in step. Each gets a barrier, which waits for all that are still alive."""

from __future__ import annotations

import contextlib
import gc
import multiprocessing
import threading
from collections.abc import Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, Callable

from render_check.isolation import channel
from render_check.isolation.events import ChildDied
from render_check.matrix.worker.context import CaseContext
from render_check.renderers.table import APIS

Barrier = Callable[[], object]
Task = Callable[[CaseContext, int, Barrier], None]


def run_threads(
    context: CaseContext, task: Task, indexes: Sequence[int], each_round: Callable[[], None] | None = None
) -> None:
    """`each_round` runs each time that all reach the barrier, while every thread stands still."""
    barrier = threading.Barrier(len(indexes), each_round)

    def work(index: int) -> None:
        with channel.reporting_errors(context.folder), contextlib.suppress(threading.BrokenBarrierError):
            try:
                task(context, index, barrier.wait)
            except Exception:
                barrier.abort()
                raise

    threads = [threading.Thread(target=work, args=(index,), name=f"thread {index}") for index in indexes]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def run_processes(context: CaseContext, task: Task, indexes: Sequence[int], method: str) -> None:
    """The barrier is made of pipes: a semaphore would outlive a killed case, and wait for ever on a dead worker."""
    starter: Any = multiprocessing.get_context(method)
    if method == "forkserver":
        # A user's fork server has their main module's imports too. MuJoCo's is left to each worker.
        api = APIS.get(context.case.api)
        starter.set_forkserver_preload([__name__, *(api.preload if api else ())])
    context.phase(f"waiting for its {method} workers", may_wait=method != "fork")
    workers = {}
    for index in indexes:
        ours, theirs = starter.Pipe()
        worker = starter.Process(target=_work, args=(context, task, index, theirs), name=f"worker {index}")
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
                _report_exit(context, workers.pop(pipe))
        for pipe in workers:
            with contextlib.suppress(ConnectionError):
                pipe.send(None)


def _report_exit(context: CaseContext, worker: Any) -> None:
    worker.join()
    if worker.exitcode:
        context.emit(ChildDied(worker.name, worker.exitcode))


def _work(context: CaseContext, task: Task, index: int, pipe: Connection) -> None:
    def wait_for_others() -> None:
        pipe.send(None)
        pipe.recv()

    channel.enable_stack_dumps(context.folder)
    gc.disable()
    with channel.reporting_errors(context.folder):
        context.import_library()
        task(context, index, wait_for_others)
