"""A member of the consumer group: its partitions, where each stands, and which are held."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

import structlog
from aiokafka import ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import CommitFailedError, KafkaError, TopicAuthorizationFailedError

from service.config.kafka import KafkaSettings, topic_pattern
from service.runtime.kafka.login import ClientOptions
from service.stream.client import GroupConsumer
from service.stream.retry import CLOSE_SECONDS, DEADLINE_SECONDS

HOLD_SECONDS = 3
_BEHIND_RECORDS = 4096

log = structlog.get_logger()


class PartitionHold(NamedTuple):
    cause: str
    until: float


class Consumer(ConsumerRebalanceListener):  # type: ignore[misc]
    """An assigned partition gives nothing until `seek` has given it a position."""

    def __init__(
        self, settings: KafkaSettings, options: ClientOptions, drain: Callable[[], Awaitable[None]]
    ) -> None:
        self._drain = drain
        self._pattern = topic_pattern(settings.kafka_topic)
        self.client = GroupConsumer(
            **options,
            group_id=settings.kafka_group,
            enable_auto_commit=False,
            # A reset would pass in silence over the records that retention has deleted.
            auto_offset_reset="none",
            isolation_level="read_committed",
            session_timeout_ms=int(settings.kafka_session_seconds * 1000),
            heartbeat_interval_ms=int(settings.kafka_session_seconds * 100),
            rebalance_timeout_ms=(DEADLINE_SECONDS + 10) * 1000,
            metadata_max_age_ms=2000,
            # An entity's tables must come from memory for each batch that holds it, so take much of
            # one partition. But a flood must leave room for the others.
            max_partition_fetch_bytes=3 << 20,
            fetch_max_bytes=4 << 20,
        )
        self.positions: dict[TopicPartition, int] = {}
        """The next offset to hand out. A `Poller` moves it on."""
        self._positioned_at = 0.0
        self.joined = False
        self.behind = False
        """As of the last poll."""
        self.holds: dict[TopicPartition, PartitionHold] = {}

    async def start(self) -> None:
        await self.client.start()
        self.client.subscribe(pattern=self._pattern, listener=self)

    async def stop(self) -> None:
        with suppress(TimeoutError, KafkaError):
            await asyncio.wait_for(self.client.stop(), CLOSE_SECONDS)

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        await self._drain()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        log.info("joined the group", partitions=len(assigned))
        self.joined = True
        self.positions, self.holds, self.client.unasked_at = {}, {}, {}
        self.client.pause(*assigned)
        for partition in assigned:
            # Never fetched. It keeps aiokafka from raising that the group has no offset yet.
            self.client.seek(partition, 0)

    @property
    def has_topics(self) -> bool:
        """Whether any topic matches, whichever member reads it."""
        return bool(self.client.subscription())

    @property
    def assigned(self) -> set[TopicPartition]:
        return set(self.client.assignment())

    @property
    def positioned(self) -> set[TopicPartition]:
        return self.assigned.intersection(self.positions)

    @property
    def resumable(self) -> set[TopicPartition]:
        """The partitions that wait for a position, and are not held."""
        now = time.monotonic()
        held = [partition for partition, hold in self.holds.items() if hold.until > now]
        return self.assigned.difference(self.positions, held)

    def note_lag(self) -> None:
        lag = sum(own for partition, own in self.lag().items() if partition not in self.holds)
        self.behind = lag > _BEHIND_RECORDS

    def seek(self, offsets: Mapping[TopicPartition, int]) -> None:
        for partition in self.assigned.intersection(offsets):
            self.positions[partition] = offsets[partition]
            self.client.seek(partition, offsets[partition])
            self.client.resume(partition)
            self._positioned_at = time.time()

    def rewind(self, partitions: Collection[TopicPartition]) -> None:
        """Drop the partitions' positions, so that they resume from their committed offsets."""
        self.client.pause(*self.assigned.intersection(partitions))
        for partition in partitions:
            self.positions.pop(partition, None)

    def hold(self, partition: TopicPartition, cause: str, offset: int | None = None) -> None:
        """Pause a partition for a while, then read it again from the offset or the last commit."""
        if partition not in self.assigned:
            return
        if partition not in self.holds:
            log.error("holding a partition", **partition._asdict(), offset=offset, cause=cause)
        self.holds[partition] = PartitionHold(cause, time.monotonic() + HOLD_SECONDS)
        if offset is not None and partition in self.positions:
            self.client.pause(partition)
            self.positions[partition] = offset
        else:
            self.rewind([partition])

    async def committed(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        offsets = await asyncio.gather(*map(self.client.committed, partitions))
        return {p: at for p, at in zip(partitions, offsets, strict=True) if at is not None}

    async def retained(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, range]:
        """The offsets that the brokers still hold."""
        starts = await self.client.beginning_offsets(list(partitions))
        ends = await self.client.end_offsets(list(partitions))
        return {partition: range(starts[partition], ends[partition]) for partition in partitions}

    async def commit(self, offsets: Mapping[TopicPartition, int]) -> set[TopicPartition]:
        """Hold and return the partitions of topics that we may not read. The rest are committed."""
        try:
            await self.client.commit_as_member(offsets)
        except CommitFailedError:
            log.warning("the group has moved on; some verdicts will be written twice")
        except TopicAuthorizationFailedError as error:
            return self.hold_forbidden(error.args[0])
        return set()

    def lag(self) -> dict[TopicPartition, int]:
        ends = {p: self.client.last_stable_offset(p) for p in self.positioned}
        return {p: max(0, end - self.positions[p]) for p, end in ends.items() if end is not None}

    def silences(self) -> dict[TopicPartition, float]:
        """Seconds for which each partition's broker has owed an answer, with or without records."""
        now, heard, unasked = time.time(), self.client.last_poll_timestamp, self.client.unasked_at
        return {
            p: now - max((heard(p) or 0) / 1000, unasked.get(p, 0), self._positioned_at)
            for p in self.running()
        }

    def running(self) -> set[TopicPartition]:
        positioned = self.positioned
        return positioned and positioned - set(self.client.paused())

    def hold_forbidden(self, topics: Collection[str]) -> set[TopicPartition]:
        forbidden = {partition for partition in self.assigned if partition.topic in topics}
        for partition in forbidden:
            self.hold(partition, f"not authorised to read {partition.topic}")
        return forbidden

    def retry_held(self, now: float) -> None:
        due = {partition for partition, hold in self.holds.items() if hold.until <= now}
        self.seek({p: self.positions[p] for p in due & self.positioned - self.running()})
        # A hold is over only once a retry has had the time to fail again.
        self.holds = {p: hold for p, hold in self.holds.items() if now < hold.until + HOLD_SECONDS}
