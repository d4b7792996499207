"""The context of alerts, shared by all the processes on one database.

Each process judges by a copy in memory. Before a batch it takes in what the others have
published, and it publishes its own events before it answers for them or commits their offsets.
So a process that dies can only make alerts count twice, which keeps more of them open.
"""

import secrets
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import structlog
from sqlalchemy import Connection

from encoders.kernel import Bools
from service.runtime.context import Context
from service.store import context_journal, entities
from service.store.context_journal import JournalEntry, JournalHead
from service.store.errors import UnavailableError
from triage.context.entity import EntityContext, events_from_bytes, events_to_bytes
from triage.context.rows import HOLD
from triage.context.table import Rows

MAX_UNPUBLISHED = 1_000_000
"""Events of one entity. Past this the database is down, and their alerts will be sent again."""

log = structlog.get_logger()


@dataclass
class _Copy:
    context: EntityContext = field(default_factory=EntityContext)
    head: JournalHead = field(default_factory=JournalHead)
    """How far it has followed the journal."""
    unpublished: list[Rows] = field(default_factory=list)


class SharedContext:
    def __init__(self, context: Context) -> None:
        self._service = context
        self._writer = secrets.token_hex(8)
        self._copies: dict[str, _Copy] = {}
        self._lock, self._publishing = threading.Lock(), threading.RLock()

    def judge(self, entity: str, events: Rows, usual: Rows, released: Collection[str]) -> Bools:
        with self._lock:
            copy = self._copy(entity)
            blind = copy.context.judge(events, usual, released)
            copy.unpublished.append(events)
            return blind

    def catch_up(self, names: Collection[str]) -> bool:
        """Whether these entities' copies now hold all that has been published."""
        try:
            if stale := self._follow(names):
                # While they are being published, events are both stored and unpublished.
                with self._publishing:
                    self._reload(stale)
        except UnavailableError:
            return False
        return True

    def publish(self) -> None:
        """Once this returns, all that was judged before it was called is stored."""
        with self._publishing:
            with self._lock:
                waiting = {n: list(c.unpublished) for n, c in self._copies.items() if c.unpublished}
            if not waiting:
                return
            try:
                heads = self._append({name: np.concatenate(own) for name, own in waiting.items()})
            except UnavailableError:
                sizes = {name: sum(map(len, own)) for name, own in waiting.items()}
                self.forget([name for name, size in sizes.items() if size > MAX_UNPUBLISHED])
                raise
            with self._lock:
                for name, head in heads.items():
                    copy = self._copies[name]
                    del copy.unpublished[: len(waiting[name])]
                    if head.position == copy.head.position + 1 and copy.head.epoch in (
                        "",
                        head.epoch,
                    ):
                        copy.head = head
                for name in waiting.keys() - heads:
                    del self._copies[name]

    def forget(self, names: Collection[str]) -> None:
        with self._publishing, self._lock:
            for name in self._copies.keys() & names:
                del self._copies[name]

    def _copy(self, entity: str) -> _Copy:
        if entity not in self._copies:
            self._copies[entity] = _Copy()
        return self._copies[entity]

    def _append(self, events: dict[str, Rows]) -> dict[str, JournalHead]:
        """Left out are the entities that were deleted, or are new and past the limit."""
        entries = {
            name: (int(np.median(own["time"][-64:])), events_to_bytes(own))
            for name, own in events.items()
        }
        now, limit = self._service.now(), self._service.settings.max_entities
        with self._service.database.write() as connection:
            admitted = {
                name: entries[name] for name in entities.admit(connection, entries, now, limit)
            }
            return context_journal.append(connection, self._writer, admitted, now)

    def _follow(self, names: Collection[str]) -> list[str]:
        """Take in the others' new entries. Returns the entities that need more than that."""
        stale = []
        with self._lock, self._service.database.read() as connection:
            heads = context_journal.heads_of(connection, names)
            for name in names:
                copy, head = self._copy(name), heads.get(name, JournalHead())
                if head == copy.head:
                    continue
                entries = context_journal.entries(connection, name, copy.head.position)
                # A restored database may be behind what this process has seen of it.
                if head.epoch == copy.head.epoch and entries and all(e.writer for e in entries):
                    _fold(copy.context, [e for e in entries if e.writer != self._writer])
                    copy.head = head
                else:
                    stale.append(name)
        return stale

    def _reload(self, names: Collection[str]) -> None:
        with self._lock, self._service.database.read() as connection:
            heads = context_journal.heads_of(connection, names)
            for name in names:
                copy = self._copy(name)
                copy.context = stored_context(connection, name)
                copy.head = heads.get(name, JournalHead())
                for events in copy.unpublished:
                    copy.context.remember(events)


def stored_context(connection: Connection, entity: str) -> EntityContext:
    return _fold(EntityContext(), context_journal.entries(connection, entity))


def long_journals(context: Context) -> list[str]:
    with context.database.read() as connection:
        return context_journal.long(connection)


def compact(context: Context) -> None:
    for entity in long_journals(context):
        with context.database.read() as connection:
            head = context_journal.heads_of(connection, [entity]).get(entity, JournalHead())
            snapshot = stored_context(connection, entity).to_bytes()
        with context.database.write() as connection:
            context_journal.put_snapshot(connection, entity, head, snapshot)


def _fold(context: EntityContext, entries: Sequence[JournalEntry]) -> EntityContext:
    for entry in entries:
        try:
            if entry.writer is None:
                context = EntityContext.from_bytes(entry.blob)
            else:
                context.remember(events_from_bytes(entry.blob))
        except ValueError as error:
            log.error("some context is lost; its hours' alerts stay open", cause=str(error))
            context.blind_until = max(context.blind_until, entry.alert_time + HOLD)
    return context
