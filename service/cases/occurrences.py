"""Files a batch's alerts by case, hour and parties, as far as there is room."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from service.incidents.ingest import IncidentFiler
from service.store import occurrences
from service.store.occurrences import HOUR, key_of
from triage.cases import tags
from triage.cases.case import MOST_ADDRESSES
from triage.cases.sampling import NOT_KEPT
from triage.cases.summing import spelt
from triage.cases.update import Candidate, CaseUpdate, Occurrences, pack

MOST_PER_HOUR = 5_000
"""Of one entity. One case may have `MOST_ADDRESSES` of them, and always `ALWAYS_KEPT`."""
ALWAYS_KEPT = 20


class Filed(NamedTuple):
    update: CaseUpdate
    count_before: int
    worse: bool
    """The update's most urgent alert has become an example."""


class _Repeats(NamedTuple):
    """An occurrence that has kept an alert."""

    hour: int
    parties: list[str | None]
    incident: str | None
    first_of_link: bool
    alerts: int
    first: float
    last: float
    worst: Candidate


class OccurrenceFiler:
    def __init__(
        self, connection: Connection, batch: Occurrences, incidents: IncidentFiler, now: float
    ) -> None:
        self._connection, self._batch, self._now = connection, batch, now
        self._first_of_link = incidents.entering & incidents.housed
        """The limits by the hour always leave room for a case's first in an incident."""
        kept = batch.rows["worst"] != NOT_KEPT
        self._wanted = batch.rows["roomy"] | (kept & incidents.opening)
        self._of_entity: dict[tuple[str, int], int] = {}
        """How many are stored, by entity and hour."""

    def add(self, filed: Sequence[Filed]) -> None:
        kept = [
            (update, before, key_of(update.case, own.hour, *own.parties, own.incident), own)
            for (update, before, _), own in self._chosen(filed)
        ]
        stored = occurrences.existing(self._connection, [key for _, old, key, _ in kept if old])
        new, grown, worse = [], [], []
        for update, before, key, own in kept:
            if held := stored.get((key, update.case)):
                grown.append((held[0], own.alerts, own.first, own.last))
                if own.worst.urgency > held[1]:
                    worse.append((held[0], before + own.worst.number, own.worst))
            else:
                new.append((update, before, key, own))
        self._add_new(new)
        occurrences.grow(self._connection, grown)
        occurrences.replace_alerts(self._connection, worse)

    def _chosen(self, filed: Sequence[Filed]) -> Iterator[tuple[Filed, _Repeats]]:
        owners: list[Filed] = []
        found: list[int] = []
        for one in filed:
            start, wanted = one.update.rows.start, self._wanted[one.update.rows]
            wanted[one.update.worst.occurrence] |= one.worse
            found += [start + place for place in wanted.nonzero()[0].tolist()]
            owners += [one] * (len(found) - len(owners))
        places = np.array(found, np.int64)
        rows = self._batch.rows.take(places)
        every = map(
            _Repeats,
            (rows["first"] // HOUR).astype(np.int64).tolist(),
            self._batch.parties[places].tolist(),
            spelt(rows["incident"]),
            self._first_of_link[places].tolist(),
            *(rows[name].tolist() for name in ("count", "first", "last")),
            map(self._batch.candidates.__getitem__, rows["worst"].tolist()),
        )
        return zip(owners, every, strict=True)

    def _add_new(self, new: Sequence[tuple[CaseUpdate, int, int, _Repeats]]) -> None:
        old = {update.case for update, before, *_ in new if before}
        of_case = self._counts(old, {own.hour for *_, own in new})
        added: list[tuple[Any, ...]] = []
        linked = set()
        for update, before, key, own in new:
            link = (update.case, own.incident)
            if self._take(of_case, update, own.hour) or (own.first_of_link and link not in linked):
                linked.add(link)
                where = (update.entity, update.case, key, own.hour, *own.parties, own.incident)
                worst, when = own.worst, (own.first, own.last, self._now)
                urgent = (before + worst.number, worst.urgency, worst.reason)
                found_by = tags.of_parties(*own.parties)
                added.append(
                    (*where, False, *when, own.alerts, *urgent, found_by, pack(worst.kept))
                )
        occurrences.add(self._connection, added)

    def _counts(self, ids: Collection[str], hours: Collection[int]) -> dict[tuple[str, int], int]:
        return occurrences.by_case_and_hour(self._connection, ids, hours) if ids else {}

    def _take(self, of_case: dict[tuple[str, int], int], update: CaseUpdate, hour: int) -> bool:
        """Whether there is room for one more. An entity's are counted only once a case has many."""
        taken, key = of_case.get((update.case, hour), 0), (update.entity, hour)
        if taken >= ALWAYS_KEPT:
            if key not in self._of_entity:
                self._of_entity[key] = occurrences.in_hour(self._connection, *key)
            if taken >= MOST_ADDRESSES or self._of_entity[key] >= MOST_PER_HOUR:
                return False
        if key in self._of_entity:
            self._of_entity[key] += 1
        of_case[update.case, hour] = taken + 1
        return True
