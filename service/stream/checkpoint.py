"""The order that loses nothing and counts nothing twice. No other module commits an offset.

1. Write the verdicts and dead letters, and await the brokers' acknowledgements.
2. In one SQL transaction, raise each partition's mark and record what lay above it.
3. Commit the offsets.

A worker that dies between two steps leaves its records to be read again. Their verdicts are
then written twice, with the same ids, and the marks keep them from being counted twice.
"""

import asyncio
from collections.abc import Mapping, Sequence

from aiokafka import TopicPartition

from alerts.alert import Alert
from service.operations.context import Context
from service.operations.metrics import Metrics
from service.operations.recording import record
from service.store import marks
from service.stream.inbox import Inbox
from service.stream.outbox import Outbox
from service.stream.patience import patiently
from service.stream.slices import Slice
from triage.verdict import Verdict

# Verdicts do not wait for steps 2 and 3, so these can cover many batches. Memory sets the limits.
_MAX_RECORDS = 16_000
_MAX_BYTES = 18 << 20


class Checkpoint:
    def __init__(self, context: Context, metrics: Metrics, inbox: Inbox, outbox: Outbox) -> None:
        self._context = context
        self._metrics = metrics
        self._inbox = inbox
        self._outbox = outbox
        self._delivered: list[Slice] = []
        self._records = self._bytes = 0
        self._settling: asyncio.Task[None] | None = None

    @property
    def full(self) -> bool:
        return self._records >= _MAX_RECORDS or self._bytes >= _MAX_BYTES

    async def deliver(self, pieces: Sequence[Slice]) -> None:
        """Step 1."""
        failed = await self._outbox.deliver(pieces)
        for piece in reversed(pieces):
            if piece.partition in failed:
                self._inbox.hold(piece.partition, piece.start, failed[piece.partition])
        now = self._context.now().timestamp()
        for piece in pieces:
            if piece.partition not in failed:
                piece.messages.clear()
                self._delivered.append(piece)
                self._records += piece.end - piece.start
                self._bytes += piece.size
                self._metrics.delivered(now - piece.timestamp, piece.skipped, piece.dead)

    def settle(self, read_as: Mapping[str, str], current: Mapping[str, str]) -> None:
        """Begin steps 2 and 3, given the topics' ids from before the reading and from after.

        They go on beside the next batches, whose verdicts so need not wait for the database.
        """
        assert self._settling is None
        # Of a topic that was re-created in between, a record may be from either one.
        pieces = [
            piece
            for piece in self._delivered
            if current.get(piece.partition.topic) in (read_as[piece.partition.topic], None)
        ]
        self.forget()
        if pieces:
            self._settling = asyncio.create_task(self._finish(pieces, read_as, current))

    async def settled(self) -> None:
        """Await the steps that were begun last, and raise what they raised."""
        settling, self._settling = self._settling, None
        if settling:
            await settling

    async def commit(self, offsets: Mapping[TopicPartition, int]) -> None:
        await patiently(lambda: self._inbox.commit(offsets))

    def forget(self) -> None:
        self._delivered, self._records, self._bytes = [], 0, 0

    async def _finish(
        self, pieces: Sequence[Slice], read_as: Mapping[str, str], current: Mapping[str, str]
    ) -> None:
        counted = await patiently(lambda: asyncio.to_thread(self._record, pieces, read_as))
        self._metrics.observe(counted)
        await self.commit({p.partition: p.end for p in pieces if p.partition.topic in current})

    def _record(self, pieces: Sequence[Slice], ids: Mapping[str, str]) -> list[Verdict]:
        keys = [marks.Partition(t, ids[t], number) for t, number in (p.partition for p in pieces)]
        ends = {key: piece.end for key, piece in zip(keys, pieces, strict=True)}
        alerts: list[Alert] = []
        verdicts: list[Verdict] = []
        with self._context.database.write() as connection:
            now = self._context.now()
            counted_to = marks.advance(connection, ends, now)
            for key, piece in zip(keys, pieces, strict=True):
                new_alerts, new_verdicts = piece.since(counted_to[key])
                counted_to[key] = max(counted_to[key], piece.end)
                alerts += new_alerts
                verdicts += new_verdicts
            refused = record(self._context, connection, alerts, verdicts, now)
        if not refused:
            return verdicts
        kept = [verdict for verdict in verdicts if verdict.entity not in refused]
        self._metrics.unrecorded(len(verdicts) - len(kept))
        return kept
