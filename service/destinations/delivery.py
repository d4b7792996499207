"""Gives each destination its turn: file the outbox, send what is due, ask what was closed."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from typing import Any

import structlog
from msgspec import Struct, msgpack
from sqlalchemy import Connection

from alerts.errors import TriageError
from service.config.settings import Settings
from service.destinations import matters, notice, resolutions, routing
from service.destinations.notice import Notice
from service.destinations.receivers.kinds import receiver_of
from service.destinations.receivers.receiver import DeliveryError, Receiver, TicketSystem
from service.runtime import priority
from service.runtime.context import Context
from service.runtime.encryption import MissingKeyError, decrypted
from service.store import destinations, tickets
from service.store.destinations import Destination
from service.store.tickets import Ticket, TicketSubject

CLAIM = timedelta(seconds=60)
"""Longer than one step's calls take. A process that dies holds a destination up for this long."""
TURN_SECONDS = 30
"""A turn starts no step after this long, so that its backlog does not keep new tickets waiting."""
LONGEST_REST = 30
"""Seconds between calls to a receiver that is down, unless it asks for more."""
REFUSAL = (timedelta(seconds=2), timedelta(minutes=5))
"""A refused notice waits as long again as it has waited already, within these bounds."""
MOST_TURNS = 64
"""At once, in one process."""

_THREAD = "destination"
_QUERYING = threading.Lock()
_PATIENCE_SECONDS = 15
"""Longer than `MOST_TURNS` take for a step each, and well within `CLAIM`."""
_SEARCHED_AT_ONCE = 50
_SEARCHED_IN_A_TURN = 500

log = structlog.get_logger()


class _Dispatch(Struct):
    """A notice, and what is to be recorded once it has arrived."""

    notice: Notice
    subjects: list[TicketSubject]
    gist: str


class _ClaimLostError(Exception):
    """The destination was removed, or another process has taken it over."""


def pending(context: Context) -> list[Destination]:
    now = context.now()
    polled_before = now - timedelta(seconds=context.settings.ticket_poll_seconds)
    with context.database.read() as connection:
        return tickets.destinations_with_work(connection, now, polled_before)


def start_turns(context: Context) -> None:
    """Each in a thread that is not waited for, so that a slow receiver delays no other."""
    running = sum(thread.name == _THREAD for thread in threading.enumerate())
    longest_waiting = sorted(pending(context), key=lambda destination: destination.next_turn)
    for destination in longest_waiting[: max(0, MOST_TURNS - running)]:
        turn = Turn(context, destination)
        threading.Thread(target=turn.take_or_log, name=_THREAD, daemon=True).start()


def console_url(settings: Settings) -> str:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    return settings.public_url or f"http{'s' * bool(settings.tls_cert)}://{host}:{settings.port}"


class Turn:
    """One process's turn at one destination. No transaction is open while it calls out."""

    def __init__(self, context: Context, destination: Destination) -> None:
        self._context = context
        self._destination = destination
        self._claim = destination.next_turn
        self._deadline = time.monotonic() + TURN_SECONDS
        self._outcome: dict[str, Any] = {}
        self._errors: list[DeliveryError] = []
        self._linked = matters.LinkedCases()

    @cached_property
    def _receiver(self) -> Receiver:
        """Made within a step, so that a missing key shows as the destination's failure."""
        try:
            whole = decrypted(self._context.keys, self._destination)
        except MissingKeyError as error:
            raise DeliveryError(str(error)) from None
        return receiver_of(whole, self._context.settings)

    def take_or_log(self) -> None:
        try:
            self.take()
        except Exception as error:
            unforeseen = not isinstance(error, TriageError)
            self._log("a delivery failed", str(error), exc_info=unforeseen)

    def take(self) -> None:
        with priority.patiently(), suppress(_ClaimLostError):
            self._renew()
            # Each step has its chance: a broken search must hold up no notice, nor the reverse.
            for step in (self._send_due, self._poll):
                try:
                    step()
                except DeliveryError as error:
                    self._errors.append(error)
                    if error.wait or error.status == 429:
                        break
            self._release()

    def _release(self) -> None:
        own, rest = self._destination, 0.0
        if self._errors:
            cause = str(self._errors[-1])
            if cause != own.failure:
                self._log("a destination failed", cause)
            self._outcome["failure"] = cause
        if outages := [error for error in self._errors if not error.of_one_request]:
            asked = min(max(error.wait for error in outages), 3600)
            rest = max(asked, min(2.0 ** min(own.failures, 10), LONGEST_REST))
            self._outcome["failures"] = own.failures + 1
        with self._writing() as connection:
            free = self._context.now() + timedelta(seconds=rest)
            if destinations.claim(connection, own.id, self._claim, free) and self._outcome:
                destinations.update(connection, own.id, **self._outcome)

    def _send_due(self) -> None:
        closable = isinstance(self._receiver, TicketSystem)
        with _one_at_a_time():
            routing.file_outbox(self._context, self._destination, closable, self._hold)
        with self._reading() as connection:
            due = tickets.due(connection, self._destination.id, self._context.now())
        for ticket in sorted(due, key=_precedence):
            if time.monotonic() > self._deadline:
                return
            try:
                self._send(ticket)
            except DeliveryError as error:
                self._postpone(ticket, error)
                if not error.of_one_request:
                    raise
                self._errors.append(error)

    def _send(self, ticket: Ticket) -> None:
        dispatch = self._dispatch(ticket)
        if dispatch is None:
            return self._change(ticket, due=None, touched=self._context.now())
        # An update must not count as shown to someone who had already closed the ticket.
        if ticket.sent and isinstance(self._receiver, TicketSystem):
            self._renew()
            if not resolutions.check(self._context, self._receiver, ticket):
                return self._change(ticket, due=None, draft=None)
        with self._writing() as connection:
            self._hold(connection)
            tickets.update(connection, [ticket.id], draft=msgpack.encode(dispatch))
        if ticket.sent:
            self._receiver.update(ticket, dispatch.notice)
            return self._record(ticket, dispatch)
        receipt = self._receiver.open(dispatch.notice, again=bool(ticket.draft))
        now = self._context.now()
        watched = isinstance(self._receiver, TicketSystem) and ticket.decides
        checked = now if watched else None
        return self._record(ticket, dispatch, sent=now, checked=checked, **receipt._asdict())

    def _dispatch(self, ticket: Ticket) -> _Dispatch | None:
        """None if nothing has changed that is worth an update."""
        if ticket.draft:
            return msgpack.decode(ticket.draft, type=_Dispatch)
        with self._reading() as connection:
            subjects = tickets.subjects_of(connection, ticket.id)
            found = matters.of_subjects(connection, ticket.entity, subjects, self._linked)
            # A chat cannot attach an update to its first message, so it gets only the weighty.
            if self._destination.kind == "apprise":
                gist = notice.gist_of_rules(matters.parts_of(found, self._linked))
            else:
                gist = notice.gist(found)
            if gist == ticket.gist:
                return None
            priority.give_way()
            parts = matters.parts_of(found, self._linked)
            listed = matters.spelt_out(connection, ticket.entity, found, notice.most_telling(parts))
        priority.give_way()
        console, now = console_url(self._context.settings), self._context.now()
        composed = notice.compose(ticket, found, parts, listed, console, now)
        return _Dispatch(composed, [matter.as_shown(ticket) for matter in found], gist)

    def _record(self, ticket: Ticket, dispatch: _Dispatch, **columns: Any) -> None:
        now = self._context.now()
        # A repeated draft may be out of date, so look at its subjects again.
        due = now + ticket.pause if ticket.draft and ticket.decides else None
        columns |= {"gist": dispatch.gist, "notices": ticket.notices + 1, "due": due}
        if not ticket.decides:
            columns["ended"] = now
        with self._writing() as connection:
            self._hold(connection)
            tickets.update(connection, [ticket.id], draft=None, touched=now, **columns)
            tickets.save_subjects(connection, dispatch.subjects)
        self._outcome |= {"delivered": now, "failure": None, "failures": 0}

    def _postpone(self, ticket: Ticket, error: DeliveryError) -> None:
        now = self._context.now()
        if error.may_have_arrived:
            return self._change(ticket, due=now + self._receiver.lag)
        shortest, longest = REFUSAL if error.of_one_request else (timedelta(), timedelta())
        delay = min(max(now - ticket.touched, shortest), longest)
        return self._change(ticket, due=now + delay, draft=ticket.draft)

    def _poll(self) -> None:
        receiver, now = self._receiver, self._context.now()
        every = timedelta(seconds=self._context.settings.ticket_poll_seconds)
        if not isinstance(receiver, TicketSystem) or now < self._destination.polled + every:
            return
        with self._reading() as connection:
            watched = tickets.watched(connection, self._destination.id, _SEARCHED_IN_A_TURN)
        self._outcome["polled"] = now
        for start in range(0, len(watched), _SEARCHED_AT_ONCE):
            self._renew()
            part = watched[start : start + _SEARCHED_AT_ONCE]
            states = receiver.search(part)
            unchanged = {t.id for t in part if resolutions.is_known(t, states.get(t.id))}
            old = {t.id for t in part if t.ended and now - t.ended > resolutions.SECOND_THOUGHTS}
            with self._writing() as connection:
                tickets.update(connection, unchanged - old, checked=now)
                tickets.update(connection, unchanged & old, checked=None)
            for ticket in (ticket for ticket in part if ticket.id not in unchanged):
                if time.monotonic() > self._deadline:
                    return
                self._check(receiver, ticket)
            if not self._has_refused():
                self._outcome |= {"failure": None, "failures": 0}

    def _check(self, receiver: TicketSystem, ticket: Ticket) -> None:
        self._renew()
        self._change(ticket, checked=self._context.now())
        try:
            resolutions.check(self._context, receiver, ticket)
        except DeliveryError as error:
            if not error.of_one_request:
                raise
            self._errors.append(error)

    def _has_refused(self) -> bool:
        """Whether a notice still waits, whose failure a good search must not wipe away."""
        with self._reading() as connection:
            return bool(tickets.unsent(connection, self._destination.id))

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        with _one_at_a_time(), self._context.database.read() as connection:
            yield connection

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        with _one_at_a_time(), self._context.database.write() as connection:
            yield connection

    def _renew(self) -> None:
        with self._writing() as connection:
            self._hold(connection)

    def _hold(self, connection: Connection) -> None:
        until = self._context.now() + CLAIM
        if not destinations.claim(connection, self._destination.id, self._claim, until):
            raise _ClaimLostError
        self._claim = until

    def _change(self, ticket: Ticket, **columns: Any) -> None:
        with self._writing() as connection:
            tickets.update(connection, [ticket.id], **columns)

    def _log(self, event: str, cause: str, **more: object) -> None:
        own = self._destination
        log.error(event, destination=own.id, entity=own.entity, cause=cause, **more)


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Turns should overlap only in their calls. A driver lets go of the GIL for each row, so
    threads that query side by side spend most of their time on handing it over."""
    # It only saves time, so a turn that is stuck in the database must not hold up the others.
    taken = _QUERYING.acquire(timeout=_PATIENCE_SECONDS)
    try:
        priority.give_way()
        yield
    finally:
        if taken:
            _QUERYING.release()


def _precedence(ticket: Ticket) -> tuple[bool, bool, bool, float]:
    """One that has failed before comes last, or it could keep failing ahead of all the others."""
    return bool(ticket.draft), ticket.event != "suspension", bool(ticket.sent), -ticket.risk
