"""Cases. Each has a row that searches scan, a packed body, and its examples."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sql
from msgspec import msgpack
from sqlalchemy import Boolean, Column, Connection, Double, LargeBinary, Table, Text, select

from alerts.alert import Alert
from service.store import bulk
from service.store.case_forms import pack_case, unpack_case
from service.store.database import lock
from service.store.errors import NotFoundError
from service.store.schema import AnyText, entity_column, metadata
from triage.cases.case import Case, CaseStatus, Lane
from triage.cases.incident import SEVERITIES

cases = Table(
    "cases",
    metadata,
    Column("id", AnyText, primary_key=True),
    entity_column(primary_key=True),
    Column("lane", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("rank", Double, nullable=False),
    Column("count", sql.BigInteger, nullable=False),
    Column("first_seen", Double, nullable=False),
    Column("last_seen", Double, nullable=False),
    Column("rule_id", AnyText),
    Column("rule_name", AnyText),
    Column("severity", sql.Integer, nullable=False),
    Column("first_alert", Double, nullable=False),
    Column("last_alert", Double, nullable=False),
    Column("suspicious", Boolean, nullable=False),
    Column("first_source", AnyText),
    Column("blind", Boolean, nullable=False),
    Column("folded", Boolean, nullable=False),
    Column("assignee", AnyText),
    Column("investigating", Boolean, nullable=False),
    # One text that grows. A row for each tag would cost two index writes for each new address.
    Column("tags", AnyText, nullable=False),
    sql.Index(None, "entity", "status", "lane"),
)


def of_a_case() -> sql.ForeignKeyConstraint:
    """Makes a row a case's own: it goes when the case does, and so when its entity does."""
    return sql.ForeignKeyConstraint(
        ["case_id", "entity"], [cases.c.id, cases.c.entity], ondelete="CASCADE"
    )


def _beside_a_case(name: str, *columns: Column[Any]) -> Table:
    key = (Column(column, AnyText, primary_key=True) for column in ("case_id", "entity"))
    return Table(name, metadata, *key, *columns, of_a_case())


bodies = _beside_a_case("case_bodies", Column("body", LargeBinary, nullable=False))
examples = _beside_a_case(
    "examples",
    Column("slot", sql.Integer, primary_key=True),
    Column("alert", LargeBinary, nullable=False),
)

_BY_ID = select(bodies.c.body).where(
    bodies.c.case_id.in_(sql.bindparam("ids", expanding=True, type_=Text))
)
_CASE_CHANGES = (
    bulk.replacing(cases, "lane", "first_seen", "rule_id", "rule_name", "suspicious", "tags")
    + ", tags = CASE WHEN excluded.tags = '' THEN cases.tags ELSE cases.tags || excluded.tags END"
)
_BODY_CHANGES, _EXAMPLE_CHANGES = bulk.replacing(bodies), bulk.replacing(examples)
_encode = msgpack.Encoder().encode
_decode_alert = msgpack.Decoder(Alert).decode


class CaseHead(NamedTuple):
    """What can be read of a case without unpacking it."""

    id: str
    lane: Lane
    rule_id: str | None
    rule_name: str | None
    severity: int
    """A place in `SEVERITIES`."""
    blind: bool

    @classmethod
    def of(cls, case: Case) -> "CaseHead":
        severity = SEVERITIES.index(case.severity)
        return cls(case.id, case.lane, case.rule_id, case.rule_name, severity, case.blind)


_HEADS = select(*(cases.c[name] for name in CaseHead._fields)).where(
    cases.c.id.in_(sql.bindparam("ids", expanding=True, type_=Text))
)


def hold(connection: Connection, entities: Iterable[str]) -> None:
    """Keep other writers away from these entities' cases and incidents until the commit."""
    for entity in sorted(entities):
        lock(connection, f"cases of {entity}")


def load(connection: Connection, ids: Sequence[str]) -> dict[str, Case]:
    """Those that exist. An id is a keyed hash that covers the entity, so it needs no other key."""
    found = (connection.scalars(_BY_ID, {"ids": part}).all() for part in bulk.in_parts(ids))
    return {case.id: case for part in found for case in map(unpack_case, part)}


def heads(connection: Connection, ids: Sequence[str]) -> list[CaseHead]:
    found = (connection.execute(_HEADS, {"ids": part}).all() for part in bulk.in_parts(ids))
    return [CaseHead._make(row) for part in found for row in part]


def get(connection: Connection, entity: str, case_id: str) -> Case:
    body = connection.scalar(select(bodies.c.body).filter_by(case_id=case_id, entity=entity))
    if body is None:
        raise NotFoundError(
            f"{entity} has no case {case_id!r}: it has expired, overflowed or is not yet recorded"
        )
    return unpack_case(body)


def save(
    connection: Connection, changed: Collection[Case], new_tags: Mapping[str, str] | None = None
) -> None:
    """`new_tags` has, by case, the lines to append to its tags."""
    rows = [(*_row(case), new_tags.get(case.id, "") if new_tags else "") for case in changed]
    bulk.put(connection, cases, rows, _CASE_CHANGES)
    packed = [(case.id, case.entity, pack_case(case)) for case in changed]
    bulk.put(connection, bodies, packed, _BODY_CHANGES)


def save_examples(connection: Connection, kept: Iterable[tuple[str, int, Alert]]) -> None:
    """Each is a case's id, a slot and the alert for it."""
    rows = [(case_id, alert.entity, slot, _encode(alert)) for case_id, slot, alert in kept]
    bulk.put(connection, examples, rows, _EXAMPLE_CHANGES)


def alerts_of(connection: Connection, entity: str, ids: Collection[str]) -> dict[str, list[Alert]]:
    """Each case's examples, by slot."""
    query = select(examples.c.case_id, examples.c.alert).order_by(examples.c.slot)
    found: dict[str, list[Alert]] = {case_id: [] for case_id in ids}
    chosen = query.where(examples.c.case_id.in_(list(ids)), examples.c.entity == entity)
    for case_id, alert in connection.execute(chosen):
        found[case_id].append(_decode_alert(alert))
    return found


def begun_since(
    connection: Connection, entity: str, since: float
) -> Iterator[tuple[Lane, bool, str | None, str | None]]:
    """The lane, `suspicious`, rule and first source of each case that began since then."""
    column = cases.c
    query = select(column.lane, column.suspicious, column.rule_id, column.first_source)
    found = connection.execute(query.filter_by(entity=entity).where(column.first_seen >= since))
    return map(tuple, found.all())


def open_ids(connection: Connection, entity: str) -> Sequence[str]:
    return connection.scalars(select(cases.c.id).filter_by(entity=entity, status="open")).all()


def open_by_lane(connection: Connection, names: Collection[str]) -> Iterator[tuple[str, Lane, int]]:
    keys = (cases.c.entity, cases.c.status, cases.c.lane)
    query = select(*keys, sql.func.count()).group_by(*keys)
    chosen = query.where(cases.c.entity.in_(list(names)), cases.c.status == "open")
    return ((entity, lane, number) for entity, _, lane, number in connection.execute(chosen))


def prune(
    connection: Connection, entity: str, before: datetime, most: int
) -> dict[str, CaseStatus]:
    """Drop the old, then the least needed past `most`. Returns the status that each had."""
    own, is_open = cases.c.entity == entity, cases.c.status == "open"
    need = (is_open, is_open & (cases.c.lane == "escalate"), cases.c.last_seen)
    excess = select(cases.c.id).where(own).order_by(*map(sql.desc, need)).offset(most)
    dropped: dict[str, CaseStatus] = {}
    for which in (cases.c.last_seen < before.timestamp(), cases.c.id.in_(excess)):
        gone = cases.delete().where(own, which).returning(cases.c.id, cases.c.status)
        dropped.update(connection.execute(gone).all())
    return dropped


def _row(case: Case) -> tuple[Any, ...]:
    return (
        *(case.id, case.entity, case.lane, case.status, case.rank, case.count),
        *(case.first_seen, case.last_seen, case.rule_id, case.rule_name),
        *(SEVERITIES.index(case.severity), case.first_alert, case.last_alert),
        *(case.suspicious, next(iter(case.sources), None), case.blind, case.folded),
        *(case.assignee, case.investigating),
    )
