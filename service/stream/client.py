"""aiokafka's consumer, changed where it has no option. So pyproject.toml caps its version."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple, Protocol

from aiokafka import AIOKafkaConsumer, OffsetAndMetadata, TopicPartition
from aiokafka.consumer import fetcher

from service.stream.compression import BoundedRecords, CompressedBatch

RUN_RECORDS = 128
GATHER_MS = 40
"""A batch costs some milliseconds however few records it has, so a steady stream is gathered."""

_GATHERED_BYTES = 1 << 20
_IDLE_MS = 500


class KafkaRecord(Protocol):
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> list[tuple[str, bytes | None]]: ...


class GroupConsumer(AIOKafkaConsumer):  # type: ignore[misc]
    """The `value` of each thing that it gives is a list of consecutive `KafkaRecord`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, value_deserializer=_in_runs)

    async def commit_as_member(self, offsets: Mapping[TopicPartition, int]) -> None:
        """`commit` refuses from the moment a new topic appears, so each would cause a replay.

        The broker still checks that we are a member of the group's current generation.
        """
        spelt = {partition: OffsetAndMetadata(offset, "") for partition, offset in offsets.items()}
        await self._coordinator.commit_offsets(None, spelt)

    def gather(self, on: bool) -> None:
        """Have the brokers hold the next fetches for `GATHER_MS`, or only until a record comes."""
        self._fetcher._fetch_min_bytes = _GATHERED_BYTES if on else 1
        self._fetcher._fetch_max_wait_ms = GATHER_MS if on else _IDLE_MS


class _Run(NamedTuple):
    """aiokafka takes it for one record, and so makes one of its costly objects for all of them."""

    offset: int
    """Of the last."""
    value: list[KafkaRecord]
    timestamp: int = 0
    timestamp_type: int = 0
    headers: tuple[()] = ()
    key: None = None
    checksum: None = None


class _BatchOfRuns:
    def __init__(self, batch: Any) -> None:
        self._batch = batch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[_Run]:
        batch = self._batch
        for piece in batch.pieces() if isinstance(batch, CompressedBatch) else [batch]:
            # `islice` calls `iter` each time, and one of aiokafka's batches allows that only once.
            records = iter(iter(piece).__next__, None)
            while run := list(islice(records, RUN_RECORDS)):
                yield _Run(run[-1].offset, run)


class _RecordsInRuns:
    def __init__(self, records: BoundedRecords) -> None:
        self._records, self.has_next = records, records.has_next

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        return batch if batch.is_control_batch else _BatchOfRuns(batch)


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    """Its deserialiser tells a `GroupConsumer` from the process's other consumers."""

    _records: Any

    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        if self._value_deserializer is _in_runs:
            self._records = _RecordsInRuns(self._records)


def _in_runs(run: list[KafkaRecord]) -> list[KafkaRecord]:
    return run


fetcher.MemoryRecords, fetcher.PartitionRecords = BoundedRecords, _PartitionRecords
