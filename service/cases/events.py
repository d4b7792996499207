"""Decisions on cases and incidents, told inside the transaction that makes or undoes them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from service.store import outbox, queue_changes, reports
from service.store.reports import PastDecision
from triage.cases.case import Case, Lane, Outcome
from triage.cases.incident import Incident


@dataclass(frozen=True)
class QueueEvent:
    """One comes for every case that a decision touched, and one with no `case` for every incident
    that it took out of the queue or judged anew."""

    entity: str
    case: str | None
    incident: str | None
    rule: str
    is_open: bool
    """Whether the case or incident is in the queue after this event."""
    decision: str
    lane: Lane | None = None
    outcome: Outcome | None = None
    """None if the decision was undone."""
    waited: float | None = None
    """Seconds in the queue, for a decision that took it out."""
    would_close: bool = False
    """The case is an audit draw that only the audit kept open."""


def of_case(case: Case, incident: str | None, **more: Any) -> QueueEvent:
    rule, is_open = reports.rule_key(case.rule_id, case.rule_name), case.status == "open"
    return QueueEvent(case.entity, case.id, incident, rule, is_open, lane=case.lane, **more)


def of_incident(incident: Incident, **more: Any) -> QueueEvent:
    rule, is_open = reports.rule_key(incident.rule_id, incident.title), incident.status == "open"
    return QueueEvent(incident.entity, None, incident.id, rule, is_open, **more)


def publish(connection: Connection, events: Sequence[QueueEvent], now: datetime) -> None:
    """The one place from which other topics learn of them."""
    subjects: dict[str, set[str]] = defaultdict(set)
    for event in events:
        subjects[event.entity].update(filter(None, (event.incident, event.case)))
    queue_changes.count(connection, set(subjects), by_people=True)
    outbox.add(connection, "decision", subjects, now)
    _keep_for_reports(connection, events, now)


def _keep_for_reports(connection: Connection, events: Sequence[QueueEvent], now: datetime) -> None:
    made = []
    for event in events:
        entity, decision = event.entity, event.decision
        subject = str(event.case or event.incident)
        if event.outcome is None:
            reports.undo_decision(connection, entity, decision, subject)
            continue
        corrects = event.waited is None and not event.is_open and event.lane != "close"
        said = (now, event.outcome, event.lane, event.rule, event.waited, corrects)
        made.append(PastDecision(entity, decision, subject, *said, event.would_close))
    reports.add_decisions(connection, made)
