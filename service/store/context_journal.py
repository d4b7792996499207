"""Each entity's context, as a snapshot and the batches of events that processes have added since.

It holds times and keyed hashes only. An entity's entries are numbered under a lock on its head,
so a reader that has seen one entry has seen all before it.
"""

import secrets
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import cache
from typing import NamedTuple

import sqlalchemy as sql
from sqlalchemy import BigInteger, Column, Connection, Table, Text, bindparam, select

from service.store import bulk
from service.store.database import insert_for
from service.store.schema import Moment, entity_column, metadata

heads = Table(
    "context_heads",
    metadata,
    entity_column(primary_key=True),
    Column("epoch", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("alert_time", BigInteger, nullable=False),
    Column("written", Moment, nullable=False),
)
journal = Table(
    "context_journal",
    metadata,
    entity_column(primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("writer", Text),
    Column("alert_time", BigInteger, nullable=False),
    Column("blob", sql.LargeBinary, nullable=False),
)

_MOST_ENTRIES, _MOST_BYTES = 128, 4 << 20

_HEADS = select(heads.c.entity, heads.c.epoch, heads.c.position).where(
    heads.c.entity.in_(bindparam("names", expanding=True))
)
_INSERT = """INSERT INTO context_journal (entity, position, writer, alert_time, blob)
    VALUES (?, ?, ?, ?, ?)"""


class JournalHead(NamedTuple):
    epoch: str = ""
    """Differs once the journal has been deleted and begun again."""
    position: int = 0


class JournalEntry(NamedTuple):
    position: int
    writer: str | None
    """None for a snapshot, which stands for all entries up to its position."""
    alert_time: int
    """About the time of its last alerts."""
    blob: bytes


def heads_of(connection: Connection, names: Collection[str]) -> dict[str, JournalHead]:
    rows = connection.execute(_HEADS, {"names": list(names)})
    return {entity: JournalHead(*head) for entity, *head in rows}


def alert_time(connection: Connection, entity: str) -> int | None:
    """The time that the entity's stream has reached."""
    time: int | None = connection.scalar(select(heads.c.alert_time).filter_by(entity=entity))
    return time


def append(
    connection: Connection, writer: str, added: Mapping[str, tuple[int, bytes]], now: datetime
) -> dict[str, JournalHead]:
    """`added` has each entity's alert time and blob."""
    if not added:
        return {}
    first = {"epoch": secrets.token_hex(8), "position": 1, "written": now}
    # One order of rows for every writer, or two of them could deadlock.
    moved = [first | {"entity": name, "alert_time": added[name][0]} for name in sorted(added)]
    rows = connection.execute(_moving(connection.dialect.name), moved)
    new = {name: JournalHead(*head) for name, *head in rows}
    entries = [(name, head.position, writer, *added[name]) for name, head in new.items()]
    bulk.execute(connection, _INSERT, entries)
    return new


def entries(connection: Connection, entity: str, after: int = 0) -> list[JournalEntry]:
    query = select(*(journal.c[name] for name in JournalEntry._fields)).filter_by(entity=entity)
    rows = connection.execute(query.where(journal.c.position > after).order_by("position"))
    return [JournalEntry(*row) for row in rows]


def long(connection: Connection) -> list[str]:
    """The entities whose entries are due to be folded into a snapshot."""
    size = sql.func.sum(sql.func.length(journal.c.blob))
    query = select(journal.c.entity).where(journal.c.writer.is_not(None)).group_by("entity")
    due = (sql.func.count() > _MOST_ENTRIES) | (size > _MOST_BYTES)
    return list(connection.scalars(query.having(due)))


def put_snapshot(connection: Connection, entity: str, head: JournalHead, blob: bytes) -> None:
    """Nothing happens if the journal was deleted since `head` was read."""
    same = select(heads.c.epoch).filter_by(entity=entity).with_for_update()
    if connection.scalar(same) == head.epoch:
        own = journal.c.entity == entity
        last = journal.update().where(own, journal.c.position == head.position)
        connection.execute(last.values(writer=None, blob=blob))
        connection.execute(journal.delete().where(own, journal.c.position < head.position))


def prune(connection: Connection, entity: str, before: datetime) -> None:
    """All of it, if the entity has had no alert since `before`."""
    idle = heads.delete().where(heads.c.entity == entity, heads.c.written < before)
    if connection.execute(idle).rowcount:
        connection.execute(journal.delete().filter_by(entity=entity))


@cache
def _moving(dialect: str) -> sql.Executable:
    insert = insert_for(dialect, heads)
    moved = {name: insert.excluded[name] for name in ("alert_time", "written")}
    either = insert.on_conflict_do_update(
        index_elements=["entity"], set_={"position": heads.c.position + 1, **moved}
    )
    return either.returning(heads.c.entity, heads.c.epoch, heads.c.position)
