"""Drops the cases and incidents that are too old or too many, with all that belongs to them."""

from datetime import datetime

from sqlalchemy import Connection

from service.config.cases import CaseSettings
from service.incidents import status
from service.store import (
    case_statistics,
    cases,
    comments,
    decisions,
    incidents,
    links,
    misses,
    occurrences,
)
from service.store.case_statistics import CaseCounts

_OCCURRENCES_PER_CASE = 4
"""On average: an entity keeps this many times `max_cases`."""


def prune_cases(
    connection: Connection, limits: CaseSettings, entity: str, before: datetime, now: datetime
) -> None:
    cases.hold(connection, [entity])
    lost = CaseCounts()
    dropped = cases.prune(connection, entity, before, limits.max_cases)
    lost.counts["dropped"] = list(dropped.values()).count("open")
    links.drop_cases(connection, entity, dropped)
    _drop_incidents(connection, entity, before, limits.max_cases)
    most = max(_OCCURRENCES_PER_CASE * limits.max_cases, occurrences.MOST_OF_A_CASE)
    occurrences.prune(connection, entity, before, most)
    case_statistics.add(connection, {entity: lost}, now)
    case_statistics.prune(connection, entity, before, now)
    decisions.prune(connection, entity, before)
    comments.prune(connection, entity, before)
    misses.prune(connection, entity, before)


def _drop_incidents(connection: Connection, entity: str, before: datetime, most: int) -> None:
    """A case that waited behind one of them takes its own place in the queue."""
    ids = incidents.expendable(connection, entity, before, most)
    linked = links.of_incidents(connection, entity, ids)
    held = cases.load(connection, list({link.case_id for link in linked}))
    for link in linked:
        case = held[link.case_id]
        case.open_incidents -= link.pending
        case.outside += link.pending
        case.incident = None if case.incident == link.incident else case.incident
    cases.save(connection, held.values())
    incidents.delete(connection, entity, ids)
    status.restate(connection, entity, incidents.abandoned(connection, entity))
