"""Files a destination's outbox under tickets: an old one where that is still open, else a new."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta

from sqlalchemy import Connection

from service.destinations import matters, storm
from service.destinations.matters import LinkedCases, Matter
from service.runtime.context import Context
from service.store import outbox, tickets
from service.store.destinations import Destination
from service.store.outbox import OutboxEntry
from service.store.tickets import Ticket, TicketEvent, TicketSubject

SETTLING = timedelta(seconds=2)
"""A new ticket waits this long for the rest of its attack's first batches."""
WAVE = timedelta(minutes=10)
"""Incidents of one rule on one target within this time are one attack from many sources."""
QUIET = timedelta(days=1)
"""Where nobody closes tickets, what comes back after this long is news again."""

_ENTRIES_AT_ONCE = 500


def file_outbox(
    context: Context, destination: Destination, closable: bool, hold: Callable[[Connection], None]
) -> None:
    """`closable` says that people close tickets there. `hold` raises unless it is our turn."""
    with context.database.read() as connection:
        entries = outbox.oldest(connection, destination.id, _ENTRIES_AT_ONCE)
        filing = _Filing(destination, closable, context.now())
        filing.plan(connection, entries)
    with context.database.write() as connection:
        hold(connection)
        filing.save(connection)
        outbox.remove(connection, entries)
        _digest(connection, destination, context.settings.notices_per_window, context.now())


class _Filing:
    """Planned in a transaction that only reads, so that scoring waits for none of it."""

    def __init__(self, destination: Destination, closable: bool, now: datetime) -> None:
        self._destination, self._closable, self._now = destination, closable, now
        self._new: list[Ticket] = []
        self._joined: list[TicketSubject] = []
        self._changed: dict[str, Ticket] = {}
        self._decided: dict[str, Ticket] = {}
        self._ended: list[str] = []
        self._waves: dict[tuple[str | None, str | None], Ticket] = {}

    def plan(self, connection: Connection, entries: Sequence[OutboxEntry]) -> None:
        own, by_topic = self._destination, defaultdict(set)
        for entry in entries:
            by_topic[entry.topic].update(entry.subjects)
        for reason in sorted(by_topic.pop("suspension", ())):
            self._new.append(_ticket(own, "suspension", self._now, self._now, reason=reason))
        if not by_topic:
            return
        earlier = tickets.of_subjects(connection, own.id, set().union(*by_topic.values()))
        known = {name: ticket for name, (ticket, _) in earlier.items() if self._is_open(ticket)}
        for name, ticket in known.items():
            (self._decided if name in by_topic["decision"] else self._changed)[ticket.id] = ticket
        recent = tickets.created_since(connection, own.id, self._now - WAVE)
        self._waves = {(t.rule, t.target): t for t in recent if t.target and self._is_open(t)}
        new_incidents, new_cases = (
            sorted(by_topic[t] - known.keys()) for t in ("incident", "case")
        )
        for matter in matters.load(connection, own.entity, new_incidents, new_cases, LinkedCases()):
            # The entry may be older than the notice that the closed ticket last got.
            _, shown = earlier.get(matter.id, (None, None))
            if matter.id not in earlier or (matter.open and matter.version != shown):
                self._place(matter)
        if not self._closable:
            self._ended = [t.id for t in self._decided.values() if _all_decided(connection, t)]

    def save(self, connection: Connection) -> None:
        tickets.add(connection, self._new)
        tickets.save_subjects(connection, self._joined)
        for ticket in self._changed.values():
            if ticket.due is None:
                tickets.update(connection, [ticket.id], due=ticket.touched + ticket.pause)
        sent = [ticket.id for ticket in self._decided.values() if ticket.sent and not ticket.draft]
        tickets.update(connection, sent, due=self._now)
        tickets.update(connection, self._ended, ended=self._now)

    def _is_open(self, ticket: Ticket) -> bool:
        quiet = ticket.sent and not ticket.due and self._now - ticket.touched > QUIET
        return ticket.ended is None and (self._closable or not quiet)

    def _place(self, matter: Matter) -> None:
        if ticket := self._waves.get((matter.rule, matter.target)):
            self._changed[ticket.id] = ticket
        else:
            event: TicketEvent = "incident" if matter.is_incident else "escalation"
            ticket = Ticket(
                *(secrets.token_hex(8), self._destination.id, self._destination.entity, event),
                created=self._now,
                touched=self._now,
                due=self._now + SETTLING,
                rule=matter.rule,
                target=matter.target,
                risk=matter.rank,
            )
            self._new.append(ticket)
            if matter.target:
                self._waves[matter.rule, matter.target] = ticket
        self._joined.append(TicketSubject(ticket.id, matter.id, matter.is_incident, None, 0, b""))


def _all_decided(connection: Connection, ticket: Ticket) -> bool:
    subjects = tickets.subjects_of(connection, ticket.id)
    found = matters.of_subjects(connection, ticket.entity, subjects)
    return ticket.decides and not any(matter.open for matter in found)


def _digest(
    connection: Connection, destination: Destination, allowance: int, now: datetime
) -> None:
    waiting = tickets.unsent(connection, destination.id)
    sent = tickets.sent_since(connection, destination.id, now - storm.WINDOW) if waiting else []
    if not (left := storm.overflow(waiting, sent, allowance)):
        return
    digest = next((ticket for ticket in _digests(waiting) if not ticket.draft), None)
    if digest is None:
        allowed = [ticket.sent + storm.WINDOW for ticket in _digests(sent) if ticket.sent]
        digest = _ticket(destination, "digest", now, max([now + SETTLING, *allowed]))
        tickets.add(connection, [digest])
    tickets.merge(connection, [ticket.id for ticket in left], into=digest.id)


def _digests(among: Iterable[Ticket]) -> list[Ticket]:
    return [ticket for ticket in among if ticket.event == "digest"]


def _ticket(
    of: Destination, event: TicketEvent, now: datetime, due: datetime, reason: str | None = None
) -> Ticket:
    return Ticket(secrets.token_hex(8), of.id, of.entity, event, now, now, due, reason=reason)
