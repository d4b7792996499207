"""What a ticket is about, as it stands now: incidents, and escalated cases that are in none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from service.store import cases, incidents, links, occurrences
from service.store.cases import CaseHead
from service.store.tickets import Ticket, TicketSubject
from triage.cases.case import OTHERS, Case, Outcome
from triage.cases.incident import Incident
from triage.cases.links import LINK, OUTCOMES
from triage.context.table import Rows

_ADDRESSED = 20
"""Of incidents: the riskiest, whose timelines are read for their addresses."""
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
    case: Case | None = None
    """Unless it is an incident."""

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

    head: CaseHead
    alerts: int = 0
    risk: float = 0.0
    outcomes: set[Outcome | None] = field(default_factory=set)
    """None for alerts that wait for a decision."""


class ListedCase(NamedTuple):
    """A part that a notice spells out."""

    part: CasePart
    case: Case
    sources: Counter[str]
    destinations: Counter[str]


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
    drawn = [head.id for head in cases.heads(connection, _cases_in(linked), only_draws=True)]
    found = cases.load(connection, [*{*case_ids, *drawn}])
    hidden = {case.id for case in found.values() if case.lane == "audit" and not case.escalated}
    is_shown = ~np.isin(linked["case"], np.array([int(name, 16) for name in hidden], np.uint64))
    matters = [_of_case(found[name]) for name in case_ids if name in found and name not in hidden]
    for incident, (start, end) in zip(held, pairwise(accumulate(sizes, initial=0)), strict=True):
        if len(own := linked[start:end].compress(is_shown[start:end])):
            matters.append(_of_incident(incident, own))
    return sorted(matters, key=lambda matter: (-matter.rank, matter.id))


def parts_of(connection: Connection, matters: Sequence[Matter]) -> list[CasePart]:
    """One for each case of these matters."""
    linked = np.frombuffer(b"".join([matter.links.tobytes() for matter in matters]), LINK)
    parts = {head.id: CasePart(head) for head in cases.heads(connection, _cases_in(linked))}
    _add_links(parts, linked)
    for case in filter(None, (matter.case for matter in matters)):
        part = parts.setdefault(case.id, CasePart(CaseHead.of(case)))
        part.alerts += case.count
        part.risk = max(part.risk, case.opinion.risk or 0.0)
        part.outcomes.add(None if case.status == "open" else case.outcome)
    return list(parts.values())


def spelt_out(
    connection: Connection, entity: str, matters: Sequence[Matter], parts: Sequence[CasePart]
) -> list[ListedCase]:
    """These few parts of the matters, each with its case and the addresses of its alerts."""
    held = cases.load(connection, [part.head.id for part in parts])
    listed = {p.head.id: ListedCase(p, held[p.head.id], Counter(), Counter()) for p in parts}
    riskiest = [matter.id for matter in matters if matter.is_incident][:_ADDRESSED]
    for case_id, source, target, count in occurrences.addresses(connection, entity, riskiest, held):
        listed[case_id].sources[source] += count
        listed[case_id].destinations[target] += count
    for matter in matters:
        if matter.case and (own := listed.get(matter.id)):
            own.sources.update(matter.case.sources)
            own.destinations.update(matter.case.destinations or matter.case.hosts)
    for own in listed.values():
        for name in ("", OTHERS):
            del own.sources[name], own.destinations[name]
    return list(listed.values())


def _ids(numbers: Rows) -> list[str]:
    return [f"{number:016x}" for number in numbers.tolist()]


def _cases_in(linked: Rows) -> list[str]:
    return _ids(np.unique(linked["case"]))


def _add_links(parts: Mapping[str, CasePart], linked: Rows) -> None:
    numbers, places = np.unique(linked["case"], return_inverse=True)
    own, urgencies = [parts[case_id] for case_id in _ids(numbers)], np.zeros(len(numbers))
    np.maximum.at(urgencies, places, linked["urgency"])
    counts = np.bincount(places, linked["count"]).astype(np.int64)
    for part, count, urgency in zip(own, counts.tolist(), urgencies.tolist(), strict=True):
        part.alerts, part.risk = count, urgency
    said = places * len(OUTCOMES) + np.where(linked["pending"], 0, linked["outcome"])
    for pair in np.unique(said).tolist():
        place, code = divmod(pair, len(OUTCOMES))
        own[place].outcomes.add(OUTCOMES[code])


def _of_incident(incident: Incident, own: Rows) -> Matter:
    state = (incident.version, incident.status == "open", incident.outcome, incident.rank)
    about = (incident.rule_id or incident.title, incident.host)
    return Matter(incident.id, True, *state, *about, int(own["count"].sum()), own)


def _of_case(case: Case) -> Matter:
    state = (case.version, case.status == "open", case.outcome, case.rank)
    rule = case.rule_id or case.rule_name
    return Matter(case.id, False, *state, rule, None, case.count, _NO_LINKS, case)
