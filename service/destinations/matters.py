"""What a ticket is about, as it stands now: incidents, and escalated cases that are in none."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from encoders.columns import distinct_rows
from encoders.kernel import Hashes, Ints
from service.store import cases, incidents, links, occurrences
from service.store.cases import CaseHead
from service.store.tickets import SIGNAL, Ticket, TicketSubject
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

    @cached_property
    def signals(self) -> bytes:
        """A `SIGNAL` for each of an incident's cases that waits and is more than noise."""
        own = self.links.compress(self.links["signal"] & self.links["pending"])
        signals = np.empty(len(own), SIGNAL)
        signals["case"], signals["urgency"] = own["case"], own["urgency"]
        return signals.tobytes()

    def as_shown(self, ticket: Ticket) -> TicketSubject:
        """Only a ticket whose closing decides needs to know which cases it has shown."""
        shown = (self.version, self.alerts, self.signals if ticket.decides else b"")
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


class LinkedCases:
    """What is known of incidents' cases. In a flood most of them are in every ticket's incidents,
    so keep one of these for a turn."""

    def __init__(self) -> None:
        self.heads: dict[int, CaseHead] = {}
        self.hidden = np.zeros(0, np.uint64)
        """Audit draws that did not escalate."""

    def learn(self, connection: Connection, numbers: Hashes) -> None:
        new = cases.heads(connection, _ids(set(numbers.tolist()).difference(self.heads)))
        self.heads |= {int(head.id, 16): head for head in new}
        if drawn := cases.load(connection, [head.id for head in new if head.lane == "audit"]):
            hidden = [int(case.id, 16) for case in drawn.values() if _is_hidden(case)]
            self.hidden = np.append(self.hidden, np.array(hidden, np.uint64))


def of_subjects(
    connection: Connection,
    entity: str,
    subjects: Sequence[TicketSubject],
    known: LinkedCases | None = None,
) -> list[Matter]:
    incident_ids = [each.subject for each in subjects if each.is_incident]
    case_ids = [each.subject for each in subjects if not each.is_incident]
    return load(connection, entity, incident_ids, case_ids, known or LinkedCases())


def load(
    connection: Connection,
    entity: str,
    incident_ids: Sequence[str],
    case_ids: Sequence[str],
    known: LinkedCases,
) -> list[Matter]:
    """The riskiest first. Left out are audit draws that did not escalate, and what has expired."""
    held = incidents.load(connection, {(entity, name) for name in incident_ids})
    linked, sizes = links.columns_of(connection, [(entity, incident.id) for incident in held])
    numbers, places = _cases_in(linked)
    known.learn(connection, numbers)
    is_shown = ~np.isin(numbers, known.hidden).take(places)
    found = cases.load(connection, case_ids).values()
    matters = [_of_case(case) for case in found if not _is_hidden(case)]
    for incident, (start, end) in zip(held, pairwise(accumulate(sizes, initial=0)), strict=True):
        if len(own := linked[start:end].compress(is_shown[start:end])):
            matters.append(_of_incident(incident, own))
    return sorted(matters, key=lambda matter: (-matter.rank, matter.id))


def parts_of(matters: Sequence[Matter], known: LinkedCases) -> list[CasePart]:
    """One for each case of these matters, which were loaded with `known`."""
    linked = np.frombuffer(b"".join([matter.links.tobytes() for matter in matters]), LINK)
    parts = {part.head.id: part for part in _linked_parts(linked, known)}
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


def _is_hidden(case: Case) -> bool:
    return case.lane == "audit" and not case.escalated


def _ids(numbers: Iterable[int]) -> list[str]:
    return [f"{number:016x}" for number in numbers]


def _cases_in(linked: Rows) -> tuple[Hashes, Ints]:
    """Each of them once, and each link's place among them."""
    firsts, places = distinct_rows(linked["case"].view(np.int64))
    return linked["case"][firsts], places


def _linked_parts(linked: Rows, known: LinkedCases) -> list[CasePart]:
    numbers, places = _cases_in(linked)
    urgencies = np.zeros(len(numbers))
    np.maximum.at(urgencies, places, linked["urgency"].copy())
    counts = np.bincount(places, linked["count"]).astype(np.int64)
    heads = map(known.heads.__getitem__, numbers.tolist())
    parts = list(map(CasePart, heads, counts.tolist(), urgencies.tolist()))
    said = places * len(OUTCOMES) + np.where(linked["pending"], 0, linked["outcome"])
    for pair in np.flatnonzero(np.bincount(said)).tolist():
        place, code = divmod(pair, len(OUTCOMES))
        parts[place].outcomes.add(OUTCOMES[code])
    return parts


def _of_incident(incident: Incident, own: Rows) -> Matter:
    state = (incident.version, incident.status == "open", incident.outcome, incident.rank)
    about = (incident.rule_id or incident.title, incident.host)
    return Matter(incident.id, True, *state, *about, int(own["count"].sum()), own)


def _of_case(case: Case) -> Matter:
    state = (case.version, case.status == "open", case.outcome, case.rank)
    rule = case.rule_id or case.rule_name
    return Matter(case.id, False, *state, rule, None, case.count, _NO_LINKS, case)
