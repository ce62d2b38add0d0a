"""Running one piece of work on each core. The heavy steps release the GIL, so threads are enough.

`ocp trajectories` uses this, and would take several times as long to start if it imported torch.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import cv2
import joblib
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def share_of_cores() -> int:
    """The cores that this process should use: all, or its share where several ranks run on one machine."""
    cores = joblib.cpu_count()
    # Not every Slurm cluster binds a task to the cores that it was given.
    cores = min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK", cores)))
    return max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))


@contextmanager
def worker_pool(jobs: int, cores: int) -> Iterator[tuple[ThreadPoolExecutor, int]]:
    """Yield a pool for so many jobs, and the threads that each may use without crowding the others."""
    workers = max(1, min(jobs, cores))
    pool, opencv_threads = ThreadPoolExecutor(workers), cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield pool, cores // workers
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)


def map_on_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map` over all cores, which runs only a few items ahead of its consumer."""
    if not items:  # setting up a pool scans every loaded library
        return
    running: deque[Future[Result]] = deque()
    cores = share_of_cores()
    with worker_pool(len(items), cores) as (pool, _):
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 4 * cores:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
