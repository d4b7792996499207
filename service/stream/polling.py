"""Takes batches of records from the consumer's partitions, and never passes over one."""

import asyncio
import random
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from aiokafka import TopicPartition
from aiokafka.errors import OffsetOutOfRangeError, TopicAuthorizationFailedError

from service.stream.consumer import Consumer
from service.stream.records import OFFSET, Records

BATCH_RECORDS = 4096
BATCH_BYTES = 16 << 20
_ISOLATE_SECONDS = 2
_WAIT_MS = 100


@dataclass
class OffsetRange:
    """Transaction markers and aborted records take up offsets too, so `runs` may be empty."""

    start: int
    end: int
    runs: list[Records] = field(default_factory=list)


@dataclass
class _Poll:
    ranges: dict[TopicPartition, OffsetRange] = field(default_factory=dict)
    records: int = 0
    size: int = 0

    @property
    def full(self) -> bool:
        return self.records >= BATCH_RECORDS or self.size >= BATCH_BYTES


class Poller:
    def __init__(self, consumer: Consumer) -> None:
        self._consumer, self._client = consumer, consumer.client
        self._served: set[TopicPartition] = set()
        """The partitions that have had their turn, while polls are full."""
        self._isolate_until = 0.0

    async def poll(self) -> dict[TopicPartition, OffsetRange]:
        now, poll = time.monotonic(), _Poll()
        if self._consumer.holds:
            self._consumer.retry_held(now)
        # During a rebalance `getmany` waits without limit.
        with suppress(TimeoutError):
            async with asyncio.timeout(0.5):
                await (self._poll_each if now < self._isolate_until else self._poll_all)(poll)
        self._consumer.note_lag()
        self._client.gather(poll.records)
        return poll.ranges

    async def _poll_all(self, poll: _Poll) -> None:
        consumer = self._consumer
        try:
            # One well compressed fetch can fill many polls, so partitions take turns.
            if self._served and (waiting := consumer.running() - self._served):
                await self._read(poll, waiting)
            if not poll.full:
                self._served.clear()
                await self._read(poll, (), _WAIT_MS)
            if poll.full:
                self._served.update(poll.ranges)
            else:
                await self._pass_markers(poll)
        except Exception:
            if not (running := consumer.running()):
                raise
            # The error does not name its partition, and others have moved past unreturned records.
            consumer.seek({partition: consumer.positions[partition] for partition in running})
            self._isolate_until = time.monotonic() + _ISOLATE_SECONDS

    async def _poll_each(self, poll: _Poll) -> None:
        """Run by run, which finds the broken partition and saves all before the break."""
        await asyncio.sleep(0.05)
        running = list(self._consumer.running())
        # In any fixed order, a flood in the first partition would fill every poll.
        for partition in random.sample(running, len(running)):
            try:
                await self._read(poll, [partition])
            except Exception as error:
                cause = f"cannot read {partition.topic}: {error!r}"
                self._consumer.hold(partition, cause, self._consumer.positions.get(partition))
                self._isolate_until = 0.0

    async def _read(
        self, poll: _Poll, partitions: Collection[TopicPartition], wait_ms: int = 0
    ) -> None:
        """Fill the poll with what has been fetched for these partitions or, given none, for any."""
        while not poll.full:
            try:
                # aiokafka knows nothing of a run's size, so take one at a time.
                found = await self._client.getmany(
                    *partitions, timeout_ms=0 if poll.ranges else wait_ms, max_records=1
                )
            except OffsetOutOfRangeError as error:
                # Resuming finds out why: retention, or a topic that was re-created.
                self._consumer.rewind(error.args[0])
                continue
            except TopicAuthorizationFailedError as error:
                if not self._consumer.hold_forbidden(error.args):
                    raise
                continue
            if not found:
                return
            for partition, [run] in found.items():
                self._advance(poll, partition, run.table.item(-1, OFFSET) + 1).runs.append(run)
                poll.records += len(run)
                poll.size += run.size

    async def _pass_markers(self, poll: _Poll) -> None:
        """Move past transaction markers and aborted records, which aiokafka drops unseen."""
        lagging = {partition for partition, lag in self._consumer.lag().items() if lag}
        for partition in lagging and lagging & self._consumer.running():
            position = await self._client.position(partition)
            if position > self._consumer.positions[partition]:
                self._advance(poll, partition, position)

    def _advance(self, poll: _Poll, partition: TopicPartition, end: int) -> OffsetRange:
        positions = self._consumer.positions
        read = poll.ranges.setdefault(partition, OffsetRange(positions[partition], end))
        read.end = positions[partition] = end
        return read
