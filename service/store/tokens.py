"""Access tokens. Only their hashes are stored."""

from datetime import datetime
from hashlib import sha256
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Column, Connection, Table, Text, bindparam, select

from service.store.errors import NotFoundError
from service.store.schema import AnyText, Moment, entity_column, metadata

Role = Literal["admin", "analyst", "ingest"]

tokens = Table(
    "tokens",
    metadata,
    Column("id", AnyText, primary_key=True),
    Column("name", AnyText),
    Column("role", Text, nullable=False),
    entity_column(nullable=True),
    Column("created", Moment, nullable=False),
    Column("expires", Moment),
    Column("revoked", Moment),
    Column("digest", Text, nullable=False, unique=True),
)


class Token(Struct, frozen=True):
    id: str
    name: str | None
    role: Role
    entity: str | None
    """The only entity that it reaches, or None for all."""
    created: datetime
    expires: datetime | None
    revoked: datetime | None = None

    @property
    def actor(self) -> str:
        """How the audit trail names whoever holds it."""
        return f"{self.name} ({self.id})" if self.name else f"{self.role} token {self.id}"

    def sees(self, entity: str) -> bool:
        return self.entity in (None, entity)

    def valid(self, now: datetime) -> bool:
        return self.revoked is None and (self.expires is None or now < self.expires)


_TOKENS = select(*(tokens.c[field] for field in Token.__struct_fields__))
_BY_DIGEST = _TOKENS.where(tokens.c.digest == bindparam("digest"))


def add(connection: Connection, token: Token, secret: str) -> None:
    connection.execute(tokens.insert(), {**asdict(token), "digest": _digest(secret)})


def find(connection: Connection, secret: str) -> Token | None:
    row = connection.execute(_BY_DIGEST, {"digest": _digest(secret)}).first()
    return Token(*row) if row else None


def every(connection: Connection, **equal: str) -> list[Token]:
    query = _TOKENS.filter_by(**equal).order_by("created", "id")
    return [Token(*row) for row in connection.execute(query)]


def get(connection: Connection, token_id: str) -> Token:
    for token in every(connection, id=token_id):
        return token
    raise NotFoundError("there is no such token")


def end(connection: Connection, token_id: str, **when: datetime) -> None:
    """Set its `revoked` or its `expires`."""
    connection.execute(tokens.update().filter_by(id=token_id).values(**when))


def prune(connection: Connection, before: datetime) -> None:
    ended = (tokens.c.revoked < before) | (tokens.c.expires < before)
    connection.execute(tokens.delete().where(ended))


def _digest(secret: str) -> str:
    # A secret is 256 random bits, so a slow hash would add nothing.
    return sha256(secret.encode(errors="replace")).hexdigest()
