"""Which new cases there is room for this hour. A flood uses up only its own room."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import Connection

from service.store import case_statistics, cases
from service.store.case_statistics import CaseCounts
from service.store.coverage import HOUR
from triage.cases.case import Lane
from triage.cases.update import CaseUpdate

_FAIR_SHARE = 10
"""Past the hour's limit, a rule and a source may each still have begun this many cases."""


def admit(
    connection: Connection,
    new: Sequence[CaseUpdate],
    per_hour: int,
    counts: Mapping[str, CaseCounts],
    now: datetime,
) -> list[CaseUpdate]:
    """Adds what it admits, and the alerts that it does not, to each entity's `counts`."""
    begun = case_statistics.begun_this_hour(connection, counts, now)
    shares = None
    if len(new) + max(begun.values(), default=0) > per_hour:
        # Audit draws keep their order, or those that get in would no longer be a fair sample.
        new = sorted(new, key=lambda own: 0 if own.lane == "audit" else -own.worst.urgency)
        shares = _Shares(connection, min(per_hour, _FAIR_SHARE), now)
    admitted = []
    for update in new:
        own = counts[update.entity].counts
        taken = begun[update.entity, update.lane] + own[update.lane]
        if taken < per_hour or (shares and taken < 2 * per_hour and shares.has_room(update)):
            own[update.lane] += 1
            admitted.append(update)
            if shares:
                shares.add(update)
        else:
            own["overflow"] += update.count
    return admitted


class _Shares:
    """This hour's new cases by rule and by source, with those that look like attacks apart."""

    def __init__(self, connection: Connection, share: int, now: datetime) -> None:
        self._connection, self._share = connection, share
        self._hour = now.timestamp() // HOUR * HOUR
        self._begun: dict[str, Counter[object]] = {}

    def has_room(self, update: CaseUpdate) -> bool:
        begun = self._of(update.entity)
        return update.lane != "audit" and all(begun[key] < self._share for key in _of(update))

    def add(self, update: CaseUpdate) -> None:
        self._of(update.entity).update(_of(update))

    def _of(self, entity: str) -> Counter[object]:
        if entity not in self._begun:
            rows = cases.begun_since(self._connection, entity, self._hour)
            self._begun[entity] = Counter(key for row in rows for key in _keys(*row))
        return self._begun[entity]


def _of(update: CaseUpdate) -> list[object]:
    details = update.worst.kept.alert.details
    return _keys(update.lane, update.suspicious, details.rule_id, details.src_ip)


def _keys(lane: Lane, suspicious: bool, rule_id: str | None, source: str | None) -> list[object]:
    return [(lane, suspicious, "rule", rule_id), (lane, suspicious, "source", source)]
