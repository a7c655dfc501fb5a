"""A job that takes one turn for each line of its input, and then prints the pid of the worker that may leak.

Usage: in_step.py fork|limited|ray leak|clean
"""

import contextlib
import multiprocessing
import os
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import psutil

KEPT = []


def keep(size):
    KEPT.append(b"x" * size)
    return os.getpid()


def fork_job(size):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        for _ in sys.stdin:
            print("worker", pool.submit(keep, size).result(), flush=True)


def limited_job(size):
    """It can have 28 turns' worth of memory, and goes on when there is no more."""
    limit = psutil.Process().memory_info().vms + 28 * size
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    for _ in sys.stdin:
        with contextlib.suppress(MemoryError):
            keep(size)
        print("worker", os.getpid(), flush=True)


def ray_job(size):
    import ray

    class Rollouts:
        def __init__(self):
            self.kept = []

        def work(self, size):
            self.kept.append(b"x" * size)
            return os.getpid()

    ray.init(num_cpus=3, include_dashboard=False, object_store_memory=80_000_000, _node_ip_address="127.0.0.1")
    workers = [ray.remote(Rollouts).remote() for _ in range(3)]
    for _ in sys.stdin:
        pids = ray.get([worker.work.remote(size * (index == 1)) for index, worker in enumerate(workers)])
        print("worker", pids[1], flush=True)


if __name__ == "__main__":
    {"fork": fork_job, "limited": limited_job, "ray": ray_job}[sys.argv[1]](4_000_000 * (sys.argv[2] == "leak"))
