"""Occurrences: a case's alerts by hour and parties, each with its most urgent alert.

They give a search by address that address's own alerts, and an incident its timeline.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from hashlib import blake2b
from typing import Any

import sqlalchemy as sql
from msgspec import msgpack
from sqlalchemy import BigInteger, Column, Connection, Double, Table, Text, select

from alerts.alert import Alert
from service.store import bulk
from service.store.cases import cases, of_a_case
from service.store.schema import AnyText, Serial, metadata
from service.store.substrings import holds_any
from triage.cases.incident import Occurrence
from triage.cases.update import Candidate, KeptAlert, pack, unpack

HOUR = 3600
MOST_OF_A_CASE = 20_000

occurrences = Table(
    "occurrences",
    metadata,
    Column("position", Serial, primary_key=True),
    Column("entity", AnyText, nullable=False),
    Column("case_id", AnyText, nullable=False),
    Column("key", BigInteger, nullable=False),
    Column("hour", BigInteger, nullable=False),
    *(Column(name, AnyText) for name in ("source", "destination", "host", "user", "incident")),
    Column("earlier", sql.Boolean, nullable=False),
    Column("first_alert", Double, nullable=False),
    Column("last_alert", Double, nullable=False),
    Column("arrived", Double, nullable=False),
    Column("count", BigInteger, nullable=False),
    Column("number", BigInteger, nullable=False),
    Column("urgency", Double, nullable=False),
    Column("reason", Text, nullable=False),
    Column("tags", AnyText, nullable=False),
    Column("alert", sql.LargeBinary, nullable=False),
    of_a_case(),
    sql.Index(None, "key"),
    sql.Index(None, "case_id", "hour"),
    sql.Index(None, "entity", "hour"),
    sql.Index(None, "incident", "entity", "tags"),
)

_column = occurrences.c
_NEW = [name for name in _column.keys() if name != "position"]  # noqa: SIM118
_INSERT = "INSERT INTO occurrences ({}) VALUES ({})".format(
    ", ".join(f'"{name}"' for name in _NEW), ", ".join("?" * len(_NEW))
)
_GROW = """UPDATE occurrences SET count = count + ?,
    first_alert = CASE WHEN first_alert < ? THEN first_alert ELSE ? END,
    last_alert = CASE WHEN last_alert > ? THEN last_alert ELSE ? END WHERE position = ?"""
_REPLACE = """UPDATE occurrences SET number = ?, urgency = ?, reason = ?, alert = ?
    WHERE position = ?"""
_FIELDS = [_column[name] for name in Occurrence.__struct_fields__]
_BY_KEY = select(_column["key"], _column.case_id, _column.position, _column.urgency).where(
    _column["key"].in_(sql.bindparam("keys", expanding=True)), ~_column.earlier
)
_ADDRESSES = (
    select(
        _column.case_id,
        sql.func.coalesce(_column.source, ""),
        sql.func.coalesce(_column.destination, _column.host, ""),
        _column["count"],
    )
    .where(
        _column.incident.in_(sql.bindparam("incidents", expanding=True, type_=Text)),
        # Hidden from the planner, which must take the index on `incident`.
        sql.func.coalesce(_column.entity, "") == sql.bindparam("entity"),
        sql.func.coalesce(_column.case_id, "").in_(
            sql.bindparam("ids", expanding=True, type_=Text)
        ),
    )
    .limit(4000)
)
"""Its limit bounds the work on a flood, of which a notice names only a few addresses anyway."""
_FEW = 20
"""Up to this many values are named in a query. With more, it reads a little too much."""


def add(connection: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
    """Each row has every column but the first."""
    bulk.execute(connection, _INSERT, rows)


def grow(connection: Connection, more: Sequence[tuple[int, int, float, float]]) -> None:
    """Each is a position, and the count, first time and last time of further alerts."""
    rows = [(count, first, first, last, last, at) for at, count, first, last in more]
    bulk.execute(connection, _GROW, rows)


def replace_alerts(connection: Connection, worse: Sequence[tuple[int, int, Candidate]]) -> None:
    """Each is a position, a more urgent alert's number in its case, and that alert."""
    rows = [(number, new.urgency, new.reason, pack(new.kept), at) for at, number, new in worse]
    bulk.execute(connection, _REPLACE, rows)


def key_of(case_id: str, hour: int, *parties_and_incident: str | None) -> int:
    packed = msgpack.encode((case_id, hour, *parties_and_incident))
    return int.from_bytes(blake2b(packed, digest_size=8).digest(), signed=True)


def existing(
    connection: Connection, keys: Sequence[int]
) -> dict[tuple[int, str], tuple[int, float]]:
    """The position and urgency of those that further alerts may join, by key and case."""
    found = (connection.execute(_BY_KEY, {"keys": part}).all() for part in bulk.in_parts(keys))
    return {(key, case): (at, urgency) for rows in found for key, case, at, urgency in rows}


def by_case_and_hour(
    connection: Connection, ids: Collection[str], hours: Collection[int]
) -> Counter[tuple[str, int]]:
    keys = (_column.case_id, _column.hour)
    during = _column.hour.between(min(hours), max(hours))
    query = select(*keys, sql.func.count()).where(_column.case_id.in_(ids), during).group_by(*keys)
    return Counter({(case, hour): n for case, hour, n in connection.execute(query)})


def in_hour(connection: Connection, entity: str, hour: int) -> int:
    query = select(sql.func.count()).select_from(occurrences).filter_by(entity=entity, hour=hour)
    return connection.execute(query).scalar_one()


def loose(
    connection: Connection, entity: str, hours: Collection[int], names: Collection[str]
) -> list[Occurrence]:
    """Those of these hours that are in no incident and have a party of one of these names."""
    parties = (_column.source, _column.destination, _column.host, _column.user)
    query = select(*_FIELDS).where(
        _column.entity == entity,
        _column.hour.in_(hours),
        # Hidden from the planner, which would else take the index on `incident`.
        sql.func.coalesce(_column.incident, "") == "",
    )
    if len(names) <= _FEW:
        query = query.where(sql.or_(*(party.in_(names) for party in parties)))
    return _read(connection, query.order_by(_column.last_alert.desc(), _column.position))


def assign(connection: Connection, gathered: Sequence[Occurrence]) -> None:
    rows = [(one.incident, one.earlier, one.position) for one in gathered]
    statement = "UPDATE occurrences SET incident = ?, earlier = ? WHERE position = ?"
    bulk.execute(connection, statement, rows)


def of_incident(
    connection: Connection, entity: str, incident: str, limit: int
) -> tuple[list[Occurrence], int]:
    """Each case's most urgent, then each one's next, and so on; and how many there are in all."""
    order = (_column.urgency.desc(), _column.position)
    turn = sql.func.row_number().over(partition_by=_column.case_id, order_by=order)
    own = select(*_FIELDS).filter_by(incident=incident, entity=entity)
    found = _read(connection, own.order_by(turn, *order).limit(limit))
    if len(found) < limit:
        return found, len(found)
    return found, connection.execute(own.with_only_columns(sql.func.count())).scalar_one()


def addresses(
    connection: Connection, entity: str, incidents: Collection[str], ids: Collection[str]
) -> Sequence[tuple[str, str, str, int]]:
    """The case, source, target and count of these cases' alerts in these incidents."""
    if not incidents:
        return []
    named = {"entity": entity, "incidents": list(incidents), "ids": list(ids)}
    return [*map(tuple, connection.execute(_ADDRESSES, named).all())]


def of_case(
    connection: Connection,
    entity: str,
    case_id: str,
    limit: int,
    *,
    tags: Collection[str] = (),
    without_tags: Collection[str] = (),
    incident: str | None = None,
    numbers: Collection[int] | None = None,
    after: int = 0,
) -> list[Occurrence]:
    """The most urgent first, and of equals the latest. `tags` are as `tags.sought` gives them."""
    query = select(*_FIELDS).where(_column.case_id == case_id, _of(entity), _column.number > after)
    if tags:
        query = query.where(tagged(tags))
    if without_tags:
        query = query.where(~tagged(without_tags))
    if incident:
        query = query.filter_by(incident=incident)
    if numbers is not None:
        query = query.where(_column.number.in_(numbers))
    order = (_column.urgency.desc(), _column.position.desc())
    return _read(connection, query.order_by(*order).limit(limit))


def alerts(connection: Connection, found: Collection[Occurrence]) -> dict[int, KeptAlert]:
    """By position."""
    query = select(_column.position, _column.alert)
    chosen = query.where(_column.position.in_([one.position for one in found]))
    return {position: unpack(packed) for position, packed in connection.execute(chosen)}


def latest_alerts(
    connection: Connection, ids: Collection[str], tags: Collection[str]
) -> dict[str, Alert]:
    """For each of these cases, the alert of its last occurrence that has one of these tags."""
    last = select(sql.func.max(_column.position)).where(_column.case_id.in_(ids), tagged(tags))
    query = select(_column.case_id, _column.alert)
    chosen = query.where(_column.position.in_(last.group_by(_column.case_id)))
    return {case_id: unpack(packed).alert for case_id, packed in connection.execute(chosen)}


def closed_case(
    connection: Connection, entity: str, time: float, rule_id: str | None, tags: Collection[str]
) -> str | None:
    """A closed case or audit draw of this rule that had an alert with all these tags that hour."""
    query = select(_column.case_id).filter_by(entity=entity, hour=int(time // HOUR)).join(cases)
    query = query.where(cases.c.lane.in_(("close", "audit")), cases.c.rule_id == rule_id)
    query = query.where(*(tagged([text]) for text in tags))
    return connection.scalars(query.order_by(cases.c.lane.desc()).limit(1)).first()


def tagged(tags: Collection[str]) -> sql.ColumnElement[bool]:
    return holds_any(_column.tags, tags)


def revise(connection: Connection, revised: Sequence[tuple[float, bytes, int, int]]) -> None:
    """Each is a new urgency and packed alert, for the position if it still has that number."""
    statement = "UPDATE occurrences SET urgency = ?, alert = ? WHERE position = ? AND number = ?"
    bulk.execute(connection, statement, revised)


def prune(connection: Connection, entity: str, before: datetime, most: int) -> None:
    """Drop the old, then the oldest past each bound. Those of incidents go last."""
    own = _column.entity == entity
    connection.execute(occurrences.delete().where(own, _column.arrived < before.timestamp()))
    need = (_column.incident.is_(None), _column.position.desc())
    for scope, bound in ((_column.case_id, MOST_OF_A_CASE), (None, most)):
        place = sql.func.row_number().over(partition_by=scope, order_by=need).label("place")
        ranked = select(_column.position, place).where(own).subquery()
        excess = select(ranked.c.position).where(ranked.c.place > bound)
        connection.execute(occurrences.delete().where(_column.position.in_(excess)))


def _of(entity: str) -> sql.ColumnElement[bool]:
    """A test of the entity that the planner cannot take for a reason to use its index."""
    return sql.func.coalesce(_column.entity, "") == entity


def _read(connection: Connection, query: sql.Select[*tuple[Any, ...]]) -> list[Occurrence]:
    return [Occurrence(*row) for row in connection.execute(query).all()]
