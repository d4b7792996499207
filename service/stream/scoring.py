"""Scores what a poll has fetched in one call to the engine, and makes the verdicts' messages."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, pairwise

import msgspec
import numpy as np
import structlog
from aiokafka import TopicPartition

from alerts.alert import Alert, Details
from alerts.entity import DEFAULT_ENTITY
from alerts.reading import Reader
from encoders.columns import Column
from service.config.settings import Settings
from service.results.summary import ScoredSummary
from service.runtime.live import Live
from service.store.errors import UnavailableError
from service.stream.batch import PartitionBatch, VerdictRows, topic_of
from service.stream.polling import OffsetRange
from service.stream.reading import RecordReader
from triage.context.findings import LocalContext
from triage.ocsf import finding
from triage.verdict import Source
from triage.verdict_lines import json_lines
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
        entity = next(iter(self._live.entities), DEFAULT_ENTITY)
        verdicts = self._score_apart([_plain_alert(entity)] * 2, TopicPartition("", 0), now)
        ScoredSummary.of(verdicts.take(np.arange(2)))

    def _alone(
        self, partition: TopicPartition, single: OffsetRange, now: datetime
    ) -> PartitionBatch:
        """Blame a record only if it fails both before and after a plain one has been scored."""
        with suppress(Exception):
            return self._all_at_once({partition: single}, now)[0]
        batch, blamed = PartitionBatch.empty(partition, single), False
        try:
            self._score_plain(partition, single, now)
            blamed = bool(single.records)
            return self._all_at_once({partition: single}, now)[0]
        except Exception as error:
            name = type(error).__name__
            if blamed and not isinstance(error, _NOT_THE_RECORDS_FAULT):
                self._reader.dead_letter(batch, single.records[0], f"internal error: {name}")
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
        batch = PartitionBatch(partition, 0, 1, None, offsets=[0] * len(alerts))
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
        batches = [batch for batch in batches if batch.offsets]
        sizes = [len(batch.offsets) for batch in batches]
        owners = np.repeat(np.arange(len(batches)), sizes)
        partitions = Column([tuple(batch.partition) for batch in batches], owners)
        offsets = list(chain.from_iterable(batch.offsets for batch in batches))
        ids, bounds = verdicts.alerts.ids.data.tobytes(), verdicts.alerts.ids.offsets.tolist()
        keys = [ids[start:end] for start, end in pairwise(bounds)]
        values = self._values(verdicts, partitions, offsets, now)
        messages = list(zip(keys, values, strict=True))
        first = 0
        for batch, size in zip(batches, sizes, strict=True):
            batch.scored = VerdictRows(verdicts, range(first, first + size))
            first += size
        entities, template = verdicts.alerts.entity, self._settings.kafka_verdict_topic
        topics = [topic_of(template, entity) for entity in entities.values]
        changes = np.flatnonzero(np.diff(owners) | np.diff(entities.places)) + 1
        for start, end in pairwise([0, *changes.tolist(), len(messages)]):
            topic = topics[entities.places.item(start)]
            batches[owners.item(start)].messages[topic] += messages[start:end]

    def _values(
        self,
        verdicts: Verdicts,
        partitions: Column[tuple[str, int]],
        offsets: list[int],
        now: datetime,
    ) -> list[bytes]:
        if self._settings.kafka_format != "ocsf":
            lines = json_lines(verdicts, partitions, np.array(offsets, np.int64))
            # JSON holds no raw line break.
            return lines.data.tobytes().split(b"\n")[:-1]
        values = []
        for verdict, partition, offset in zip(verdicts, partitions.rows(), offsets, strict=True):
            verdict.source = Source(*partition, offset)
            values.append(msgspec.json.encode(finding(verdict, now)))
        return values


def _plain_alert(entity: str, like: Alert | None = None) -> Alert:
    """An alert that any working engine can score. It has no id, address or time."""
    if like and like.kind == "flow":
        return Alert("", entity, Details("native"), "flow", bytes(len(like.content)))
    return Alert("", entity, Details("native"), "payload", b"GET /")


def _singly(read: OffsetRange) -> list[OffsetRange]:
    """The same offsets, in ranges of one record each."""
    edges = [read.start, *(record.offset for record in read.records[1:]), read.end]
    return [
        OffsetRange(start, end, read.records[at : at + 1], read.values[at : at + 1])
        for at, (start, end) in enumerate(pairwise(edges))
    ]
