"""Writes verdicts and dead letters, and says which of them the brokers have taken."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import structlog
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError

from service.runtime.kafka.login import ClientOptions
from service.stream.batch import PartitionBatch
from service.stream.messages import Messages, PackedBatch
from service.stream.retry import CLOSE_SECONDS, DEADLINE_SECONDS

_BATCH_BYTES = 900_000  # Under a broker's default limit of 1 MiB.
_CREATION_SECONDS = 3

log = structlog.get_logger()


class _Refusal(NamedTuple):
    """What one partition of an output topic did not take."""

    topic: str
    error: KafkaError
    unsent: Messages
    split: bool = False
    """The batch was too large, and smaller ones may be taken."""


class Producer:
    def __init__(self, options: ClientOptions) -> None:
        self._options = options
        self._sought: set[str] = set()
        self._batch_bytes: dict[str, int] = {}
        """For topics with a lower limit. Asking for it would take a further permission."""
        self._refused: dict[str, set[bytes]] = defaultdict(set)
        """By topic, the keys of the messages at which writing stopped."""
        self._producer = self._new_producer()

    async def start(self) -> None:
        await self._producer.start()

    async def stop(self) -> None:
        # With the brokers gone, it would try for ever to flush what it holds.
        with suppress(TimeoutError, KafkaError):
            await asyncio.wait_for(self._producer.stop(), CLOSE_SECONDS)
        await self._producer.client.close()

    async def write(self, batches: Sequence[PartitionBatch]) -> dict[TopicPartition, str]:
        """Return, with the cause, the partitions whose messages were not all acknowledged.

        One entity's missing or forbidden topic so holds up no other entity.
        """
        if not batches:
            return {}
        # An idempotent producer retries for ever.
        async with asyncio.timeout(DEADLINE_SECONDS):
            failed = await self._find_topics(batches)
            messages: dict[str, list[Messages]] = defaultdict(list)
            for batch in batches:
                if batch.partition not in failed:
                    failed |= await self._retry_refused(batch)
            ready = [batch for batch in batches if batch.partition not in failed]
            for batch in ready:
                for topic, own in batch.messages.items():
                    messages[topic] += own
            return failed | _blame(ready, await self._send(messages))

    def _new_producer(self) -> AIOKafkaProducer:
        return AIOKafkaProducer(
            **self._options, enable_idempotence=True, metadata_max_age_ms=30_000
        )

    async def _find_topics(self, batches: Sequence[PartitionBatch]) -> dict[TopicPartition, str]:
        known = self._producer.client.cluster.topics()
        if not (unknown := {topic for batch in batches for topic in batch.messages} - known):
            return {}
        errors = await asyncio.gather(*map(self._await_topic, unknown))
        return _blame(batches, dict(zip(unknown, errors, strict=True)))

    async def _await_topic(self, topic: str) -> str | None:
        # Asking makes a broker create the topic, if it may. If it did not once, it will not now.
        seconds = 0.2 if topic in self._sought else _CREATION_SECONDS
        self._sought.add(topic)
        try:
            await asyncio.wait_for(self._producer.partitions_for(topic), seconds)
        except TimeoutError:
            return f"the topic {topic} does not exist"
        except KafkaError as error:
            return f"cannot write to {topic}: {error}"
        self._sought.discard(topic)
        return None

    async def _retry_refused(self, batch: PartitionBatch) -> dict[TopicPartition, str]:
        """Send first what was refused last time, or each retry would repeat all the rest."""
        for topic, own in batch.messages.items():
            if not (refused := self._refused.get(topic)):
                continue
            messages = Messages.joined(own)
            keys = messages.key_list()
            if any(again := [key in refused for key in keys]):
                refused.difference_update(keys)
                if errors := await self._send({topic: [messages[again]]}):
                    return {batch.partition: errors[topic]}
                own[:] = [messages[[not sent for sent in again]]]
        return {}

    async def _send(self, messages: Mapping[str, list[Messages]]) -> dict[str, str]:
        """Return the error of each topic that did not take all of its messages."""
        errors = {}
        while messages:
            waiting, refusals = await self._spread(messages)
            # A batch at a time for each partition, so that none is written behind a refused one.
            while waiting:
                refusals += await self._send_next(waiting)
            messages = defaultdict(list)
            for topic, error, unsent, split in refusals:
                if split:
                    messages[topic].append(unsent)
                else:
                    errors[topic] = f"cannot write to {topic}: {error}"
                    self._refused[topic].update(unsent[:1].key_list())
            if refusals:
                # A refused batch leaves a gap in the producer's sequence numbers.
                await self.stop()
                self._producer = self._new_producer()
                await self.start()
        return errors

    async def _spread(
        self, messages: Mapping[str, list[Messages]]
    ) -> tuple[dict[TopicPartition, Messages], list[_Refusal]]:
        spread: dict[TopicPartition, Messages] = {}
        refusals = []
        for topic, parts in messages.items():
            if not (whole := Messages.joined(parts)):
                continue
            try:
                count = len(await self._producer.partitions_for(topic))
            except KafkaError as error:
                refusals.append(_Refusal(topic, error, whole))
            else:
                spread |= {TopicPartition(topic, n): own for n, own in whole.spread(count).items()}
        return spread, refusals

    async def _send_next(self, waiting: dict[TopicPartition, Messages]) -> list[_Refusal]:
        """Send each partition one batch. `waiting` keeps only what may follow it."""
        now, sent, refusals = int(time.time() * 1000), [], []
        for (topic, number), own in waiting.items():
            packed = PackedBatch(own, self._batch_bytes.get(topic, _BATCH_BYTES), now)
            try:
                taken = await self._producer.send_batch(packed, topic, partition=number)
            except KafkaError as error:
                refusals.append(_Refusal(topic, error, own))
            else:
                sent.append((TopicPartition(topic, number), own, packed, taken))
        waiting.clear()
        for partition, own, packed, taken in sent:
            try:
                await taken
            except KafkaError as error:
                refusals.append(self._refusal(partition.topic, error, own, packed))
            else:
                if rest := own[packed.record_count() :]:
                    waiting[partition] = rest
        return refusals

    def _refusal(
        self, topic: str, error: KafkaError, unsent: Messages, packed: PackedBatch
    ) -> _Refusal:
        large = isinstance(error, MessageSizeTooLargeError | RecordListTooLargeError)
        if split := large and packed.record_count() > 1:
            self._batch_bytes[topic] = half = packed.size() // 2
            log.info("the topic takes only smaller batches", topic=topic, bytes=half)
        return _Refusal(topic, error, unsent, split)


def _blame(
    batches: Sequence[PartitionBatch], errors: Mapping[str, str | None]
) -> dict[TopicPartition, str]:
    return {
        batch.partition: error
        for batch in batches
        for topic in batch.messages
        if (error := errors.get(topic))
    }
