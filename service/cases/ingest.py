"""Files scored alerts under their cases and incidents, within the limits on both."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import Connection

from service.cases import admission
from service.cases.occurrences import Filed, OccurrenceFiler
from service.config.cases import CaseSettings
from service.incidents.ingest import IncidentFiler
from service.runtime import priority
from service.store import bulk, case_statistics, cases, outbox, queue_changes
from service.store.case_statistics import CaseCounts
from triage.cases import tags
from triage.cases.batch import CaseBatch
from triage.cases.case import Case
from triage.cases.grouping import begin, join
from triage.cases.summing import updates_of
from triage.cases.update import CaseUpdate, CaseUpdates

_CASES_AT_ONCE = 128
"""Enough to make statements few. More would leave the cache: a case lists many addresses."""


def file(
    connection: Connection,
    limits: CaseSettings,
    batch: CaseBatch,
    entities: Collection[str],
    now: datetime,
) -> None:
    """The alerts of any other entities are left out."""
    cases.hold(connection, entities)
    for updates in updates_of(batch, entities, now.timestamp()):
        priority.give_way()
        _file(connection, limits, updates, now)


def _file(
    connection: Connection, limits: CaseSettings, updates: CaseUpdates, now: datetime
) -> None:
    moment = now.timestamp()
    counts = {update.entity: CaseCounts() for update in updates.cases}
    for entity, time in updates.oldest.items():
        counts[entity].lag = max(0.0, moment - time)
    filer, new = _CaseFiler(connection, limits, updates, moment), []
    for part in bulk.in_parts(updates.cases, _CASES_AT_ONCE):
        found = cases.load(connection, [update.case for update in part])
        new += [update for update in part if update.case not in found]
        filer.add((found[update.case], update) for update in part if update.case in found)
    if new:
        admitted = admission.admit(connection, new, limits.cases_per_hour, counts, now)
        for part in bulk.in_parts(admitted, _CASES_AT_ONCE):
            filer.add((begin(update, moment), update) for update in part)
    case_statistics.add(connection, counts, now)
    filer.finish(now)


class _CaseFiler:
    def __init__(
        self, connection: Connection, limits: CaseSettings, updates: CaseUpdates, now: float
    ) -> None:
        self._connection, self._occurrences, self._now = connection, updates.occurrences, now
        self._incidents = incidents = IncidentFiler(connection, limits, updates, now)
        self._timelines = OccurrenceFiler(connection, updates.occurrences, incidents, now)
        self._escalated: dict[str, set[str]] = defaultdict(set)
        """By entity, the open escalated cases that got alerts outside any incident."""
        self._changed: set[str] = set()

    def add(self, pairs: Iterable[tuple[Case, CaseUpdate]]) -> None:
        grown, examples, new_tags, filed = [], [], {}, []
        for case, update in pairs:
            priority.give_way()
            count, version = case.count, case.version
            joined = join(case, update, self._occurrences, self._incidents.entering, self._now)
            if case.count == count:
                continue
            in_incidents = self._incidents.add(case, update, joined.news)
            grown.append(case)
            worse = any(
                case.examples[slot].urgency >= update.worst.urgency for slot in joined.examples
            )
            filed.append(Filed(update, count, worse))
            examples += [(case.id, slot, alert) for slot, alert in joined.examples.items()]
            new_tags[case.id] = tags.lines(joined.tags)
            if case.version != version:
                self._changed.add(case.entity)
            if not in_incidents and case.escalated and case.status == "open":
                self._escalated[case.entity].add(case.id)
        cases.save(self._connection, grown, new_tags)
        priority.give_way()
        cases.save_examples(self._connection, examples)
        priority.give_way()
        self._timelines.add(filed)

    def finish(self, now: datetime) -> None:
        priority.give_way()
        grown, changed = self._incidents.finish()
        queue_changes.count(self._connection, self._changed | changed, by_people=False)
        still_open = defaultdict(set)
        for incident in grown:
            if incident.status == "open":
                still_open[incident.entity].add(incident.id)
        outbox.add(self._connection, "incident", still_open, now)
        outbox.add(self._connection, "case", self._escalated, now)
