"""Leases, by which one process among many takes a turn at a job."""

from datetime import datetime

from sqlalchemy import Column, Connection, Table, Text, select

from service.store.database import upsert
from service.store.schema import Moment, metadata

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("until", Moment, nullable=False),
)


def free(connection: Connection, name: str, now: datetime) -> bool:
    until = connection.scalar(select(leases.c.until).filter_by(name=name))
    return until is None or until <= now


def take(connection: Connection, name: str, holder: str, now: datetime, until: datetime) -> bool:
    insert = upsert(connection, leases).values(name=name, holder=holder, until=until)
    statement = insert.on_conflict_do_update(
        index_elements=["name"],
        set_={"holder": holder, "until": until},
        where=leases.c.until <= now,
    )
    return connection.execute(statement.returning(leases.c.name)).first() is not None


def extend(connection: Connection, name: str, holder: str, until: datetime) -> None:
    connection.execute(leases.update().filter_by(name=name, holder=holder).values(until=until))
