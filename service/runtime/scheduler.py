"""Runs jobs in the background. Of all the processes on one database, one takes each turn."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from uuid import uuid4

import structlog

from alerts.errors import TriageError
from service.runtime.context import Context
from service.store import leases
from service.store.errors import UnavailableError

LEASE_SECONDS = 6.0
"""A process that dies in the middle of a job holds it up for this long."""

log = structlog.get_logger()


@dataclass(frozen=True)
class Job:
    name: str
    every: float
    """Seconds from the end of one run to the start of the next."""
    run: Callable[[Context], float | None]
    """It may return the seconds until its next run, in place of `every`."""
    pending: Callable[[Context], object] | None = None
    """A cheap read that says whether there is work, which spares an idle job its writes."""


def take_turn(context: Context, job: Job) -> bool:
    """Run the job if it is due and no one else has it. Returns whether it ran."""
    # Most turns find no work, and so need only one transaction.
    if job.pending and not job.pending(context):
        return False
    with context.database.read() as connection:
        if not leases.free(connection, job.name, context.now()):
            return False
    holder = uuid4().hex
    with context.database.write() as connection:
        now = context.now()
        if not leases.take(connection, job.name, holder, now, now + timedelta(0, LEASE_SECONDS)):
            return False
    rest = None
    try:
        with _renewing(context, job, holder):
            rest = job.run(context)
    finally:
        _extend(context, job, holder, job.every if rest is None else rest)
    return True


@contextmanager
def running(context: Context, jobs: Sequence[Job]) -> Iterator[None]:
    """Each job has a thread of its own, so that a long one delays no other."""
    done = threading.Event()
    threads = [
        threading.Thread(target=_repeat, args=(context, job, done), name=job.name, daemon=True)
        for job in jobs
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        # A job writes in whole transactions, so one that is still at work can be left behind.
        for thread in threads:
            thread.join(timeout=1)


def _repeat(context: Context, job: Job, done: threading.Event) -> None:
    failure = None
    while not done.wait(min(job.every / 2, 2)):
        try:
            take_turn(context, job)
        except Exception as error:
            if str(error) != failure:
                unforeseen = not isinstance(error, TriageError)
                log.error("a job failed", job=job.name, cause=str(error), exc_info=unforeseen)
            failure = str(error)
        else:
            failure = None


@contextmanager
def _renewing(context: Context, job: Job, holder: str) -> Iterator[None]:
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 4):
            _extend(context, job, holder, LEASE_SECONDS)

    thread = threading.Thread(target=renew, name=f"{job.name} lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _extend(context: Context, job: Job, holder: str, seconds: float) -> None:
    with suppress(UnavailableError), context.database.write() as connection:
        leases.extend(connection, job.name, holder, context.now() + timedelta(seconds=seconds))
