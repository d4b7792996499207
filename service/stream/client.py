"""aiokafka's consumer, changed where it has no option. So pyproject.toml caps its version."""

import time
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from aiokafka import AIOKafkaConsumer, OffsetAndMetadata, TopicPartition, conn
from aiokafka.consumer import fetcher
from aiokafka.consumer.fetcher import Fetcher, FetchResult, PartitionRecords
from aiokafka.record.memory_records import MemoryRecords

from service.stream.fetches import FetchedRuns
from service.stream.prefetch import withheld

_GATHER_MS, _GATHER_FEW_MS, _IDLE_MS = 40, 70, 500
"""A batch costs some milliseconds however few records it has, so a steady stream is gathered: for
as long as leaves time to write each verdict within 100 ms."""
_FEW_RECORDS = 64
_GATHERED_BYTES = 1 << 20
_IN_RUNS = object()
"""In place of a deserialiser, it tells a `GroupConsumer` from the process's other consumers."""


class GroupConsumer(AIOKafkaConsumer):  # type: ignore[misc]
    """Where it would give a record, it gives a run of them: `Records`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, value_deserializer=_IN_RUNS)
        self.unasked_at: dict[TopicPartition, float] = {}
        """When each partition was last left out of the fetches, and so could not be heard of."""

    async def start(self) -> None:
        await super().start()
        self._fetcher._get_actions_per_node = self._plan_fetches

    @property
    def waiting_bytes(self) -> int:
        """Fetched, and not yet taken."""
        fetched = (each for each in self._fetcher._records.values() if type(each) is FetchResult)
        return sum(each._partition_records.size for each in fetched if each.has_more())

    async def commit_as_member(self, offsets: Mapping[TopicPartition, int]) -> None:
        """`commit` refuses from the moment a new topic appears, so each would cause a replay.

        The broker still checks that we are a member of the group's current generation.
        """
        spelt = {partition: OffsetAndMetadata(offset, "") for partition, offset in offsets.items()}
        await self._coordinator.commit_offsets(None, spelt)

    def gather(self, records: int) -> None:
        """Have the brokers hold the next fetches, by how many records the last poll had.

        After none, they answer as soon as one comes: a lone alert waits for no others.
        """
        gathering = _GATHER_FEW_MS if records < _FEW_RECORDS else _GATHER_MS
        self._fetcher._fetch_min_bytes = _GATHERED_BYTES if records else 1
        self._fetcher._fetch_max_wait_ms = gathering if records else _IDLE_MS

    def _plan_fetches(self, assignment: Any) -> Any:
        waiting, state_of = self._fetcher._records, assignment.state_value
        lags = {p: _lag(state_of(p)) for p in assignment.tps if p not in waiting}
        left_out = withheld(lags, self.waiting_bytes)
        self.unasked_at |= dict.fromkeys([*waiting, *left_out], time.time())
        rest = SimpleNamespace(tps=assignment.tps - left_out, state_value=state_of)
        return Fetcher._get_actions_per_node(self._fetcher, rest)


def _lag(state: Any) -> int:
    """0 until a fetch has told of the partition's end."""
    return int(state.lso - state.position) if state.lso and state.has_valid_position else 0


class _Fetched:
    """aiokafka's `MemoryRecords` keeps its bytes to itself."""

    def __init__(self, data: bytes) -> None:
        self.data, self.batches = data, MemoryRecords(data)
        self.has_next, self.size_in_bytes = self.batches.has_next, self.batches.size_in_bytes


def _records_of(
    partition: TopicPartition, fetched: _Fetched, aborted: Any, offset: int, *options: Any
) -> Any:
    if _IN_RUNS in options:
        return FetchedRuns(fetched.data, aborted or (), offset)
    return PartitionRecords(partition, fetched.batches, aborted, offset, *options)


fetcher.MemoryRecords, fetcher.PartitionRecords = _Fetched, _records_of
# With its 64 KiB, a socket is paused and resumed many times within each fetch.
conn.READER_LIMIT = 8 << 20
