"""Incidents. Their cases are in `links`, and their timelines in `occurrences`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sql
from msgspec.structs import astuple
from sqlalchemy import BigInteger, Boolean, Column, Connection, Double, Table, Text, select

from alerts.alert import Severity
from service.store import bulk
from service.store.errors import NotFoundError
from service.store.links import links
from service.store.occurrences import occurrences, tagged
from service.store.schema import AnyText, entity_column, metadata
from triage.cases import tags
from triage.cases.case import DISMISSALS
from triage.cases.incident import SEVERITIES, Incident

IncidentOrder = Literal["risk", "recent", "count", "severity"]

_MOST_RELEASED = 10_000

incidents = Table(
    "incidents",
    metadata,
    Column("id", AnyText, primary_key=True),
    entity_column(primary_key=True),
    Column("cause", Text, nullable=False),
    *(Column(name, AnyText) for name in ("source", "host", "user")),
    *(
        Column(n, Double, nullable=False)
        for n in ("opened", "last_seen", "first_alert", "last_alert")
    ),
    Column("status", Text, nullable=False),
    *(
        Column(name, BigInteger, nullable=False)
        for name in ("version", "count", "cases", "signals")
    ),
    Column("risk", Double, nullable=False),
    *(Column(name, AnyText) for name in ("rule_id", "title", "family", "severity", "outcome")),
    Column("assignee", AnyText),
    Column("investigating", Boolean, nullable=False),
    Column("rank", Double, nullable=False),
    sql.Index(None, "entity", "status"),
    sql.Index(None, "entity", "opened"),
)


def of_an_incident() -> sql.ForeignKeyConstraint:
    return sql.ForeignKeyConstraint(
        ["incident", "entity"], [incidents.c.id, incidents.c.entity], ondelete="CASCADE"
    )


_INCIDENTS = select(*(incidents.c[name] for name in Incident.__struct_fields__))
_BY_ID = _INCIDENTS.where(incidents.c.id.in_(sql.bindparam("ids", expanding=True, type_=Text)))
_INCIDENT_CHANGES = bulk.replacing(incidents, "opened")
_SEVERITY = sql.case(
    {name: place for place, name in enumerate(SEVERITIES) if name},
    value=incidents.c.severity,
    else_=0,
)
_ORDERS: dict[str, tuple[sql.ColumnElement[Any], ...]] = {
    "risk": (incidents.c.rank, _SEVERITY),
    "recent": (incidents.c.last_alert,),
    "count": (incidents.c["count"],),
    "severity": (_SEVERITY, incidents.c.rank),
}


@dataclass(frozen=True)
class IncidentSearch:
    among: tuple[str, ...] | None = None
    status: Literal["open", "decided"] | None = None
    address: str | None = None
    severity: Severity | None = None
    """This or worse."""
    assignee: str | None = None
    """Empty for nobody."""
    investigating: bool | None = None
    since: float | None = None
    until: float | None = None
    """Both by the alerts' own time."""


def get(connection: Connection, entity: str, incident_id: str) -> Incident:
    if row := connection.execute(_INCIDENTS.filter_by(id=incident_id, entity=entity)).first():
        return Incident(*row)
    raise NotFoundError(
        f"{entity} has no incident {incident_id!r}: "
        "it has expired, overflowed or is not yet recorded"
    )


def load(connection: Connection, keys: Collection[tuple[str, str]]) -> list[Incident]:
    """Those that exist. Each key is an entity and an incident's id."""
    ids = [incident for _, incident in keys]
    parts = (connection.execute(_BY_ID, {"ids": part}).all() for part in bulk.in_parts(ids))
    found = (Incident(*row) for rows in parts for row in rows)
    return [incident for incident in found if (incident.entity, incident.id) in keys]


def save(connection: Connection, changed: Collection[Incident]) -> None:
    rows = [(*astuple(incident), incident.rank) for incident in changed]
    bulk.put(connection, incidents, rows, _INCIDENT_CHANGES)


def opened_since(connection: Connection, entity: str, since: float) -> int:
    query = select(sql.func.count()).select_from(incidents).filter_by(entity=entity)
    return connection.execute(query.where(incidents.c.opened >= since)).scalar_one()


def released(connection: Connection) -> dict[str, frozenset[str]]:
    """The latest incidents that people called harmless. They keep no further alert open."""
    query = select(incidents.c.entity, incidents.c.id).filter_by(status="decided")
    query = query.where(incidents.c.outcome.in_(DISMISSALS))
    found = defaultdict(set)
    for entity, incident in connection.execute(
        query.order_by(incidents.c.last_seen.desc()).limit(_MOST_RELEASED)
    ):
        found[entity].add(incident)
    return {entity: frozenset(ids) for entity, ids in found.items()}


def find(
    connection: Connection,
    search: IncidentSearch,
    order: IncidentOrder,
    limit: int | None,
    offset: int = 0,
) -> list[Incident]:
    query = _INCIDENTS.where(*_conditions(search))
    query = query.order_by(*map(sql.desc, _ORDERS[order]), incidents.c.id).limit(limit)
    return [Incident(*row) for row in connection.execute(query.offset(offset))]


def count(connection: Connection, search: IncidentSearch) -> int:
    query = select(sql.func.count()).select_from(incidents).where(*_conditions(search))
    return connection.execute(query).scalar_one()


def expendable(connection: Connection, entity: str, before: datetime, most: int) -> list[str]:
    """The old, those whose cases are all gone, and the least needed past `most`."""
    own = select(incidents.c.id).filter_by(entity=entity)
    linked = sql.exists().where(links.c.incident == incidents.c.id, links.c.entity == entity)
    stale = own.where((incidents.c.last_seen < before.timestamp()) | ~linked)
    excess = own.order_by(incidents.c.status.desc(), incidents.c.last_seen.desc()).offset(most)
    return sorted({*connection.scalars(stale), *connection.scalars(excess)})


def abandoned(connection: Connection, entity: str) -> Sequence[str]:
    """Open incidents whose waiting cases have all been dropped."""
    waiting = (links.c.incident == incidents.c.id, links.c.entity == entity, links.c.pending)
    query = select(incidents.c.id).filter_by(entity=entity, status="open")
    return connection.scalars(query.where(~sql.exists().where(*waiting))).all()


def delete(connection: Connection, entity: str, ids: Sequence[str]) -> None:
    for part in bulk.in_parts(ids):
        connection.execute(
            incidents.delete().filter_by(entity=entity).where(incidents.c.id.in_(part))
        )


def _conditions(search: IncidentSearch) -> Iterator[sql.ColumnElement[bool]]:
    for column in ("status", "investigating"):
        if (value := getattr(search, column)) is not None:
            yield incidents.c[column] == value
    if search.among is not None:
        yield incidents.c.entity.in_(search.among)
    if search.assignee is not None:
        yield incidents.c.assignee == (search.assignee or None)
    if search.severity:
        yield incidents.c.severity.in_(SEVERITIES[SEVERITIES.index(search.severity) :])
    if search.since is not None:
        yield incidents.c.last_alert >= search.since
    if search.until is not None:
        yield incidents.c.first_alert <= search.until
    if search.address:
        held = (occurrences.c.incident > "", tagged(tags.sought(search.address)))
        holders = select(occurrences.c.incident, occurrences.c.entity).where(*held)
        yield sql.tuple_(incidents.c.id, incidents.c.entity).in_(holders)
