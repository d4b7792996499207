"""The commit order that loses nothing and counts nothing twice: see `Checkpoint.commit`.

No other module of the stream commits an offset or opens a transaction. A partition has two
offsets: the *committed* one, in Kafka, says where reading resumes; the *counted* one, in SQL, says
which records are in coverage and cases already.
"""

import asyncio
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import structlog
from aiokafka import AIOKafkaClient, TopicPartition

from service.results.metrics import Metrics
from service.results.record import record
from service.results.summary import ScoredSummary
from service.runtime import priority
from service.runtime.context import Context
from service.runtime.kafka.topics import topic_ids
from service.runtime.live import Live
from service.store import entities, gaps, offsets
from service.stream.batch import PartitionBatch, gathered
from service.stream.consumer import Consumer
from service.stream.positions import Start, start_of
from service.stream.producer import Producer
from service.stream.retry import retried
from triage.cases.batch import CaseBatch

COMMIT_SECONDS = (0.2, 10.0)
"""The least and the most time between two commits. A commit writes each case once, however many
alerts joined it, so a busy worker commits seldom."""

_RECORDING_SHARE = 0.05
"""Within those bounds, a worker spends about this share of its time in step 3."""

# What waits for a commit is held in memory.
_MAX_BYTES = 96 << 20
_MAX_RECORDS = 300_000
_OCCURRENCES_WITH_ALERTS = 1500
"""It bounds the rows that one commit writes in a flood."""

log = structlog.get_logger()


class _AlreadyCountedError(Exception):
    """Another worker has counted some of the records, and a summary cannot be taken apart."""


@dataclass
class _Uncommitted:
    """Records whose verdicts the brokers have acknowledged, and that are yet to be counted."""

    summary: ScoredSummary = field(
        default_factory=lambda: ScoredSummary(CaseBatch(_OCCURRENCES_WITH_ALERTS))
    )
    starts: dict[TopicPartition, int] = field(default_factory=dict)
    """The counted offsets from which the summary begins."""
    ends: dict[TopicPartition, int] = field(default_factory=dict)
    records: int = 0

    @property
    def full(self) -> bool:
        return self.records >= _MAX_RECORDS or self.summary.cases.size >= _MAX_BYTES


def is_first_start(context: Context) -> bool:
    with context.database.read() as connection:
        return not offsets.any_exist(connection)


class Checkpoint:
    def __init__(
        self,
        context: Context,
        live: Live,
        metrics: Metrics,
        consumer: Consumer,
        producer: Producer,
        lookups: AIOKafkaClient,
    ) -> None:
        self._context = context
        self._live = live
        self._metrics = metrics
        self._consumer = consumer
        self._producer = producer
        self._lookups = lookups
        self._topic_ids: dict[str, str] = {}
        """By name, as they were when reading began."""
        self._counted: dict[TopicPartition, int] = {}
        """As they will stand once the uncommitted records are counted."""
        self._uncommitted = _Uncommitted()
        self._committing: asyncio.Task[None] | None = None
        self._committed_at = 0.0
        self._recording_seconds = 0.0
        """What the last commit's transaction took."""

    async def commit(self, batches: Sequence[PartitionBatch], force: bool = False) -> bool:
        """Take step 1 for these batches, and steps 2 to 4 if they are due. Say whether they were.

        A worker that dies between two steps leaves its records to be read again. Their verdicts
        are then written twice, with the same ids, and step 3 counts none of them twice.
        """
        # Step 1. Write the verdicts and dead letters, and await the brokers' acknowledgements.
        with priority.urgently(not self._consumer.behind):
            refused = await self._producer.write(batches)
        self._accept(batches, refused)
        if not force and not self._due():
            return False
        await self.join()

        # Step 2. Check that each topic is still the one from which the records were read.
        current = await retried(topic_ids, self._lookups, self._topic_ids)
        gone = {topic for topic, old in self._topic_ids.items() if current.get(topic) != old}
        if any(p.topic in gone and p.topic in current for p in self._uncommitted.ends):
            self._rewind("a topic was re-created, and records may be of the old one or the new")
        uncommitted, self._uncommitted = self._uncommitted, _Uncommitted()
        keys = {partition: self._key(partition) for partition in uncommitted.ends}
        self._forget_topics(gone)

        async def in_background() -> None:
            # Step 3. Store the alerts' context. Then, in one SQL transaction, raise the counted
            # offsets and record what lay above.
            await retried(asyncio.to_thread, self._live.publish)
            await retried(asyncio.to_thread, self._count, uncommitted, keys)

            # Step 4. Commit the offsets.
            ends = {p: end for p, end in uncommitted.ends.items() if p.topic not in gone}
            await retried(self._consumer.commit, ends)

        # The next verdicts need not wait for the database. But a backlog would then hold two
        # summaries in memory.
        if uncommitted.ends:
            self._committing = asyncio.create_task(in_background())
        else:
            self._recording_seconds = 0.0
        if self._consumer.behind or uncommitted.full:
            await self.join()
        self._committed_at = time.monotonic()
        return True

    async def join(self) -> None:
        """Await the steps that run in the background, and raise what they raised."""
        committing, self._committing = self._committing, None
        try:
            if committing:
                await committing
        except _AlreadyCountedError:
            self._rewind("some of the records are counted already")

    def discard(self) -> None:
        """Give up the uncommitted records. Whoever resumes their partitions reads them again."""
        self._counted, self._uncommitted = {}, _Uncommitted()

    async def resume(self, skip_backlog: bool) -> None:
        """Give a position to each partition that waits for one. It must follow a whole commit."""
        await self.join()
        waiting = self._consumer.resumable
        ids = await retried(topic_ids, self._lookups, {partition.topic for partition in waiting})
        # For a topic that is being read already, step 2 is the one to notice a new id.
        self._topic_ids = ids | self._topic_ids
        found = {p for p in waiting if p.topic in ids and ids[p.topic] == self._topic_ids[p.topic]}
        counted, recreated = await retried(asyncio.to_thread, self._load_counted, found)
        committed = await retried(self._consumer.committed, found - recreated)
        retained = await retried(self._consumer.retained, found)
        starts = {
            p: start_of(retained[p], committed.get(p), counted.get(p), skip_backlog) for p in found
        }
        if behind := {p: start for p, start in starts.items() if start.lost}:
            await retried(asyncio.to_thread, self._record_gaps, behind)
        # At once, since an offset of the old topic may have been committed under the same name.
        moved = {p: start.offset for p, start in starts.items() if start.offset != committed.get(p)}
        forbidden = await retried(self._consumer.commit, moved)
        self._counted |= {p: counted.get(p, 0) for p in found}
        self._counted |= {p: start.offset for p, start in behind.items()}
        self._consumer.seek({p: starts[p].offset for p in found - forbidden})
        for partition in recreated - forbidden:
            log.warning(
                "the topic was re-created; reading it from its start", **partition._asdict()
            )

    def _accept(
        self, batches: Sequence[PartitionBatch], refused: Mapping[TopicPartition, str]
    ) -> None:
        """Keep the batches for the next commit, up to each partition's first that failed."""
        now, held = self._context.now().timestamp(), set()
        counted_before, fresh = [], []
        for batch in batches:
            if batch.partition in held:
                continue
            if cause := refused.get(batch.partition) or batch.failure:
                self._consumer.hold(batch.partition, cause, batch.start)
                held.add(batch.partition)
            # A batch that was fetched before `discard` would leave a gap, and is read again anyway.
            elif batch.partition in self._counted:
                old, new = batch.split(self._counted[batch.partition])
                counted_before.append(old)
                fresh.append(new)
                self._move_on(batch)
                if batch.timestamp is not None:
                    self._metrics.delivered(now - batch.timestamp, batch.skipped, batch.dead)
        for verdicts in gathered(counted_before):
            self._uncommitted.summary.add_closed(verdicts)
        for verdicts in gathered(fresh):
            self._uncommitted.summary.add(verdicts)

    def _move_on(self, batch: PartitionBatch) -> None:
        uncommitted, counted = self._uncommitted, self._counted[batch.partition]
        if batch.end > counted:
            uncommitted.starts.setdefault(batch.partition, counted)
            self._counted[batch.partition] = batch.end
        uncommitted.ends[batch.partition] = batch.end
        uncommitted.records += batch.end - batch.start

    def _due(self) -> bool:
        (least, most), waited = COMMIT_SECONDS, time.monotonic() - self._committed_at
        if self._uncommitted.full or waited >= most:
            return True
        # The verdicts must not wait for the last commit, and its cost is not known before it ends.
        if self._committing and not self._committing.done():
            return False
        affordable = waited * _RECORDING_SHARE >= self._recording_seconds
        return waited >= least and affordable and not self._consumer.behind

    def _rewind(self, cause: str) -> None:
        log.warning("going back to the last commit; some verdicts will repeat", cause=cause)
        self.discard()
        self._consumer.rewind(self._consumer.positioned)

    def _forget_topics(self, topics: Collection[str]) -> None:
        self._consumer.rewind([p for p in self._consumer.positioned if p.topic in topics])
        self._counted = {p: at for p, at in self._counted.items() if p.topic not in topics}
        for topic in topics:
            log.warning("a topic was deleted, or hidden from us", topic=topic)
            del self._topic_ids[topic]

    def _key(self, partition: TopicPartition) -> offsets.PartitionKey:
        topic, number = partition
        return offsets.PartitionKey(topic, self._topic_ids[topic], number)

    def _count(
        self, uncommitted: _Uncommitted, keys: Mapping[TopicPartition, offsets.PartitionKey]
    ) -> None:
        summary, began = uncommitted.summary, time.monotonic()
        with priority.patiently(), self._context.database.write() as connection:
            now = self._context.now()
            before = offsets.advance(connection, {keys[p]: uncommitted.ends[p] for p in keys}, now)
            if any(before[keys[p]] > start for p, start in uncommitted.starts.items()):
                raise _AlreadyCountedError
            refused = record(self._context, connection, summary, now)
        self._recording_seconds = time.monotonic() - began
        kept = summary.without(refused)
        self._metrics.observe(kept)
        self._metrics.unrecorded(summary.outcomes.total() - kept.outcomes.total())

    def _load_counted(
        self, partitions: Collection[TopicPartition]
    ) -> tuple[dict[TopicPartition, int], set[TopicPartition]]:
        """The counted offsets, and the partitions counted only in an earlier topic of the name."""
        with self._context.database.read() as connection:
            stored = offsets.of_topics(connection, {partition.topic for partition in partitions})
        ever = {(key.topic, key.number) for key in stored}
        recreated = {p for p in partitions if p in ever and self._key(p) not in stored}
        return {p: stored.get(self._key(p), 0) for p in partitions if p in ever}, recreated

    def _record_gaps(self, starts: Mapping[TopicPartition, Start]) -> None:
        """Raise the counted offsets over the deleted records, so that each is reported once."""
        settings, keys = self._context.settings, {p: self._key(p) for p in starts}
        owners = {p: settings.owner_of(p.topic) for p in starts}
        with self._context.database.write() as connection:
            now = self._context.now()
            before = offsets.advance(connection, {keys[p]: starts[p].offset for p in keys}, now)
            lost = {p: min(s.lost, s.offset - before[keys[p]]) for p, s in starts.items()}
            lost = {partition: records for partition, records in lost.items() if records > 0}
            named = {owner for p in lost if (owner := owners[p])}
            known = entities.admit(connection, named, now, settings.max_entities)
            for partition, records in lost.items():
                if owners[partition] in known or settings.shares_topic:
                    gaps.add(connection, owners[partition], records, now)
        for partition, records in lost.items():
            log.warning(
                "Kafka deleted records before they were read; they have had no verdict",
                **partition._asdict(),
                records=records,
                resuming_at=starts[partition].offset,
            )
            self._metrics.lost(owners[partition] if owners[partition] in known else None, records)
