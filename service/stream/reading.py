"""Kafka's records become alerts, dead letters and skips. None is left out."""

import hashlib
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import msgspec
import numpy as np
from aiokafka import TopicPartition

from alerts.alert import Alert
from alerts.entity import DEFAULT_ENTITY, check_entity
from alerts.errors import RecordError
from alerts.limits import MAX_RECORD_BYTES, TOO_LARGE
from encoders.alert_columns import AlertColumns
from encoders.columns import Column, distinct_rows
from encoders.eve.reading import ColumnReader, in_order
from encoders.kernel import Ints
from encoders.text import Text
from service.config.settings import Settings
from service.config.values import zone_named
from service.results.metrics import NO_ENTITY
from service.runtime.live import Live
from service.stream.batch import PartitionBatch, topic_of
from service.stream.compression import CutValue
from service.stream.messages import Messages
from service.stream.polling import OffsetRange
from service.stream.records import HEADERS_AT, OFFSET, VALUE_AT, Headers, KafkaRecord, Records
from triage.verdict import Source

DEAD_LETTER_BYTES = 32 << 10

_EVE_RECORD = (
    b'{"timestamp":"2026-01-02T03:04:05.678000+0000","event_type":"alert","src_ip":"192.0.2.1",'
    b'"dest_ip":"192.0.2.2","proto":"TCP","alert":{"signature_id":1},"payload":"R0VUIC8="}'
)


class RecordReader:
    def __init__(self, settings: Settings, live: Live) -> None:
        self._settings = settings
        self._live = live
        self._owner_of = lru_cache(4096)(settings.owner_of)
        self._reader = ColumnReader(
            zone_named(settings.sensor_zone), settings.kafka_entity_field, settings.passthrough
        )

    def read(
        self, fetched: Mapping[TopicPartition, OffsetRange]
    ) -> tuple[AlertColumns, Sequence[PartitionBatch]]:
        """The alerts of one batch after another. Each batch has its alerts' `offsets`."""
        batches = [PartitionBatch.empty(partition, read) for partition, read in fetched.items()]
        owners = [self._owner_of(partition.topic) for partition in fetched]
        records = Records.joined([run for read in fetched.values() for run in read.runs])
        sizes = [sum(map(len, read.runs)) for read in fetched.values()]
        places = np.repeat(np.arange(len(batches)), sizes)
        skimmed, taken = self._skim(records, Column([p.topic for p in fetched], places), owners)
        others: list[Alert] = []
        their_records: list[int] = []
        numbers = taken
        if len(taken) < len(records):
            left = np.delete(np.arange(len(records)), taken)
            each = zip(left.tolist(), places[left].tolist(), records.each(left), strict=True)
            for number, place, record in each:
                own = self._alerts(batches[place], record, owners[place])
                others += own
                their_records += [number] * len(own)
            numbers = np.sort(np.append(taken, np.array(their_records, np.int64)))
        offsets = records.table[numbers, OFFSET]
        bounds = places[numbers].searchsorted(np.arange(len(batches) + 1)).tolist()
        for batch, (start, end) in zip(batches, pairwise(bounds), strict=True):
            batch.offsets = offsets[start:end]
        if not len(taken):
            return AlertColumns.of(others), batches
        return in_order(skimmed, taken, others, their_records), batches

    def warm_up(self) -> None:
        """Compile the kernels that read EVE."""
        data, offsets = Text.of([_EVE_RECORD] * 64)
        entities: Column[str | None] = Column([DEFAULT_ENTITY], np.zeros(64, np.int64))
        ColumnReader().skim(data, offsets[:-1], offsets[1:], entities)

    def dead_letter(self, batch: PartitionBatch, record: KafkaRecord, error: str) -> None:
        topic, number = batch.partition
        entity = self._owner_of(topic) or self._registered_in(topic, record.headers)
        value = record.value
        if isinstance(value, CutValue):
            size, digest = value.size, value.sha256
        else:
            size, digest = len(value), hashlib.sha256(value).hexdigest()
        letter = {
            "error": error,
            "entity": entity,
            "source": Source(topic, number, record.offset),
            "size": size,
            "sha256": digest,
            "cut": size > DEAD_LETTER_BYTES,
            "record": b64encode(value[:DEAD_LETTER_BYTES]).decode(),
        }
        letters = topic_of(self._settings.kafka_dead_letter_topic, entity or NO_ENTITY)
        batch.messages[letters].append(Messages.one(digest.encode(), msgspec.json.encode(letter)))
        batch.dead.append(entity or NO_ENTITY)

    def _skim(
        self, records: Records, topics: Column[str], owners: list[str | None]
    ) -> tuple[AlertColumns, Ints]:
        """The alerts that kernels can read, and their records' numbers. No doubtful one is here."""
        starts, ends = records.table[:, VALUE_AT], records.table[:, HEADERS_AT]
        usable = (starts < ends) & (ends - starts <= MAX_RECORD_BYTES)
        entities = Column(owners, topics.places)
        if not all(owners) and not self._settings.kafka_entity_field:
            entities = self._registered_owners(records, topics, entities)
            usable &= entities.each(bool, np.bool_)
        numbers = np.flatnonzero(usable)
        spans = starts[numbers], ends[numbers]
        skimmed, taken = self._reader.skim(records.data, *spans, entities.take(numbers))
        taken = numbers[taken]
        if all(owners) or not self._settings.kafka_entity_field:
            return skimmed, taken
        rows = np.flatnonzero(skimmed.entity.each(self._live.entities.__contains__, np.bool_))
        return skimmed.take(rows), taken[rows]

    def _registered_owners(
        self, records: Records, topics: Column[str], owners: Column[str | None]
    ) -> Column[str | None]:
        headers = records.headers()
        firsts, places = distinct_rows(topics.places, headers.places)
        named = [
            owners.at(row) or self._registered_in(topics.at(row), headers.at(row))
            for row in firsts.tolist()
        ]
        return Column(named, places).derived(named)

    def _alerts(self, batch: PartitionBatch, record: KafkaRecord, owner: str | None) -> list[Alert]:
        alerts = []
        try:
            if type(value := record.value) is CutValue:
                raise RecordError(TOO_LARGE)
            if value and owner:
                alerts = self._reader.read(value, owner, record.timestamp / 1000)
            elif value:
                alerts = self._read_shared(batch.partition.topic, record, value)
        except RecordError as error:
            self.dead_letter(batch, record, str(error))
            return []
        batch.skipped += not alerts
        return alerts

    def _read_shared(self, topic: str, record: KafkaRecord, value: bytes) -> list[Alert]:
        in_field = self._settings.kafka_entity_field
        named = None if in_field else self._claimed(topic, record.headers)
        alerts = self._reader.read(value, named, record.timestamp / 1000)
        for alert in alerts:
            if alert.entity not in self._live.entities:
                raise RecordError(f"the entity {alert.entity} is not registered")
        return alerts

    def _claimed(self, topic: str, headers: Headers) -> str:
        header = self._settings.kafka_entity_header
        if named := self._settings.entity_in(topic):
            return named
        values = {value for name, value in headers if name == header and value}
        if len(values) != 1:
            raise RecordError(f"the record needs one value in its header {header}")
        return check_entity(values.pop().decode(errors="replace"))

    def _registered_in(self, topic: str, headers: Headers) -> str | None:
        try:
            claimed = self._claimed(topic, headers)
        except RecordError:
            return None
        return claimed if claimed in self._live.entities else None
