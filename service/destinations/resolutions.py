"""A closed ticket decides what it has shown, and never replaces a decision made here."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from alerts.errors import TriageError
from service.cases import undo
from service.cases.decisions import CaseChoice, DecisionRequest, decide
from service.destinations import matters
from service.destinations.matters import Matter
from service.destinations.notice import one_line
from service.destinations.outcomes import outcome_of
from service.destinations.receivers.receiver import TicketState, TicketSystem
from service.incidents.decisions import IncidentDecisionRequest, decide_incident
from service.runtime.context import Context
from service.store import destinations, outbox, tickets
from service.store.errors import ConflictError, NotFoundError
from service.store.tickets import SIGNAL, Ticket, TicketSubject
from triage.cases.case import Outcome

SECOND_THOUGHTS = timedelta(days=7)
"""A closed ticket is watched for this long, in case it is reopened or resolved otherwise."""

_UNKNOWN = (
    "soc-triage decided nothing, since the way this was closed names no single outcome. Use "
    "True Positive, False Positive, Authorised or Duplicate as its status, resolution or label."
)
_LEFT = (
    "soc-triage did not apply this resolution to everything: something new came after the last "
    "update here, an analyst had decided otherwise, or it is an audit draw. See the console."
)


@dataclass(frozen=True)
class TicketClosed:
    outcome: Outcome | None
    decisions: list[str]
    left: list[str]
    """Incidents and cases that have grown unseen, were decided otherwise, or are audit draws."""


def is_known(ticket: Ticket, state: TicketState | None) -> bool:
    """Whether this is the state that was last acted on."""
    return state is not None and _resolution(state) == ticket.resolution


def check(context: Context, system: TicketSystem, ticket: Ticket) -> bool:
    """Ask for the ticket's state, and act on it. Returns whether the ticket is open there."""
    state = system.state(ticket)
    if state is None:
        _update(context, ticket, ended=context.now(), checked=None, due=None, draft=None)
        return False
    if is_known(ticket, state):
        return not state.closed
    own = system.destination
    actor = f"{own.kind} destination {own.id}"
    outcome = outcome_of(state.words, own.options.get("outcomes", {})) if state.closed else None
    closed = _apply(context, ticket, state, outcome, actor)
    if state.closed and (outcome is None or closed.left):
        system.comment(ticket, _LEFT if outcome else _UNKNOWN)
    return not state.closed


def close(context: Context, entity: str, ticket_id: str, word: str, actor: str) -> TicketClosed:
    """For a receiver that tells us, where a ticket system is asked. It is safe to repeat."""
    with context.database.read() as connection:
        ticket = tickets.get(connection, entity, ticket_id)
        own = destinations.get(connection, ticket.destination, entity)
    if own.kind != "webhook" or not ticket.decides:
        raise ConflictError("only an escalation or incident sent to a webhook is closed this way")
    if not ticket.sent:
        raise ConflictError("this ticket's delivery is not yet recorded; try again")
    if (outcome := outcome_of([word], own.options.get("outcomes", {}))) is None:
        raise TriageError("resolution: say attack, false_positive, authorised or duplicate")
    return _apply(context, ticket, TicketState(True, (word,)), outcome, actor)


def may_decide(matter: Matter, shown: TicketSubject, outcome: Outcome) -> bool:
    """Whoever closed the ticket knew of no later rule, and dismissed no later, worse alert."""
    if not matter.open or shown.version is None:
        return False
    if outcome != "attack" and matter.outcome == "attack":
        return False
    if case := matter.case:
        # An audit draw's label counts toward the miss budget, so only the console may give it.
        return case.lane != "audit" and case.covered < shown.alerts
    if matter.version == shown.version:
        return True
    now, then = _by_case(matter.signals), _by_case(shown.signals)
    if outcome == "attack":
        return now.keys() <= then.keys()
    return matter.outcome is None and _within(now, then)


def _by_case(signals: bytes) -> dict[int, float]:
    return dict(np.frombuffer(signals, SIGNAL).tolist())


def _within(now: Mapping[int, float], shown: Mapping[int, float]) -> bool:
    return all(case in shown and urgency <= shown[case] for case, urgency in now.items())


def _apply(
    context: Context, ticket: Ticket, state: TicketState, outcome: Outcome | None, actor: str
) -> TicketClosed:
    """Each step can be repeated, so a crash between them loses nothing."""
    made = list(ticket.decisions)
    left: list[Matter] = []
    if outcome != ticket.outcome:
        for decision in reversed(made):
            # A later decision on the same case stands, and with it this one.
            with suppress(ConflictError, NotFoundError):
                undo.undo(context, [ticket.entity], decision, actor)
        made = []
    if outcome:
        by = f" by {one_line(state.by, 100)}" if state.by else ""
        comment = f"The ticket {ticket.url or ticket.id} was closed{by}."[-1000:]
        new, left = _decide(context, ticket, outcome, comment, actor)
        made += new
    now = context.now()
    with context.database.write() as connection:
        ending = {"ended": now, "due": None, "draft": None} if state.closed else {"ended": None}
        said = {"resolution": _resolution(state), "outcome": outcome, "decisions": made}
        tickets.update(connection, [ticket.id], touched=now, **said, **ending)
        # What is left open has no ticket now, so it must get a new one.
        for matter in left:
            topic: outbox.OutboxTopic = "incident" if matter.is_incident else "case"
            outbox.add(connection, topic, {ticket.entity: [matter.id] * matter.open}, now)
    return TicketClosed(outcome, made, [matter.id for matter in left])


def _decide(
    context: Context, ticket: Ticket, outcome: Outcome, comment: str, actor: str
) -> tuple[list[str], list[Matter]]:
    """Returns the new decisions, and what does not have this outcome after them."""
    with context.database.read() as connection:
        subjects = tickets.subjects_of(connection, ticket.id)
        found = matters.of_subjects(connection, ticket.entity, subjects)
    shown, made = {subject.subject: subject for subject in subjects}, []
    for matter in found:
        if may_decide(matter, shown[matter.id], outcome):
            said: dict[str, Any] = {"outcome": outcome, "comment": comment}
            with suppress(ConflictError, NotFoundError):
                made.append(_decide_one(context, ticket, matter, shown[matter.id], said, actor))
    with context.database.read() as connection:
        after = matters.of_subjects(connection, ticket.entity, subjects)
    return made, [matter for matter in after if matter.open or matter.outcome != outcome]


def _decide_one(
    context: Context,
    ticket: Ticket,
    matter: Matter,
    shown: TicketSubject,
    said: dict[str, Any],
    actor: str,
) -> str:
    """It gives the version that was just checked, so that nothing slips in between."""
    if matter.is_incident:
        request = IncidentDecisionRequest(version=matter.version, **said)
        return decide_incident(context, ticket.entity, matter.id, request, actor).id
    if said["outcome"] == "attack":
        choice = CaseChoice(id=matter.id, version=matter.version)
    else:
        # With its present version, a decision would also cover alerts after those seen.
        version = matter.version if matter.version == shown.version else None
        choice = CaseChoice(id=matter.id, version=version, seen=shown.alerts)
    return decide(context, ticket.entity, DecisionRequest(cases=[choice], **said), actor).id


def _resolution(state: TicketState) -> str | None:
    return one_line(", ".join(state.words), 1000) if state.closed else None


def _update(context: Context, ticket: Ticket, **columns: Any) -> None:
    with context.database.write() as connection:
        tickets.update(connection, [ticket.id], **columns)
