"""What a run of one partition's records came to: verdicts, dead letters and skips."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
from aiokafka import TopicPartition

from encoders.kernel import Ints
from service.config.kafka import ENTITY
from service.stream.messages import Messages
from service.stream.polling import OffsetRange
from service.stream.records import TIMESTAMP
from triage.verdicts import Verdicts


class VerdictRows(NamedTuple):
    """Some of the verdicts of one call to the engine, which takes many partitions at once."""

    verdicts: Verdicts | None = None
    rows: range = range(0)


@dataclass
class PartitionBatch:
    partition: TopicPartition
    start: int
    end: int
    timestamp: float | None
    """Kafka's time for the first record, which has waited longest."""
    failure: str | None = None
    """Why the records cannot be scored for now, if so. Their partition is then held."""
    scored: VerdictRows = field(default_factory=VerdictRows)
    offsets: Ints = field(default_factory=lambda: np.arange(0))
    """Of each verdict's record."""
    skipped: int = 0
    dead: list[str] = field(default_factory=list)
    """The entity of each dead letter."""
    messages: dict[str, list[Messages]] = field(default_factory=lambda: defaultdict(list))
    """What is to be written, by topic."""

    @classmethod
    def empty(cls, partition: TopicPartition, read: OffsetRange) -> "PartitionBatch":
        timestamp = read.runs[0].table.item(0, TIMESTAMP) / 1000 if read.runs else None
        return cls(partition, read.start, read.end, timestamp)

    def split(self, offset: int) -> tuple[VerdictRows, VerdictRows]:
        """The verdicts of the records below the offset, and those of the rest."""
        (verdicts, rows), cut = self.scored, self.offsets.searchsorted(offset)
        return VerdictRows(verdicts, rows[:cut]), VerdictRows(verdicts, rows[cut:])


def gathered(parts: Iterable[VerdictRows]) -> Iterator[Verdicts]:
    """The same verdicts in as few pieces as may be, and with no copy if none is left out."""
    for verdicts, own in groupby((part for part in parts if part.rows), lambda part: part.verdicts):
        assert verdicts is not None
        spans = [part.rows for part in own]
        if sum(map(len, spans)) == len(verdicts):
            yield verdicts
        else:
            yield verdicts.take(np.concatenate([np.arange(s.start, s.stop) for s in spans]))


@lru_cache(maxsize=4096)
def topic_of(template: str, entity: str) -> str:
    return template.replace(ENTITY, entity)
