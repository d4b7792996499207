"""Storing what is kept of scored alerts. REST and the worker both come through here."""

from datetime import datetime

from sqlalchemy import Connection

from service.cases import ingest
from service.entities.policy import require_room
from service.results.summary import ScoredSummary
from service.runtime.context import Context
from service.store import closed_alerts, coverage, entities, patterns, reports, rules


def record_request(context: Context, summary: ScoredSummary) -> None:
    """All of it is stored, or an error says why none is."""
    with context.database.write() as connection:
        if refused := record(context, connection, summary, context.now()):
            require_room(context, connection, refused)


def record(
    context: Context, connection: Connection, summary: ScoredSummary, now: datetime
) -> set[str]:
    """Returns the entities of which nothing was kept: deleted, or new and past the limit."""
    names = summary.entities
    refused = names - entities.admit(connection, names, now, context.settings.max_entities)
    kept = summary.without(refused)
    coverage.add(connection, kept.outcomes, now)
    for (entity, audited), traces in kept.closed.items():
        closed_alerts.add(connection, entity, bytes(traces), audited, now)
    ingest.file(connection, context.settings, kept.cases, kept.zds.keys(), now)
    reports.count(connection, kept.by_sensor_rule, now)
    patterns.count(connection, kept.known)
    rules.count_hits(connection, kept.rule_hits, now)
    return refused
