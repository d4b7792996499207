"""Consumes Kafka in the background, and starts afresh after any failure."""

import asyncio
import threading
import time
from asyncio import CancelledError
from contextlib import suppress
from typing import Self

import structlog
from aiokafka.errors import KafkaError

from alerts.errors import TriageError
from service.results.metrics import Metrics
from service.runtime import process
from service.runtime.context import Context
from service.runtime.kafka.login import client_options
from service.runtime.live import Live
from service.stream.checkpoint import is_first_start
from service.stream.scoring import BatchProcessor
from service.stream.session import STALL_SECONDS, GroupSession, WorkerStatus

_RETRY_SECONDS = 2

log = structlog.get_logger()


class Worker:
    """Runs inside a `with` block. Leaving the block finishes and commits what was fetched."""

    def __init__(self, context: Context, live: Live, metrics: Metrics) -> None:
        self._context = context
        self._live = live
        self._metrics = metrics
        self._status = WorkerStatus()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="worker")

    def __enter__(self) -> Self:
        # A certificate that cannot be read is a wrong setting, which no retry will mend.
        client_options(self._context.settings)
        if self._context.settings.kafka_start == "latest":
            # Only ever at the first start: later, it would skip a new entity's first alerts.
            self._status.skip_backlog = is_first_start(self._context)
        self._metrics.watch(self.problem)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def problem(self) -> str | None:
        """Why the worker is not ready, if it is not."""
        if not self._live.confirmed:
            return "the database does not answer"
        stalled = time.monotonic() - self._status.reported_at > STALL_SECONDS
        return self._status.problem or ("Kafka does not answer" if stalled else None)

    def warning(self) -> str | None:
        """What may be a wrong setting, though the worker is ready."""
        return self._status.warning

    def _run(self) -> None:
        # If the engine fails, the partitions that need it are held, and say why.
        with suppress(Exception):
            BatchProcessor(self._context.settings, self._live).warm_up(self._context.now())
        process.settle()
        while not self._stopping.is_set():
            try:
                # A new loop each time, so that no task of a failed client lives on.
                asyncio.run(self._run_session())
            # aiokafka lets the cancellation of its own tasks escape, when closed in an outage.
            except (Exception, CancelledError) as error:
                foreseen = isinstance(
                    error, KafkaError | TriageError | TimeoutError | CancelledError
                )
                cause = str(error) or "a server did not answer in time"
                if cause != self._status.problem:
                    log.error("the worker stopped; retrying", cause=cause, exc_info=not foreseen)
                self._status.problem = cause
                self._metrics.restarted()
                self._stopping.wait(_RETRY_SECONDS)

    async def _run_session(self) -> None:
        session = GroupSession(self._context, self._live, self._metrics, self._status)
        await session.run(self._stopping.is_set)
