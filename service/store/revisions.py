"""How far each profile lags behind its entity's labels."""

from collections.abc import Collection
from datetime import datetime

from msgspec import Struct
from sqlalchemy import BigInteger, Column, Connection, Table, Text, select

from alerts.alert import Kind
from service.store.database import upsert
from service.store.schema import AnyText, Moment, entity_column, metadata

revisions = Table(
    "label_revisions",
    metadata,
    entity_column(primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("latest", BigInteger, nullable=False),
    Column("fitted", BigInteger, nullable=False),
    Column("changed", Moment, nullable=False),
    Column("failure", AnyText),
    Column("failed", Moment),
)

_EVERY = select(revisions).order_by("changed", "entity", "kind")
_STALE = _EVERY.where(revisions.c.fitted < revisions.c.latest)


class Revision(Struct, frozen=True):
    entity: str
    kind: Kind
    latest: int
    """Counts the changes to the entity's labels of this kind."""
    fitted: int
    """The count that the live profile was fitted at."""
    changed: datetime
    failure: str | None
    """Why the last refresh failed, if it did."""
    failed: datetime | None

    @property
    def stale(self) -> bool:
        return self.fitted < self.latest


def advance(connection: Connection, keys: Collection[tuple[str, Kind]], now: datetime) -> None:
    if not keys:
        return
    statement = upsert(connection, revisions).on_conflict_do_update(
        index_elements=["entity", "kind"], set_={"latest": revisions.c.latest + 1, "changed": now}
    )
    first = {"latest": 1, "fitted": 0, "changed": now}
    connection.execute(statement, [{"entity": e, "kind": k, **first} for e, k in sorted(keys)])


def every(connection: Connection, **equal: str) -> list[Revision]:
    """Longest unchanged first. Narrow it by `entity` or `kind`."""
    return [Revision(*row) for row in connection.execute(_EVERY.filter_by(**equal))]


def stale(connection: Connection) -> list[Revision]:
    """Longest unchanged first."""
    return [Revision(*row) for row in connection.execute(_STALE)]


def mark_fitted(connection: Connection, revision: Revision) -> None:
    _update(connection, revision, fitted=revision.latest, failure=None, failed=None)


def unfit(connection: Connection, **equal: str) -> None:
    """Make profiles due for a refresh. Narrow it by `entity` or `kind`."""
    connection.execute(revisions.update().filter_by(**equal).values(fitted=0))


def mark_failed(connection: Connection, revision: Revision, failure: str, now: datetime) -> None:
    _update(connection, revision, failure=failure, failed=now)


def _update(connection: Connection, revision: Revision, **columns: object) -> None:
    own = revisions.update().filter_by(entity=revision.entity, kind=revision.kind)
    connection.execute(own.values(**columns))
