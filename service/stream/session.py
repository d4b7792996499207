"""One session in the consumer group, from joining until a stop, or a failure that retries miss."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import dataclass

import structlog
from aiokafka import AIOKafkaClient, TopicPartition

from alerts.errors import TriageError
from service.config.kafka import ENTITY
from service.results.metrics import Metrics
from service.runtime import priority
from service.runtime.context import Context
from service.runtime.kafka.login import bootstrap, client_options
from service.runtime.kafka.topics import topic_ids
from service.runtime.live import Live
from service.stream.batch import PartitionBatch
from service.stream.checkpoint import Checkpoint
from service.stream.consumer import Consumer
from service.stream.polling import OffsetRange, Poller
from service.stream.producer import Producer
from service.stream.retry import DEADLINE_SECONDS
from service.stream.scoring import BatchProcessor

STALL_SECONDS = 10
_REPORT_SECONDS = 1

log = structlog.get_logger()


@dataclass
class WorkerStatus:
    """What a worker keeps from one session to the next. The probes' threads read it."""

    skip_backlog: bool = False
    problem: str | None = "joining the consumer group"
    warning: str | None = None
    reported_at: float = 0.0


class GroupSession:
    def __init__(
        self, context: Context, live: Live, metrics: Metrics, status: WorkerStatus
    ) -> None:
        settings = context.settings
        self._context = context
        self._metrics = metrics
        self._status = status
        self._processor = BatchProcessor(settings, live)
        # Scoring on the event loop would stop the heartbeats. One thread is enough, and each
        # further one would keep a batch's memory.
        self._scorer = ThreadPoolExecutor(1, "scoring")
        self._options = client_options(settings)
        self._consumer = Consumer(settings, self._options, drain=self._drain)
        self._poller = Poller(self._consumer)
        self._producer = Producer(self._options)
        # A connection of its own, since on the consumer's a request waits behind the long poll.
        self._lookups = AIOKafkaClient(**self._options)
        self._checkpoint = Checkpoint(
            context, live, metrics, self._consumer, self._producer, self._lookups
        )
        # Held from scoring to writing, so that a rebalance never finds a batch half done.
        self._busy = asyncio.Lock()
        self._failure: Exception | None = None

    async def run(self, stopping: Callable[[], bool]) -> None:
        async with AsyncExitStack() as stack:
            stack.enter_context(self._scorer)
            for stop in (self._lookups.close, self._producer.stop, self._consumer.stop):
                stack.push_async_callback(stop)
            # A rebalance while we are leaving must not commit what a failure left behind.
            stack.callback(self._checkpoint.discard)
            async with asyncio.timeout(DEADLINE_SECONDS):
                await bootstrap(self._lookups, self._options)
                # A broker that is too old says so here, before we join and take partitions.
                await topic_ids(self._lookups, ())
                await self._producer.start()
                await self._consumer.start()
            while not stopping():
                await self._step()
            await self._drain()
            if self._failure:
                raise self._failure

    async def _step(self) -> None:
        fetched = await self._poller.poll()
        async with self._busy:
            if self._failure:
                raise self._failure
            # A partition resumes only after a commit, which an idle worker need not put off.
            idle = not fetched and bool(self._consumer.resumable)
            batches = await self._score(fetched) if fetched else []
            if await self._checkpoint.commit(batches, force=idle):
                joined = self._consumer.joined
                if self._consumer.resumable:
                    await self._checkpoint.resume(self._status.skip_backlog)
                self._status.skip_backlog &= not joined
                self._report()
            elif time.monotonic() - self._status.reported_at > _REPORT_SECONDS:
                self._report()

    async def _score(self, fetched: dict[TopicPartition, OffsetRange]) -> Sequence[PartitionBatch]:
        with priority.urgently(not self._consumer.behind):
            scoring = self._scorer.submit(self._processor.process, fetched, self._context.now())
            return await asyncio.wrap_future(scoring)

    async def _drain(self) -> None:
        """Commit all that was written, before a rebalance or a stop."""
        async with self._busy:
            try:
                await self._checkpoint.commit([], force=True)
                await self._checkpoint.join()
            except Exception as error:
                # aiokafka would log what a rebalance's listener raises, and carry on.
                self._checkpoint.discard()
                self._failure = error

    def _report(self) -> None:
        consumer = self._consumer
        silences = consumer.silences()
        if silences and min(silences.values()) > 3 * DEADLINE_SECONDS:
            raise TriageError("no fetch has been answered for a minute")
        self._report_missing_topic()
        # A new home has no topics until its first entity sends, and is ready for them.
        expected = ENTITY in self._context.settings.kafka_topic
        problems = [
            None if expected else self._status.warning,
            None if consumer.joined else "joining the consumer group",
            *(hold.cause for hold in consumer.holds.values()),
            *(f"no answer for {p.topic}" for p, age in silences.items() if age > STALL_SECONDS),
        ]
        self._metrics.partitions(consumer.lag(), consumer.holds.keys())
        self._status.problem = next(filter(None, problems), None)
        self._status.reported_at = time.monotonic()

    def _report_missing_topic(self) -> None:
        topic = self._context.settings.kafka_topic
        missing = self._consumer.joined and not self._consumer.has_topics
        warning = f"no topic {topic} exists, or we may not describe it" if missing else None
        if warning and warning != self._status.warning:
            log.warning("there is nothing to read", cause=warning)
        self._status.warning = warning
        self._metrics.input_missing(missing)
