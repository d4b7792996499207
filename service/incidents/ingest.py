"""Files a batch's alerts under the incidents that their verdicts name."""

from collections import defaultdict

import numpy as np
from sqlalchemy import Connection

from encoders.columns import Column, distinct_rows
from encoders.kernel import Ints
from service.config.cases import CaseSettings
from service.runtime import priority
from service.store import cases, incidents, links, occurrences, state
from service.store.links import IncidentKey
from service.store.occurrences import HOUR
from triage.cases.case import DISMISSALS, Case
from triage.cases.grouping import seconds
from triage.cases.incident import BYSTANDERS, Incident, LookBack, Occurrence
from triage.cases.links import NO_INCIDENT, NO_ROOM, LinkTable
from triage.cases.summing import spelt
from triage.cases.update import CaseUpdate, CaseUpdates, Opening
from triage.context.table import Rows

_NO_NEWS, _ONLY_SHARE = np.zeros(0, np.int64), np.zeros(1, np.int64)


class IncidentFiler:
    """Give it each case once its alerts have joined it, and `finish` when the cases are saved."""

    def __init__(
        self, connection: Connection, limits: CaseSettings, updates: CaseUpdates, now: float
    ) -> None:
        self._connection, self._now, self._occurrences = connection, now, updates.occurrences
        found = {(own.entity, own.id): own for own in incidents.load(connection, updates.openings)}
        new = {key: opening for key, opening in updates.openings.items() if key not in found}
        priority.give_way()
        self._versions = {key: incident.version for key, incident in found.items()}
        begun = self._begin(new, limits.cases_per_hour)
        self._opened_at = {key: incident.first_alert for key, incident in begun.items()}
        """The time of each new incident's first alert."""
        found |= begun
        self._places = {key: place for place, key in enumerate(found)}
        self._table = LinkTable([*found.values()], *links.columns_of(connection, [*found]))
        priority.give_way()
        self._shares = self._shares_of(updates)
        self.entering = self._table.entering(self._shares)
        """By occurrence: whether its incident had no alert of its case."""
        self.housed = self._shares["incident"] >= 0
        """By occurrence: whether it is in an incident that there was room for."""
        self.opening = self._shares["incident"] >= len(self._versions)
        """By occurrence: whether its incident is new."""

    def add(self, case: Case, update: CaseUpdate, news: Ints) -> bool:
        """`news` are places among its occurrences. Returns whether incidents hold all of them."""
        if update.outside == update.count:
            return False
        shares, is_open = self._shares[update.rows], case.status == "open"
        unhoused, leading = self._table.add(case, shares, news if is_open else _NO_NEWS)
        # There was no room for those incidents, so the case must show in the queue itself.
        case.outside += unhoused * is_open
        if leading:
            families = self._occurrences.rows["family"][update.rows]
            for place in shares["leads"].nonzero()[0].tolist():
                family = None if case.blind else self._occurrences.names[families[place]]
                self._name_after(case, shares["incident"][place], family)
        return not (unhoused or update.outside)

    def finish(self) -> tuple[list[Incident], set[str]]:
        """Returns the incidents that got alerts, and the entities whose queues have changed."""
        opened: dict[str, list[Incident]] = defaultdict(list)
        reached = self._table.reached()
        for key in self._opened_at:
            if reached[place := self._places[key]]:
                opened[key[0]].append(self._table.incidents[place])
        for entity, own in opened.items():
            self._gather(entity, own)
            priority.give_way()
        grown, changed, by_incident = [], set(), {}
        for incident, own_links, awaited in self._table.grown():
            if awaited and incident.status == "decided" and incident.outcome in DISMISSALS:
                # The engine had released the incident's hosts.
                state.announce(self._connection)
            incident.status = "open" if awaited else incident.status
            incident.last_seen = self._now
            grown.append(incident)
            by_incident[key := (incident.entity, incident.id)] = own_links
            if incident.version != self._versions.get(key):
                changed.add(incident.entity)
        priority.give_way()
        incidents.save(self._connection, grown)
        priority.give_way()
        links.save_columns(self._connection, by_incident)
        return grown, changed

    def _begin(self, new: dict[IncidentKey, Opening], per_hour: int) -> dict[IncidentKey, Incident]:
        start, begun = self._now // HOUR * HOUR, {}
        entities = {entity for entity, _ in new}
        room = {e: per_hour - incidents.opened_since(self._connection, e, start) for e in entities}
        for (entity, name), opening in sorted(new.items(), key=lambda pair: -pair[1].alert.urgency):
            room[entity] -= 1
            if room[entity] >= 0:
                alert = opening.alert.kept.alert
                details, time = alert.details, seconds(alert.time, self._now)
                parties = (details.src_ip, details.host or details.dest_ip, details.user)
                times = (self._now, self._now, time, time)
                begun[entity, name] = Incident(name, entity, opening.cause, *parties, *times)
        return begun

    def _shares_of(self, updates: CaseUpdates) -> Rows:
        rows, names = updates.occurrences.rows, updates.occurrences.names
        entities = Column.of([update.entity for update in updates.cases])
        ids = np.array([int(update.case, 16) for update in updates.cases], np.uint64)
        owners = entities.places[rows["case"]]
        firsts, groups = distinct_rows(owners, rows["incident"].view(np.int64))
        keys = zip(owners[firsts].tolist(), spelt(rows["incident"][firsts]), strict=True)
        places = [
            self._places.get((entities.values[owner], name), NO_ROOM) if name else NO_INCIDENT
            for owner, name in keys
        ]
        shares = self._table.shares(np.array(places)[groups], ids[rows["case"]])
        for name in ("count", "urgency", "first", "last"):
            shares[name] = rows[name]
        shares["signal"] = np.array([name not in BYSTANDERS for name in names])[rows["reason"]]
        return shares

    def _name_after(self, case: Case, place: int, family: str | None) -> None:
        incident = self._table.incidents[place]
        incident.rule_id, incident.title, incident.family = case.rule_id, case.rule_name, family

    def _gather(self, entity: str, opened: list[Incident]) -> None:
        """Add what shares each one's parties in the hour before it opened, closed alerts too."""
        times = [self._opened_at[entity, own.id] for own in opened]
        hours = {int(time // HOUR) - back for time in times for back in (0, 1)}
        names = {name for own in opened for name in (own.source, own.host, own.user) if name}
        earlier = LookBack(occurrences.loose(self._connection, entity, hours, names))
        found = map(earlier.gather, opened, times)
        if not (gathered := [one for some in found for one in some]):
            return
        held = cases.load(self._connection, list({one.case_id for one in gathered}))
        places = np.array([self._places[entity, str(one.incident)] for one in gathered])
        ids = np.array([int(one.case_id, 16) for one in gathered], np.uint64)
        shares = self._table.shares(places, ids)
        for row, one in enumerate(gathered):
            self._add_earlier(held[one.case_id], one, shares[row : row + 1])
        occurrences.assign(self._connection, gathered)
        cases.save(self._connection, held.values())

    def _add_earlier(self, case: Case, one: Occurrence, share: Rows) -> None:
        # Once a case has had a decision, its `outside` no longer counts alerts one by one.
        waits = case.lane in ("escalate", "review") and not case.covered
        share["count"], share["first"], share["last"] = one.count, one.first_alert, one.last_alert
        share["urgency"] = one.urgency if waits else -np.inf
        share["signal"] = one.reason not in BYSTANDERS
        if waits:
            case.outside = max(case.outside - one.count, 0)
        _, leading = self._table.add(case, share, _ONLY_SHARE if waits else _NO_NEWS)
        if leading:
            self._name_after(case, share["incident"][0], case.opinion.family)
