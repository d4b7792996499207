"""Finds incidents, and shows one with its timeline and the examples that a decision would label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from alerts.alert import Severity
from service.cases.team import MOST_COMMENTS
from service.cases.views import ExampleView, alert_view, moment, preview
from service.runtime.context import Context
from service.store import cases, comments, decisions, incidents, links, occurrences
from service.store.comments import Comment
from service.store.decisions import Decision
from service.store.incidents import IncidentOrder, IncidentSearch
from triage.cases.case import Case, Lane, Outcome
from triage.cases.incident import BYSTANDERS, Incident, Link, Occurrence
from triage.cases.update import KeptAlert
from triage.verdict import Reason, Trigger

MOST_ENTRIES = 500
MOST_EXAMPLES = 50

_HISTORY = 1000


@dataclass(frozen=True)
class IncidentView:
    id: str
    entity: str
    status: Literal["open", "decided"]
    version: int
    cause: Trigger
    title: str | None
    """The rule of its most urgent alert."""
    family: str | None
    severity: Severity | None
    rank: float
    source: str | None
    host: str | None
    user: str | None
    """These three are of the alert that opened it."""
    count: int
    cases: int
    first_alert: datetime
    last_alert: datetime
    opened: datetime
    """By arrival."""
    outcome: Outcome | None
    assignee: str | None
    investigating: bool


@dataclass(frozen=True)
class IncidentPage:
    total: int
    incidents: list[IncidentView]


@dataclass(frozen=True)
class TimelineEntry:
    """The alerts of one case between the same parties in one hour."""

    case: str
    lane: Lane
    rule_id: str | None
    rule_name: str | None
    severity: Severity | None
    source: str | None
    destination: str | None
    host: str | None
    user: str | None
    first_alert: datetime
    last_alert: datetime
    count: int
    earlier: bool
    """It was gathered from the hour before the incident opened."""
    example: int
    """The number of its most urgent alert, of which the rest speaks."""
    preview: str
    risk: float | None = None
    reason: Reason | None = None
    family: str | None = None


@dataclass(frozen=True)
class IncidentExample(ExampleView):
    case: str
    rule_name: str | None


@dataclass(frozen=True)
class IncidentDetail(IncidentView):
    timeline: list[TimelineEntry]
    """Oldest first. If it is cut, each case keeps its most urgent entries."""
    omitted: int
    examples: list[IncidentExample]
    comments: list[Comment]
    decisions: list[Decision]


def incident_view(incident: Incident) -> IncidentView:
    shared = IncidentView.__dataclass_fields__.keys() & Incident.__struct_fields__
    values = {name: getattr(incident, name) for name in shared}
    values |= {name: moment(values[name]) for name in ("first_alert", "last_alert", "opened")}
    values["title"] = incident.title or incident.rule_id
    return IncidentView(**values, rank=round(incident.rank, 6))


def find(
    context: Context, search: IncidentSearch, order: IncidentOrder, limit: int, offset: int
) -> IncidentPage:
    with context.database.read() as connection:
        found = incidents.find(connection, search, order, limit, offset)
        return IncidentPage(incidents.count(connection, search), list(map(incident_view, found)))


def detail(context: Context, entity: str, incident_id: str) -> IncidentDetail:
    with context.database.read() as connection:
        incident = incidents.get(connection, entity, incident_id)
        linked = links.of_incidents(connection, entity, [incident_id])
        found, total = occurrences.of_incident(connection, entity, incident_id, MOST_ENTRIES)
        held = cases.load(connection, list({one.case_id for one in found}))
        kept = occurrences.alerts(connection, found)
        history = decisions.latest(connection, _HISTORY, entity=entity, incident=incident_id)
        written = comments.latest(connection, MOST_COMMENTS, entity=entity, incident=incident_id)
    standing = (part for part in reversed(history) if not part.undone)
    outcomes = {(p.case_id, number): p.outcome for p in standing for number in p.examples}
    examples = [
        _example(one, kept[one.position], outcomes.get((one.case_id, one.number)))
        for one in shown(found, linked, held)
    ]
    in_order = sorted(found, key=lambda one: (one.first_alert, one.position))
    entries = [_entry(one, held[one.case_id], kept[one.position]) for one in in_order]
    summary = vars(incident_view(incident))
    return IncidentDetail(
        **summary,
        timeline=entries,
        omitted=total - len(found),
        examples=examples,
        comments=written,
        decisions=history,
    )


def shown(
    found: Sequence[Occurrence], linked: Sequence[Link], held: Mapping[str, Case]
) -> list[Occurrence]:
    """The most urgent alert of each case that waits, or, once none does, that was decided.

    Closed alerts, and noise that only the incident kept open, are on the timeline but not here:
    calling the incident an attack says nothing of them. An audit draw is decided by itself.
    """
    asked = {link.case_id for link in linked if link.pending}
    asked = asked or {link.case_id for link in linked if link.outcome}
    first: dict[str, Occurrence] = {}
    for one in found:
        reviewed = held[one.case_id].lane in ("escalate", "review")
        if one.case_id in asked and reviewed and one.reason not in BYSTANDERS:
            first.setdefault(one.case_id, one)
    return list(first.values())[:MOST_EXAMPLES]


def _example(one: Occurrence, kept: KeptAlert, outcome: Outcome | None) -> IncidentExample:
    said = (outcome, kept.opinion.risk, kept.opinion.reason, alert_view(kept.alert))
    return IncidentExample(one.number, True, *said, one.case_id, kept.alert.details.rule_name)


def _entry(one: Occurrence, case: Case, kept: KeptAlert) -> TimelineEntry:
    details, opinion = kept.alert.details, None if case.blind else kept.opinion
    return TimelineEntry(
        case=case.id,
        lane=case.lane,
        rule_id=details.rule_id,
        rule_name=details.rule_name,
        severity=details.severity,
        source=one.source,
        destination=one.destination,
        host=one.host,
        user=one.user,
        first_alert=moment(one.first_alert),
        last_alert=moment(one.last_alert),
        count=one.count,
        earlier=one.earlier,
        example=one.number,
        preview=preview(kept.alert.evidence, kept.alert.content),
        risk=opinion.risk if opinion else None,
        reason=opinion.reason if opinion else None,
        family=opinion.family if opinion else None,
    )
