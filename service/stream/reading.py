"""Kafka's records become alerts, dead letters and skips. None is left out."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise

import msgspec
import numpy as np
from aiokafka import TopicPartition

from alerts.alert import Alert
from alerts.entity import DEFAULT_ENTITY, check_entity
from alerts.errors import RecordError
from alerts.limits import MAX_RECORD_BYTES, TOO_LARGE
from encoders.alert_columns import AlertColumns
from encoders.columns import Column
from encoders.eve.reading import ColumnReader, in_order
from encoders.kernel import Ints
from encoders.text import Text
from service.config.settings import Settings
from service.config.values import zone_named
from service.results.metrics import NO_ENTITY
from service.runtime.live import Live
from service.stream.batch import PartitionBatch, topic_of
from service.stream.client import KafkaRecord
from service.stream.compression import CutValue
from service.stream.polling import OffsetRange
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
        self._reader = ColumnReader(
            zone_named(settings.sensor_zone), settings.kafka_entity_field, settings.passthrough
        )

    def read(
        self, fetched: Mapping[TopicPartition, OffsetRange]
    ) -> tuple[AlertColumns, Sequence[PartitionBatch]]:
        """The alerts of one batch after another. Each batch has its alerts' `offsets`."""
        batches = [PartitionBatch.empty(partition, read) for partition, read in fetched.items()]
        owners = [self._settings.owner_of(partition.topic) for partition in fetched]
        records = list(chain.from_iterable(read.records for read in fetched.values()))
        sizes = [len(read.records) for read in fetched.values()]
        places = np.repeat(np.arange(len(batches)), sizes)
        skimmed, taken = self._skim(fetched, owners, places)
        others: list[Alert] = []
        their_records: list[int] = []
        left = np.delete(np.arange(len(records)), taken)
        for number, place in zip(left.tolist(), places[left].tolist(), strict=True):
            own = self._alerts(batches[place], records[number], owners[place])
            others += own
            their_records += [number] * len(own)
        numbers = np.sort(np.append(taken, np.array(their_records, np.int64)))
        offsets = [records[number].offset for number in numbers.tolist()]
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
        entity = self._settings.owner_of(topic) or self._registered_in_header(topic, record)
        value = record.value or b""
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
        batch.messages[letters].append((digest.encode(), msgspec.json.encode(letter)))
        batch.dead.append(entity or NO_ENTITY)

    def _skim(
        self, fetched: Mapping[TopicPartition, OffsetRange], owners: list[str | None], places: Ints
    ) -> tuple[AlertColumns, Ints]:
        """The alerts that kernels can read, and their records' numbers. No doubtful one is here."""
        values = list(chain.from_iterable(read.values for read in fetched.values()))
        data, offsets = Text.of(values)
        usable = np.diff(offsets) <= MAX_RECORD_BYTES
        if CutValue in set(map(type, values)):
            usable &= [type(value) is not CutValue for value in values]
        entities = Column(owners, places)
        if not all(owners) and not self._settings.kafka_entity_field:
            entities = Column.of(list(self._registered_owners(fetched, owners)))
            usable &= entities.each(bool, np.bool_)
        numbers = np.flatnonzero(usable)
        starts, ends = offsets[numbers], offsets[numbers + 1]
        skimmed, taken = self._reader.skim(data, starts, ends, entities.take(numbers))
        taken = numbers[taken]
        if all(owners) or not self._settings.kafka_entity_field:
            return skimmed, taken
        rows = np.flatnonzero(skimmed.entity.each(self._live.entities.__contains__, np.bool_))
        return skimmed.take(rows), taken[rows]

    def _registered_owners(
        self, fetched: Mapping[TopicPartition, OffsetRange], owners: list[str | None]
    ) -> Iterator[str | None]:
        for (partition, read), owner in zip(fetched.items(), owners, strict=True):
            for record in read.records:
                yield owner or self._registered_in_header(partition.topic, record)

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
        named = None if self._settings.kafka_entity_field else self._claimed(topic, record)
        alerts = self._reader.read(value, named, record.timestamp / 1000)
        for alert in alerts:
            if alert.entity not in self._live.entities:
                raise RecordError(f"the entity {alert.entity} is not registered")
        return alerts

    def _claimed(self, topic: str, record: KafkaRecord) -> str:
        header = self._settings.kafka_entity_header
        if named := self._settings.entity_in(topic):
            return named
        values = {value for name, value in record.headers if name == header and value}
        if len(values) != 1:
            raise RecordError(f"the record needs one value in its header {header}")
        return check_entity(values.pop().decode(errors="replace"))

    def _registered_in_header(self, topic: str, record: KafkaRecord) -> str | None:
        try:
            claimed = self._claimed(topic, record)
        except RecordError:
            return None
        return claimed if claimed in self._live.entities else None
