"""What is kept of a scored batch. REST and the worker both come through here."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection

from alerts.alert import Alert
from service.operations import grouping
from service.operations.context import Context
from service.store import closures, coverage, entities
from triage.verdict import Verdict


def record(
    context: Context,
    connection: Connection,
    alerts: Sequence[Alert],
    verdicts: Sequence[Verdict],
    now: datetime,
) -> set[str]:
    """Returns the entities of which nothing was kept: deleted, or new and past the limit."""
    names = {alert.entity for alert in alerts}
    refused = names - entities.admit(connection, names, now, context.settings.max_entities)
    if refused:
        alerts = [alert for alert in alerts if alert.entity not in refused]
        verdicts = [verdict for verdict in verdicts if verdict.entity not in refused]
    coverage.add(connection, verdicts, now)
    closed = defaultdict(list)
    for alert, verdict in zip(alerts, verdicts, strict=True):
        if verdict.action == "close" or verdict.reason == "audit":
            closed[alert.entity, verdict.action != "close"].append(alert)
    for (entity, audited), own in closed.items():
        closures.add(connection, entity, own, audited, now)
    grouping.file(connection, context.settings, alerts, verdicts, now)
    return refused
