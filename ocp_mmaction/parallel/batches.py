"""Running a batch of videos side by side, where one bad video does not stop the others."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from threading import Event
from typing import Protocol, TypeVar

from ocp_mmaction.errors import InputError
from ocp_mmaction.parallel.cores import share_of_cores, worker_pool


class VideoJob(Protocol):
    """Anything that is to be done with one video."""

    @property
    def path(self) -> Path: ...


Job = TypeVar("Job", bound=VideoJob)
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Allowance:
    """What a job may use: so many threads, until its batch is stopped."""

    threads: int
    stopped: Event = field(default_factory=Event)

    def until_stopped(self, items: Iterable[Item]) -> Iterator[Item]:
        """Pass a long job's frames through, so that Ctrl-C does not have to wait for its end."""
        for item in items:
            if self.stopped.is_set():
                raise CancelledError
            yield item


def run_batch(
    work: Callable[[Job, Allowance], Result], jobs: Sequence[Job], cores: int | None = None
) -> Generator[tuple[Job, Result | InputError], None, None]:
    """Start jobs in order, and yield each as it ends, with its result or with what is wrong with its input.

    Only a few jobs run ahead of the consumer. Closing the generator stops those that are running.
    """
    if not jobs:
        return
    cores = cores or share_of_cores()
    waiting = iter(jobs)
    running: dict[Future[Result], Job] = {}
    with worker_pool(len(jobs), cores) as (pool, threads):
        allowance = Allowance(threads)
        try:
            while True:
                for job in islice(waiting, 2 * cores - len(running)):
                    running[pool.submit(work, job, allowance)] = job
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    job = running.pop(future)
                    yield job, _outcome(future, job)
        finally:
            allowance.stopped.set()


def _outcome(future: Future[Result], job: VideoJob) -> Result | InputError:
    try:
        return future.result()
    except InputError as error:
        return error.bare()
    except Exception:
        logging.getLogger(__name__).error("The error below happened while preparing %s.", job.path)
        raise
