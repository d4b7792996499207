"""Queries that list and count cases."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sql
from sqlalchemy import Connection, select

from alerts.alert import Severity
from service.store import cases as store
from service.store import links
from service.store.cases import cases
from service.store.substrings import holds_any
from triage.cases import tags
from triage.cases.case import Case, CaseStatus, Lane
from triage.cases.incident import SEVERITIES

Order = Literal["risk", "recent", "count", "severity", "time"]
Clock = Literal["arrival", "alert"]

_ORDERS = {
    "risk": (cases.c.rank,),
    "recent": (cases.c.last_seen,),
    "count": (cases.c["count"],),
    "severity": (cases.c.severity, cases.c.rank),
    "time": (cases.c.last_alert,),
}


@dataclass(frozen=True)
class CaseSearch:
    """Finds the cases that meet every condition given."""

    entity: str | None = None
    status: CaseStatus | None = None
    lane: Lane | None = None
    rule_id: str | None = None
    rule: str | None = None
    """A rule's id, or a part of its name."""
    addresses: Collection[str] = ()
    """Any one of these addresses, networks or host names, in any role."""
    user: str | None = None
    reason: str | None = None
    family: str | None = None
    severity: Severity | None = None
    """This or worse."""
    since: float | None = None
    until: float | None = None
    clock: Clock = "arrival"
    incident: str | None = None
    folded: bool | None = None
    assignee: str | None = None
    """Empty for nobody."""
    investigating: bool | None = None
    among: tuple[str, ...] | None = None
    """Of any of these entities."""


def find(
    connection: Connection, search: CaseSearch, order: Order, limit: int, offset: int = 0
) -> list[Case]:
    query = select(cases.c.id).where(*_conditions(connection, search))
    query = query.order_by(*map(sql.desc, _ORDERS[order]), cases.c.id).limit(limit).offset(offset)
    ids = connection.scalars(query).all()
    found = store.load(connection, ids)
    return [found[case_id] for case_id in ids]


def count(connection: Connection, search: CaseSearch) -> int:
    query = select(sql.func.count()).select_from(cases).where(*_conditions(connection, search))
    return connection.execute(query).scalar_one()


def _conditions(connection: Connection, search: CaseSearch) -> Iterator[sql.ColumnElement[bool]]:
    for column in ("entity", "status", "lane", "rule_id", "folded", "investigating"):
        if (value := getattr(search, column)) is not None:
            yield cases.c[column] == value
    if search.among is not None:
        yield cases.c.entity.in_(search.among)
    if search.assignee is not None:
        yield cases.c.assignee == (search.assignee or None)
    if search.severity:
        yield cases.c.severity >= SEVERITIES.index(search.severity)
    suffix = "seen" if search.clock == "arrival" else "alert"
    if search.since is not None:
        yield cases.c[f"last_{suffix}"] >= search.since
    if search.until is not None:
        yield cases.c[f"first_{suffix}"] <= search.until
    if search.rule:
        named = cases.c.rule_name.icontains(search.rule, autoescape=True)
        yield (cases.c.rule_id == search.rule) | named
    if search.incident:
        among = (search.entity,) if search.entity else search.among
        ids = links.case_ids(connection, search.incident, among)
        # They go into the statement's text, since there may be more than it has room to bind.
        yield cases.c.id.in_(sql.bindparam("linked", ids, sql.Text, literal_execute=True))
    yield from _by_tags(search)


def _by_tags(search: CaseSearch) -> Iterator[sql.ColumnElement[bool]]:
    def tagged(*texts: str) -> sql.ColumnElement[bool]:
        return holds_any(cases.c.tags, texts)

    for name in filter(None, (search.reason, search.family)):
        yield ~cases.c.blind & tagged(tags.line(tags.of_opinion(name)))
    if search.addresses:
        texts = [text for address in search.addresses for text in tags.sought(address)]
        yield tagged(*texts, tags.UNLISTED_ADDRESS)
    if search.user:
        yield tagged(tags.line(tags.of_user(search.user)), tags.UNLISTED_USER)
