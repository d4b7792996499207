"""Single facts about the whole installation, and the counter that tells processes to look again."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Column, Connection, Table, Text, bindparam, select

from service.store.database import before_commit, notify_after_commit, upsert
from service.store.schema import metadata

facts = Table(
    "facts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)
changes = Table("changes", metadata, Column("count", BigInteger, nullable=False))

STOPPED = "closing stopped"

_VALUE = select(facts.c.value).filter_by(name=bindparam("name"))
_COUNT = select(changes.c.count)
_COUNT_CHANGE = changes.update().values(count=changes.c.count + 1)


def get(connection: Connection, name: str) -> Any:
    return connection.scalar(_VALUE, {"name": name})


def put(connection: Connection, name: str, value: Any) -> None:
    insert = upsert(connection, facts).values(name=name, value=value)
    connection.execute(
        insert.on_conflict_do_update(index_elements=["name"], set_={"value": insert.excluded.value})
    )


def announce(connection: Connection) -> None:
    """The one way in which a change reaches scoring. Call it in the change's own transaction.

    This process follows before the transaction returns, and the others when they next poll.
    """
    before_commit(connection, _COUNT_CHANGE)
    notify_after_commit(connection)


def announcements(connection: Connection) -> int:
    return int(connection.execute(_COUNT).scalar_one())
