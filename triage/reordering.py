"""Scoring a file of many entities one entity after another, and giving its verdicts in order.

An entity's tables are megabytes, which must come from memory for each batch that holds it. So where
entities take turns, many batches are gathered and sorted. Context is each entity's own, so no
verdict changes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from encoders.alert_columns import AlertColumns
from encoders.columns import stacked_distinct
from encoders.kernel import Ints
from triage.verdicts import Verdicts

_ALERTS_PER_ENTITY = 512
_MOST_ALERTS = 1 << 17
_MOST_BYTES = 64 << 20
_BATCH = 8192


def scored_by_entity(
    batches: Iterable[AlertColumns], score: Callable[[AlertColumns], Verdicts]
) -> Iterator[Verdicts]:
    """It waits for later batches, so it is not for a pipe."""
    for gathered in _gathered(batches):
        if len(gathered) == 1:
            yield score(gathered[0])
            continue
        owners = stacked_distinct([batch.entity for batch in gathered]).places
        runs = np.array_split(np.argsort(owners, kind="stable"), -(-len(owners) // _BATCH))
        scored = ((score(_taken(gathered, rows)), rows) for rows in map(np.sort, runs))
        yield from Verdicts.merged(gathered, scored)
        gathered.clear()


def _taken(batches: Sequence[AlertColumns], rows: Ints) -> AlertColumns:
    """Some rows, in rising order, of the batches as one. To join them would double the memory."""
    starts = np.cumsum([0, *map(len, batches[:-1])])
    each = zip(batches, starts, np.split(rows, rows.searchsorted(starts[1:])), strict=True)
    return AlertColumns.joined([batch.take(own - start) for batch, start, own in each if len(own)])


def _gathered(batches: Iterable[AlertColumns]) -> Iterator[list[AlertColumns]]:
    gathered, alerts, size, wanted = [], 0, 0, 0
    for batch in filter(None, batches):
        gathered.append(batch)
        alerts, size = alerts + len(batch), size + len(batch.content.data)
        wanted = max(wanted, _ALERTS_PER_ENTITY * (len(batch.entity.values) - 1))
        if alerts >= min(wanted, _MOST_ALERTS) or size >= _MOST_BYTES:
            yield gathered
            gathered, alerts, size, wanted = [], 0, 0, 0
    if gathered:
        yield gathered
