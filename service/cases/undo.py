"""Undoes a decision: cases, incidents and labels go back to what they were, all or none.

A suspension that the decision caused stays, since only an admin lifts one.
"""

from collections.abc import Collection, Sequence
from itertools import groupby

from sqlalchemy import Connection

from alerts.identity import identity
from alerts.labels.label import Label
from service.cases import events, recording
from service.incidents import status
from service.labels.imports import store_labels
from service.runtime.context import Context
from service.store import audit_log, cases, decisions, labels, links
from service.store.case_forms import Reversal
from service.store.decisions import Decision
from service.store.errors import ConflictError, NotFoundError
from triage.cases.case import Case
from triage.cases.incident import Link


def undo(
    context: Context,
    among: Collection[str] | None,
    decision_id: str,
    actor: str,
    case_id: str | None = None,
    repeatable: bool = False,
) -> list[Decision]:
    """Its parts in the entities `among`, or only that in one case.

    With `repeatable`, it is no error that this same actor has undone it already.
    """

    def parts(connection: Connection) -> list[Decision]:
        found = decisions.latest(connection, None, id=decision_id)
        return [
            part
            for part in found
            if (among is None or part.entity in among) and case_id in (None, part.case_id)
        ]

    with context.database.write() as connection:
        recording.hold(connection, {part.entity for part in parts(connection)})
        if not (found := parts(connection)):
            on = f" on the case {case_id}" if case_id else ""
            raise NotFoundError(f"there is no decision {decision_id!r}{on}")
        standing = sorted((part for part in found if not part.undone), key=lambda p: p.entity)
        if not standing and not (repeatable and any(p.undone_by == actor for p in found)):
            raise ConflictError(f"{found[0].undone_by} has undone this decision already")
        for _, own in groupby(standing, lambda part: part.entity):
            _undo_parts(context, connection, list(own), actor)
        return parts(connection)


def _undo_parts(
    context: Context, connection: Connection, parts: list[Decision], actor: str
) -> None:
    entity, decision_id, now = parts[0].entity, parts[0].id, context.now()
    ids = {part.incident for part in parts if part.incident}
    reversals = []
    for part in parts:
        [last] = decisions.latest(connection, 1, entity=entity, case_id=part.case_id, undone=None)
        if last.id != part.id:
            raise ConflictError(
                f"the case {part.case_id} has a later decision; undo {last.id} first"
            )
        reversals.append(decisions.undo(connection, part, actor, now))
        ids.update(reversals[-1].links)
    linked = {(k.case_id, k.incident): k for k in links.of_incidents(connection, entity, ids)}
    held, told = cases.load(connection, [part.case_id for part in parts]), []
    for part, reversal in zip(parts, reversals, strict=True):
        _restore(held[part.case_id], reversal, linked)
        told.append(events.of_case(held[part.case_id], part.incident, decision=decision_id))
    cases.save(connection, held.values())
    links.save(connection, linked.values())
    for incident, _ in status.restate(connection, entity, ids):
        told.append(events.of_incident(incident, decision=decision_id))
    _take_back_labels(context, connection, reversals, actor)
    summary = f"{decision_id}: {recording.listed([part.case_id for part in parts])}"
    audit_log.add(connection, now, actor, "undo", entity, summary)
    events.publish(connection, told, now)


def _restore(case: Case, reversal: Reversal, linked: dict[tuple[str, str], Link]) -> None:
    case.restore(reversal.progress)
    for incident, (was_pending, outcome) in reversal.links.items():
        if link := linked.get((case.id, incident)):
            case.open_incidents += was_pending and not link.pending
            link.pending, link.outcome = link.pending or was_pending, outcome


def _take_back_labels(
    context: Context, connection: Connection, reversals: Sequence[Reversal], actor: str
) -> None:
    """A label that someone has since replaced by other means is no longer ours to take back."""
    made = [label for reversal in reversals for label in reversal.made]
    current = set(map(_says, labels.find(connection, [label.alert for label in made])))
    ours = [label.alert for label in made if _says(label) in current]
    labels.remove(connection, ours, context.now())
    freed = set(map(identity, ours))
    replaced = (label for reversal in reversals for label in reversal.replaced)
    earlier = [label for label in replaced if identity(label.alert) in freed]
    store_labels(context, connection, earlier, actor)


def _says(label: Label) -> tuple[object, ...]:
    said = (label.attack, label.family, label.origin, label.ticket, label.authorised)
    return (identity(label.alert), *said)
