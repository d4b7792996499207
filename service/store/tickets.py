"""Tickets: what one destination has been told, or is yet to be told, about one matter."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Column, Connection, Table, select

from service.store import bulk
from service.store.destinations import Destination, destination_column, destinations
from service.store.errors import NotFoundError
from service.store.outbox import outbox
from service.store.schema import AnyText, Moment, entity_column, metadata
from triage.cases.case import Outcome

TicketEvent = Literal["escalation", "incident", "suspension", "digest"]

tickets = Table(
    "tickets",
    metadata,
    Column("id", AnyText, primary_key=True),
    destination_column(),
    entity_column(index=True),
    Column("event", sql.Text, nullable=False),
    Column("created", Moment, nullable=False),
    Column("touched", Moment, nullable=False),
    Column("due", Moment),
    Column("reason", AnyText),
    Column("rule", AnyText),
    Column("target", AnyText),
    Column("risk", sql.Double, nullable=False),
    Column("draft", sql.LargeBinary),
    Column("sent", Moment),
    Column("notices", sql.Integer, nullable=False),
    Column("gist", sql.Text),
    Column("reference", AnyText),
    Column("url", AnyText),
    Column("checked", Moment),
    Column("ended", Moment),
    Column("resolution", AnyText),
    Column("outcome", sql.Text),
    Column("decisions", sql.JSON, nullable=False),
    sql.Index(None, "destination", "due"),
    sql.Index(None, "destination", "sent"),
    sql.Index(None, "destination", "checked"),
)
subjects = Table(
    "ticket_subjects",
    metadata,
    Column("ticket", AnyText, sql.ForeignKey(tickets.c.id, ondelete="CASCADE"), primary_key=True),
    Column("subject", AnyText, primary_key=True, index=True),
    Column("is_incident", sql.Boolean, nullable=False),
    Column("version", sql.BigInteger),
    Column("alerts", sql.BigInteger, nullable=False),
    Column("signals", sql.LargeBinary, nullable=False),
)


SIGNAL = np.dtype([("case", "<u8"), ("urgency", "<f8")])
"""A subject's `signals` are rows of this. A change to it needs a migration."""

_SUBJECTS = select(subjects).filter_by(ticket=sql.bindparam("id")).order_by(subjects.c.subject)
_SHOWN = bulk.replacing(subjects, "is_incident")
_UPDATE = tickets.update().where(tickets.c.id == sql.bindparam("which"))
_OWN = select(tickets).filter_by(destination=sql.bindparam("destination"))
_DUE = _OWN.where(tickets.c.due <= sql.bindparam("moment")).order_by("due", "id")
_UNSENT = _OWN.filter_by(sent=None).order_by("created", "id")
_SENT_SINCE = _OWN.where(tickets.c.sent > sql.bindparam("moment"))
_CREATED_SINCE = _OWN.where(tickets.c.created > sql.bindparam("moment")).order_by("created")
_WITH_SUBJECTS = (
    select(subjects.c.subject, subjects.c.ticket, subjects.c.version)
    .join(tickets)
    .where(tickets.c.destination == sql.bindparam("destination"))
    .where(subjects.c.subject.in_(sql.bindparam("ids", expanding=True, type_=sql.Text)))
    .order_by(tickets.c.created)
)
_BY_ID = select(tickets).where(tickets.c.id.in_(sql.bindparam("ids", expanding=True)))
_ITS = sql.exists().where(tickets.c.destination == destinations.c.id)
_WITH_WORK = select(destinations).where(
    destinations.c.next_turn <= sql.bindparam("now"),
    sql.exists().where(outbox.c.destination == destinations.c.id)
    | _ITS.where(tickets.c.due <= sql.bindparam("now"))
    | (destinations.c.polled <= sql.bindparam("polled_before"))
    & _ITS.where(tickets.c.checked.is_not(None)),
)


class TicketSubject(NamedTuple):
    """An incident of a ticket, or an escalated case that is in none."""

    ticket: str
    subject: str
    is_incident: bool
    version: int | None
    alerts: int
    signals: bytes
    """These three are as the ticket last showed them. Until it has, the version is None."""


@dataclass(frozen=True)
class Ticket:
    id: str
    destination: str
    entity: str
    event: TicketEvent
    created: datetime
    touched: datetime
    """When it was last compared with its subjects."""
    due: datetime | None
    """When to compare them next, and send what is new. None while nothing has changed."""
    reason: str | None = None
    """Of a suspension."""
    rule: str | None = None
    target: str | None = None
    risk: float = 0.0
    """These three are of its first subject."""
    draft: bytes | None = None
    """A notice that may have arrived. It is sent again as it is, for the receiver to recognise."""
    sent: datetime | None = None
    """When its first notice arrived."""
    notices: int = 0
    gist: str | None = None
    """A hash of what its last notice said, without the details that merit no update."""
    reference: str | None = None
    url: str | None = None
    """Both in the ticket system."""
    checked: datetime | None = None
    """When the ticket system was last asked about it. None if it is not to be asked."""
    ended: datetime | None = None
    """From then on, further alerts of its subjects get a new ticket."""
    resolution: str | None = None
    """How it was closed there. None while it is open."""
    outcome: Outcome | None = None
    decisions: Sequence[str] = ()
    """The ids of those that its closing made."""

    @property
    def decides(self) -> bool:
        """It is about alerts that wait, so it gets updates, and closing it decides them."""
        return self.event in ("escalation", "incident")

    @property
    def pause(self) -> timedelta:
        """From one notice to the next, so that a long attack does not fill a ticket with them."""
        return timedelta(seconds=15 << min(max(self.notices - 1, 0), 4))


def add(connection: Connection, new: Collection[Ticket]) -> None:
    if new:
        connection.execute(tickets.insert(), list(map(vars, new)))


def update(connection: Connection, ids: Iterable[str], **columns: Any) -> None:
    if rows := [{"which": ticket_id, **columns} for ticket_id in ids]:
        connection.execute(_UPDATE, rows)


def get(connection: Connection, entity: str, ticket_id: str) -> Ticket:
    for ticket in _find(connection, select(tickets).filter_by(id=ticket_id, entity=entity)):
        return ticket
    raise NotFoundError(f"{entity} has no ticket {ticket_id[:40]!r}")


def latest(
    connection: Connection, entity: str, limit: int, about: list[str] | None
) -> list[Ticket]:
    """Newest first. `about` narrows it to the tickets of these incidents and cases."""
    query = select(tickets).filter_by(entity=entity).order_by(tickets.c.created.desc(), "id")
    if about is not None:
        theirs = select(subjects.c.ticket).where(subjects.c.subject.in_(about))
        query = query.where(tickets.c.id.in_(theirs))
    return _find(connection, query.limit(limit))


def due(connection: Connection, destination: str, now: datetime) -> list[Ticket]:
    return _find(connection, _DUE, destination=destination, moment=now)


def unsent(connection: Connection, destination: str) -> list[Ticket]:
    return _find(connection, _UNSENT, destination=destination)


def sent_since(connection: Connection, destination: str, since: datetime) -> list[Ticket]:
    return _find(connection, _SENT_SINCE, destination=destination, moment=since)


def created_since(connection: Connection, destination: str, since: datetime) -> list[Ticket]:
    return _find(connection, _CREATED_SINCE, destination=destination, moment=since)


def watched(connection: Connection, destination: str, limit: int) -> list[Ticket]:
    """Those to ask the ticket system about, the longest unasked first."""
    query = _OWN.where(tickets.c.checked.is_not(None)).order_by("checked", "id").limit(limit)
    return _find(connection, query, destination=destination)


def waiting(connection: Connection) -> dict[str, int]:
    """How many notices each destination has yet to get, updates aside."""
    query = select(tickets.c.destination, sql.func.count()).filter_by(sent=None)
    return {row[0]: row[1] for row in connection.execute(query.group_by(tickets.c.destination))}


def of_subjects(
    connection: Connection, destination: str, ids: Iterable[str]
) -> dict[str, tuple[Ticket, int | None]]:
    """The latest ticket of each incident or case, and the version of it that this has shown."""
    asked = ({"destination": destination, "ids": part} for part in bulk.in_parts(list(ids)))
    rows = [row for some in asked for row in connection.execute(_WITH_SUBJECTS, some).all()]
    held = bulk.in_parts(list({ticket_id for _, ticket_id, _ in rows}))
    found = {ticket.id: ticket for part in held for ticket in _find(connection, _BY_ID, ids=part)}
    return {subject: (found[ticket_id], version) for subject, ticket_id, version in rows}


def subjects_of(connection: Connection, ticket_id: str) -> list[TicketSubject]:
    return list(map(TicketSubject._make, connection.execute(_SUBJECTS, {"id": ticket_id}).all()))


def save_subjects(connection: Connection, changed: Sequence[TicketSubject]) -> None:
    bulk.put(connection, subjects, list(map(tuple, changed)), _SHOWN)


def merge(connection: Connection, ids: Iterable[str], into: str) -> None:
    """Hand the subjects of unsent tickets to another, and drop those tickets."""
    for part in bulk.in_parts(list(ids)):
        held = connection.execute(select(subjects).where(subjects.c.ticket.in_(part)))
        save_subjects(connection, [TicketSubject(into, *row[1:]) for row in held])
        connection.execute(tickets.delete().where(tickets.c.id.in_(part)))


def destinations_with_work(
    connection: Connection, now: datetime, polled_before: datetime
) -> list[Destination]:
    found = connection.execute(_WITH_WORK, {"now": now, "polled_before": polled_before})
    return [Destination(*row) for row in found]


def prune(connection: Connection, entity: str, before: datetime) -> None:
    connection.execute(tickets.delete().filter_by(entity=entity).where(tickets.c.touched < before))
    own = select(destinations.c.id).filter_by(entity=entity)
    connection.execute(outbox.delete().where(outbox.c.destination.in_(own), outbox.c.at < before))


def _find(
    connection: Connection, query: sql.Select[*tuple[Any, ...]], **parameters: Any
) -> list[Ticket]:
    return [Ticket(*row) for row in connection.execute(query, parameters).all()]
