"""Scores what a poll has fetched in one call to the engine, and makes the verdicts' messages."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise

import msgspec
import numpy as np
import structlog
from aiokafka import TopicPartition

from alerts.alert import Alert, Details
from alerts.entity import DEFAULT_ENTITY
from alerts.reading import Reader
from encoders.columns import Column, distinct_rows
from encoders.kernel import Ints
from encoders.text import Text
from service.config.settings import Settings
from service.results.summary import ScoredSummary
from service.results.traces import traces
from service.runtime.live import Live
from service.store.errors import UnavailableError
from service.stream.batch import PartitionBatch, VerdictRows, topic_of
from service.stream.fetches import FetchedRuns
from service.stream.messages import Messages, PackedBatch
from service.stream.polling import OffsetRange
from service.stream.reading import RecordReader
from service.stream.records import OFFSET, Records
from triage.assessment import rows_by_owner
from triage.context.findings import LocalContext
from triage.ocsf import finding
from triage.verdict import Source
from triage.verdict_lines import json_messages
from triage.verdicts import Verdicts

_NOT_THE_RECORDS_FAULT = (MemoryError, OSError, UnavailableError)
_PLAIN_RECORD = b'{"payload_text": "GET /"}'

log = structlog.get_logger()


class BatchProcessor:
    def __init__(self, settings: Settings, live: Live) -> None:
        self._settings = settings
        self._live = live
        self._reader = RecordReader(settings, live)

    def process(
        self, fetched: Mapping[TopicPartition, OffsetRange], now: datetime
    ) -> Sequence[PartitionBatch]:
        try:
            return self._all_at_once(fetched, now)
        except Exception:
            # One record that trips a bug of ours must not stop every alert behind it.
            log.exception("scoring failed; trying the records one at a time")
        batches = []
        for partition, read in fetched.items():
            for single in _singly(read):
                batches.append(self._alone(partition, single, now))
                if batches[-1].failure:
                    break
        return batches

    def warm_up(self, now: datetime) -> None:
        """Compile the kernels, which can take minutes, for which no partition should wait."""
        self._reader.warm_up()
        packed = PackedBatch(Messages.one(b"", b""), 0, 0)
        list(FetchedRuns(packed.to_bytes(), (), 0))
        entity = next(iter(self._live.entities), DEFAULT_ENTITY)
        verdicts = self._score_apart([_plain_alert(entity)] * 2, TopicPartition("", 0), now)
        ScoredSummary.of(verdicts.take(np.arange(2)))
        traces(verdicts.alerts, np.arange(2))

    def _alone(
        self, partition: TopicPartition, single: OffsetRange, now: datetime
    ) -> PartitionBatch:
        """Blame a record only if it fails both before and after a plain one has been scored."""
        with suppress(Exception):
            return self._all_at_once({partition: single}, now)[0]
        batch, blamed = PartitionBatch.empty(partition, single), False
        try:
            self._score_plain(partition, single, now)
            blamed = bool(single.runs)
            return self._all_at_once({partition: single}, now)[0]
        except Exception as error:
            name = type(error).__name__
            if blamed and not isinstance(error, _NOT_THE_RECORDS_FAULT):
                [record] = single.runs[0]
                self._reader.dead_letter(batch, record, f"internal error: {name}")
            else:
                batch.failure = f"cannot score the alerts of {partition.topic}: {name}"
        return batch

    def _score_plain(self, partition: TopicPartition, single: OffsetRange, now: datetime) -> None:
        """Take the record's path, to its entity's profile of its kind, with harmless content."""
        Reader().read(_PLAIN_RECORD, DEFAULT_ENTITY)
        alerts = [_plain_alert(self._settings.owner_of(partition.topic) or DEFAULT_ENTITY)]
        with suppress(Exception):
            read, _ = self._reader.read({partition: single})
            alerts = [_plain_alert(alert.entity, alert) for alert in read] or alerts
        self._score_apart(alerts, partition, now)

    def _score_apart(
        self, alerts: Sequence[Alert], partition: TopicPartition, now: datetime
    ) -> Verdicts:
        """Nothing comes of these verdicts, and context does not learn of their alerts."""
        verdicts = self._live.score_columns(alerts, context=LocalContext())
        batch = PartitionBatch(partition, 0, 1, None, offsets=np.zeros(len(alerts), np.int64))
        self._share_out(verdicts, [batch], now)
        return verdicts

    def _all_at_once(
        self, fetched: Mapping[TopicPartition, OffsetRange], now: datetime
    ) -> Sequence[PartitionBatch]:
        alerts, batches = self._reader.read(fetched)
        if len(alerts):
            self._share_out(self._live.score_stream(alerts), batches, now)
        return batches

    def _share_out(
        self, verdicts: Verdicts, batches: Sequence[PartitionBatch], now: datetime
    ) -> None:
        """Give each batch its verdicts, and their messages under their entities' topics."""
        batches = [batch for batch in batches if len(batch.offsets)]
        sizes = [len(batch.offsets) for batch in batches]
        owners = np.repeat(np.arange(len(batches)), sizes)
        partitions = Column([tuple(batch.partition) for batch in batches], owners)
        offsets = np.concatenate([batch.offsets for batch in batches])
        values = self._values(verdicts, partitions, offsets, now)
        first = 0
        for batch, size in zip(batches, sizes, strict=True):
            batch.scored = VerdictRows(verdicts, range(first, first + size))
            first += size
        entities, template = verdicts.alerts.entity, self._settings.kafka_verdict_topic
        # Several entities may share a topic, and their verdicts must then keep their order.
        topics = entities.derived([topic_of(template, entity) for entity in entities.values])
        for rows in rows_by_owner(distinct_rows(owners, topics.places)[1]):
            own = batches[owners.item(rows[0])].messages[topics.at(rows[0])]
            own.append(Messages(verdicts.alerts.ids, values, rows))

    def _values(
        self,
        verdicts: Verdicts,
        partitions: Column[tuple[str, int]],
        offsets: Ints,
        now: datetime,
    ) -> Text:
        if self._settings.kafka_format != "ocsf":
            return json_messages(verdicts, partitions, offsets)
        values, sources = [], zip(partitions.rows(), offsets.tolist(), strict=True)
        for verdict, (partition, offset) in zip(verdicts, sources, strict=True):
            verdict.source = Source(*partition, offset)
            values.append(msgspec.json.encode(finding(verdict, now)))
        return Text.of(values)


def _plain_alert(entity: str, like: Alert | None = None) -> Alert:
    """An alert that any working engine can score. It has no id, address or time."""
    if like and like.kind == "flow":
        return Alert("", entity, Details("native"), "flow", bytes(len(like.content)))
    return Alert("", entity, Details("native"), "payload", b"GET /")


def _singly(read: OffsetRange) -> list[OffsetRange]:
    """The same offsets, in ranges of one record each."""
    if not len(records := Records.joined(read.runs)):
        return [read]
    edges = [read.start, *records.table[1:, OFFSET].tolist(), read.end]
    return [
        OffsetRange(start, end, [records.between(row, row + 1)])
        for row, (start, end) in enumerate(pairwise(edges))
    ]
