"""The links between incidents and their cases.

One row has all of an incident's, packed. A flood from many sources changes a link with nearly
every alert, and a row for each would cost more than scoring the alert.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import repeat

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Column, Connection, Table, select

from service.store import bulk
from service.store.schema import AnyText, metadata
from triage.cases.case import Case
from triage.cases.incident import Link
from triage.cases.links import LINK, OUTCOMES
from triage.context.table import Rows

IncidentKey = tuple[str, str]
"""An entity and an incident's id."""

links = Table(
    "incident_links",
    metadata,
    *(Column(name, AnyText, primary_key=True) for name in ("entity", "incident")),
    Column("pending", sql.Boolean, nullable=False),
    Column("links", sql.LargeBinary, nullable=False),
    sql.ForeignKeyConstraint(
        ["incident", "entity"], ["incidents.id", "incidents.entity"], ondelete="CASCADE"
    ),
    sql.Index(None, "entity", "pending"),
)

# A change to this, or to the order of `OUTCOMES`, needs a migration.
_STORED = np.dtype(
    [
        *(("case", "<u8"), ("count", "<i8"), ("newest", "<i8"), ("urgency", "<f8")),
        *(("signal", "?"), ("pending", "?"), ("outcome", "u1")),
    ]
)

_PACKED = select(links.c.incident, links.c.links)
_BY_ID = _PACKED.where(
    links.c.entity == sql.bindparam("entity"),
    links.c.incident.in_(sql.bindparam("ids", expanding=True, type_=sql.Text)),
)
_CHANGES = bulk.replacing(links)


def columns_of(connection: Connection, keys: Sequence[IncidentKey]) -> tuple[Rows, list[int]]:
    """The `LINK` of one incident after another, and how many each has."""
    found = _packed(connection, keys)
    each = [found.get(key, b"") for key in keys]
    sizes = [len(packed) // _STORED.itemsize for packed in each]
    return np.frombuffer(b"".join(each), _STORED).astype(LINK), sizes


def save_columns(connection: Connection, by_incident: Mapping[IncidentKey, Rows]) -> None:
    """Each incident's rows take the place of all that it had."""
    rows = [
        (*key, any(own["pending"].tolist()), own.astype(_STORED).tobytes())
        for key, own in by_incident.items()
    ]
    bulk.put(connection, links, rows, _CHANGES)


def of_incidents(connection: Connection, entity: str, ids: Iterable[str]) -> list[Link]:
    found = _packed(connection, [(entity, name) for name in ids])
    return [
        link
        for (_, incident), packed in sorted(found.items())
        for link in _links(entity, repeat(incident), np.frombuffer(packed, _STORED))
    ]


def of_case(connection: Connection, case: Case, limit: int) -> list[Link]:
    """The latest first."""
    sought = sql.literal(int(case.id, 16).to_bytes(8, "little"), sql.LargeBinary)
    is_sqlite = connection.dialect.name == "sqlite"
    find = sql.func.instr if is_sqlite else sql.func.pg_catalog.position
    query = _PACKED.filter_by(entity=case.entity).where(find(links.c.links, sought) > 0)
    found = _among(connection, query, case.entity, [case.id])
    return sorted(found, key=lambda link: (-link.newest, link.incident))[:limit]


def pending(connection: Connection, cases: Collection[Case]) -> dict[str, list[Link]]:
    """By case, those that wait for a decision. The cases are of one entity."""
    by_case: dict[str, list[Link]] = {case.id: [] for case in cases}
    if waiting := [case for case in cases if case.open_incidents]:
        entity, ids = waiting[0].entity, [case.id for case in waiting]
        for link in _among(connection, _PACKED.filter_by(entity=entity, pending=True), entity, ids):
            if link.pending:
                by_case[link.case_id].append(link)
    return by_case


def case_ids(connection: Connection, incident: str, entities: Collection[str] | None) -> list[str]:
    """Of the incident of that name, among these entities or all."""
    query = select(links.c.links).filter_by(incident=incident)
    if entities is not None:
        query = query.where(links.c.entity.in_(entities))
    rows = np.frombuffer(b"".join(connection.scalars(query)), _STORED)
    return [f"{case:016x}" for case in rows["case"].tolist()]


def save(connection: Connection, changed: Collection[Link]) -> None:
    """They must have been stored before."""
    by_incident: dict[IncidentKey, dict[int, Link]] = defaultdict(dict)
    for link in changed:
        by_incident[link.entity, link.incident][int(link.case_id, 16)] = link
    revised = {}
    for key, packed in _packed(connection, by_incident).items():
        rows = revised[key] = np.frombuffer(bytearray(packed), _STORED)
        for place, case in enumerate(rows["case"].tolist()):
            if new := by_incident[key].get(case):
                state = (new.signal, new.pending, OUTCOMES.index(new.outcome))
                rows[place] = (case, new.count, new.newest, new.urgency, *state)
    save_columns(connection, revised)


def drop_cases(connection: Connection, entity: str, ids: Collection[str]) -> None:
    """An incident that is left with no link has no row."""
    if not ids:
        return
    incidents, rows = _unpacked(connection, _PACKED.filter_by(entity=entity))
    touched = set(incidents[np.isin(rows["case"], gone := _numbers(ids))])
    rest = {}
    for key, packed in _packed(connection, [(entity, name) for name in touched]).items():
        own = np.frombuffer(packed, _STORED)
        places = gone.searchsorted(own["case"])
        rest[key] = own[gone.take(places, mode="clip") != own["case"]]
    save_columns(connection, rest)
    empty = sql.func.length(links.c.links) == 0
    connection.execute(links.delete().filter_by(entity=entity).where(empty))


def _packed(connection: Connection, keys: Iterable[IncidentKey]) -> dict[IncidentKey, bytes]:
    by_entity = defaultdict(list)
    for entity, incident in keys:
        by_entity[entity].append(incident)
    return {
        (entity, incident): packed
        for entity, ids in by_entity.items()
        for part in bulk.in_parts(ids)
        for incident, packed in connection.execute(_BY_ID, {"entity": entity, "ids": part}).all()
    }


def _unpacked(connection: Connection, query: sql.Select[str, bytes]) -> tuple[Rows, Rows]:
    """Each link's incident, and the links."""
    found = connection.execute(query).all()
    sizes = [len(packed) // _STORED.itemsize for _, packed in found]
    incidents = np.array([incident for incident, _ in found], object).repeat(sizes)
    return incidents, np.frombuffer(b"".join([packed for _, packed in found]), _STORED)


def _among(
    connection: Connection, query: sql.Select[str, bytes], entity: str, ids: Collection[str]
) -> Iterator[Link]:
    """Of the links in the rows that the query finds, those of these cases."""
    incidents, rows = _unpacked(connection, query)
    own = np.isin(rows["case"], _numbers(ids))
    return _links(entity, incidents[own].tolist(), rows[own])


def _numbers(ids: Iterable[str]) -> Rows:
    return np.array(sorted(int(case_id, 16) for case_id in ids), np.uint64)


def _links(entity: str, incidents: Iterable[str], rows: Rows) -> Iterator[Link]:
    for row, incident in zip(rows.tolist(), incidents, strict=False):
        case, count, newest, urgency, signal, waits, outcome = row
        state = (signal, waits, newest, OUTCOMES[outcome])
        yield Link(incident, entity, f"{case:016x}", count, urgency, *state)
