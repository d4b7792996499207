"""What a ticket is about, as it stands now: incidents, and escalated cases that are in none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np
from sqlalchemy import Connection

from service.store import cases, incidents, links, occurrences
from service.store.tickets import Ticket, TicketSubject
from triage.cases.case import OTHERS, Case, Outcome
from triage.cases.incident import Incident
from triage.cases.links import LINK, OUTCOMES
from triage.context.table import Rows

_ADDRESSED = 20
"""Of incidents: the riskiest, whose timelines are read for their addresses."""
_TIMELINE = 200
_NO_LINKS = np.zeros(0, LINK)


@dataclass(frozen=True)
class Matter:
    id: str
    is_incident: bool
    version: int
    open: bool
    outcome: Outcome | None
    rank: float
    rule: str | None
    target: str | None
    alerts: int
    links: Rows
    """An incident's, by column: a digest of a flood can have hundreds of thousands."""
    cases: Mapping[str, Case]
    """Its own, among those of the matters that were loaded with it."""

    @property
    def signalling(self) -> Rows:
        """The links of an incident's cases that wait and are more than noise."""
        return self.links.compress(self.links["signal"] & self.links["pending"])

    @property
    def signals(self) -> dict[str, float]:
        """The same cases, each with its highest urgency."""
        own = self.signalling
        return dict(zip(_ids(own["case"]), own["urgency"].tolist(), strict=True))

    def as_shown(self, ticket: Ticket) -> TicketSubject:
        """Only a ticket whose closing decides needs to know which cases it has shown."""
        shown = (self.version, self.alerts, self.signals if ticket.decides else {})
        return TicketSubject(ticket.id, self.id, self.is_incident, *shown)


@dataclass
class CasePart:
    """Those alerts of a case that belong to a ticket's matters."""

    case: Case
    alerts: int = 0
    risk: float | None = None
    outcomes: set[Outcome | None] = field(default_factory=set)
    """None for alerts that wait for a decision."""
    sources: Counter[str] = field(default_factory=Counter)
    destinations: Counter[str] = field(default_factory=Counter)


def of_subjects(
    connection: Connection, entity: str, subjects: Sequence[TicketSubject]
) -> list[Matter]:
    incident_ids = [each.subject for each in subjects if each.is_incident]
    case_ids = [each.subject for each in subjects if not each.is_incident]
    return load(connection, entity, incident_ids, case_ids)


def load(
    connection: Connection, entity: str, incident_ids: Sequence[str], case_ids: Sequence[str]
) -> list[Matter]:
    """The riskiest first. Left out are audit draws that did not escalate, and what has expired."""
    held = incidents.load(connection, {(entity, name) for name in incident_ids})
    linked, sizes = links.columns_of(connection, [(entity, incident.id) for incident in held])
    numbers, places = np.unique(linked["case"], return_inverse=True)
    found = cases.load(connection, [*{*case_ids, *(ids := _ids(numbers))}])
    shown = {case.id: case for case in found.values() if case.lane != "audit" or case.escalated}
    is_shown = np.array([case_id in shown for case_id in ids], np.bool_)[places]
    matters = [_of_case(shown[case_id]) for case_id in case_ids if case_id in shown]
    for incident, (start, end) in zip(held, pairwise(accumulate(sizes, initial=0)), strict=True):
        if len(own := linked[start:end].compress(is_shown[start:end])):
            matters.append(_of_incident(incident, own, shown))
    return sorted(matters, key=lambda matter: (-matter.rank, matter.id))


def rules_of(matters: Sequence[Matter]) -> set[str | None]:
    return {case.rule_id or case.rule_name for case in _cases_of(matters).values()}


def parts_of(connection: Connection, entity: str, matters: Sequence[Matter]) -> list[CasePart]:
    """One for each case of these matters, which were loaded together."""
    parts = {case_id: CasePart(case) for case_id, case in _cases_of(matters).items()}
    _add_links(parts, _links_of(matters))
    for matter in [matter for matter in matters if matter.is_incident][:_ADDRESSED]:
        for line in occurrences.of_incident(connection, entity, matter.id, _TIMELINE)[0]:
            if part := parts.get(line.case_id):
                if line.source:
                    part.sources[line.source] += line.count
                if target := line.destination or line.host:
                    part.destinations[target] += line.count
    for matter in matters:
        if not matter.is_incident:
            _add_whole(parts[matter.id])
    return list(parts.values())


def _ids(numbers: Rows) -> list[str]:
    return [f"{number:016x}" for number in numbers.tolist()]


def _links_of(matters: Sequence[Matter]) -> Rows:
    return np.frombuffer(b"".join([matter.links.tobytes() for matter in matters]), LINK)


def _cases_of(matters: Sequence[Matter]) -> dict[str, Case]:
    found = {matter.id: matter.cases[matter.id] for matter in matters if not matter.is_incident}
    if shared := next((matter.cases for matter in matters if matter.is_incident), None):
        found |= {name: shared[name] for name in _ids(np.unique(_links_of(matters)["case"]))}
    return found


def _add_links(parts: Mapping[str, CasePart], linked: Rows) -> None:
    numbers, places = np.unique(linked["case"], return_inverse=True)
    own, urgencies = [parts[case_id] for case_id in _ids(numbers)], np.zeros(len(numbers))
    np.maximum.at(urgencies, places, linked["urgency"])
    counts = np.bincount(places, linked["count"]).astype(np.int64)
    for part, count, urgency in zip(own, counts.tolist(), urgencies.tolist(), strict=True):
        part.alerts, part.risk = count, None if part.case.opinion.risk is None else urgency
    said = places * len(OUTCOMES) + np.where(linked["pending"], 0, linked["outcome"])
    for pair in np.unique(said).tolist():
        place, code = divmod(pair, len(OUTCOMES))
        own[place].outcomes.add(OUTCOMES[code])


def _add_whole(part: CasePart) -> None:
    case = part.case
    part.alerts += case.count
    part.risk = max((r for r in (part.risk, case.opinion.risk) if r is not None), default=None)
    part.outcomes.add(None if case.status == "open" else case.outcome)
    part.sources.update(case.sources)
    part.destinations.update(case.destinations or case.hosts)
    del part.sources[OTHERS], part.destinations[OTHERS]


def _of_incident(incident: Incident, own: Rows, shown: Mapping[str, Case]) -> Matter:
    state = (incident.version, incident.status == "open", incident.outcome, incident.rank)
    about = (incident.rule_id or incident.title, incident.host)
    return Matter(incident.id, True, *state, *about, int(own["count"].sum()), own, shown)


def _of_case(case: Case) -> Matter:
    state = (case.version, case.status == "open", case.outcome, case.rank)
    rule = case.rule_id or case.rule_name
    return Matter(case.id, False, *state, rule, None, case.count, _NO_LINKS, {case.id: case})
