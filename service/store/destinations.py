"""Where each entity's notices go, and how the last attempt went."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sql
from sqlalchemy import Column, Connection, Table, Text, select

from service.store.errors import NotFoundError
from service.store.schema import AnyText, Moment, entity_column, metadata

DestinationKind = Literal["webhook", "apprise", "thehive", "jira"]

destinations = Table(
    "destinations",
    metadata,
    Column("id", AnyText, primary_key=True),
    entity_column(index=True),
    Column("kind", Text, nullable=False),
    Column("url", AnyText, nullable=False),
    Column("secret", AnyText, nullable=False),
    Column("options", sql.JSON, nullable=False),
    Column("public_only", sql.Boolean, nullable=False),
    Column("created", Moment, nullable=False),
    Column("next_turn", Moment, nullable=False),
    Column("polled", Moment, nullable=False),
    Column("delivered", Moment),
    Column("failure", AnyText),
    Column("failures", sql.Integer, nullable=False),
    Column("encrypted", Text),
)

_UPDATE = destinations.update().filter_by(id=sql.bindparam("which"))
_CLAIM = _UPDATE.filter_by(next_turn=sql.bindparam("held"))


@dataclass(frozen=True)
class Destination:
    id: str
    entity: str
    kind: DestinationKind
    url: str = field(repr=False)
    """A URL often holds a token, so as stored this is only its scheme and host."""
    secret: str = field(repr=False)
    options: dict[str, Any]
    public_only: bool
    """An admin of only some entities added it, so it may not reach our own network."""
    created: datetime
    next_turn: datetime
    """No process calls it before then: one is at work on it, or it has failed and is resting."""
    polled: datetime
    delivered: datetime | None = None
    failure: str | None = None
    failures: int = 0
    """In a row."""
    encrypted: str | None = field(default=None, repr=False)
    """As stored, the whole URL and the secret; see `service/runtime/encryption.py`."""


def destination_column() -> Column[str]:
    """Makes a row a destination's own: it goes when the destination or its entity does."""
    reference = sql.ForeignKey(destinations.c.id, ondelete="CASCADE")
    return Column("destination", AnyText, reference, nullable=False)


def add(connection: Connection, destination: Destination) -> None:
    connection.execute(destinations.insert(), asdict(destination))


def every(connection: Connection, **equal: str | None) -> list[Destination]:
    query = select(destinations).filter_by(**equal)
    return [Destination(*row) for row in connection.execute(query.order_by("created", "id"))]


def get(connection: Connection, destination_id: str, entity: str | None) -> Destination:
    for found in every(connection, id=destination_id):
        if entity in (None, found.entity):
            return found
    raise NotFoundError(f"there is no destination {destination_id[:40]!r}")


def update(connection: Connection, destination_id: str, **columns: Any) -> None:
    connection.execute(_UPDATE, {"which": destination_id, **columns})


def put_secrets(connection: Connection, of: Destination) -> None:
    update(connection, of.id, url=of.url, secret=of.secret, encrypted=of.encrypted)


def claim(connection: Connection, destination_id: str, held: datetime, until: datetime) -> bool:
    """Move `next_turn` on from `held`. False if another process has, or the destination is gone."""
    moved = {"which": destination_id, "held": held, "next_turn": until}
    return connection.execute(_CLAIM, moved).rowcount == 1


def remove(connection: Connection, destination_id: str) -> None:
    connection.execute(destinations.delete().filter_by(id=destination_id))
