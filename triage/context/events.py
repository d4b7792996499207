"""Alerts as context and patterns see them: a time, and keyed hashes of who, where and what."""

from collections.abc import Callable, Sequence
from datetime import datetime

import numpy as np

from alerts.alert import Alert
from encoders.alert_columns import AlertColumns
from encoders.calendar import NO_TIME, milliseconds
from encoders.columns import Column, hashed
from encoders.kernel import Hashes
from encoders.key import Key
from encoders.siphash import hash_strings
from triage.context.rows import EVENT
from triage.context.table import Rows
from triage.names import paired


def events_of(key: Key, alerts: Sequence[Alert], shapes: Hashes, now: datetime) -> Rows:
    """No two entities share a hash. An alert with no time happened `now`."""
    columns = AlertColumns.of(alerts)
    scopes = hashed(key, columns.entity)

    def scoped(column: Column[str | None], spell: Callable[[str], str] = str) -> Hashes:
        if not any(column.values):
            return np.zeros(len(columns), np.uint64)
        names = hash_strings(key, [spell(name or "") for name in column.values])
        return np.where(column.each(bool), paired(scopes, names[column.places]), np.uint64(0))

    events = np.zeros(len(columns), EVENT)
    times = milliseconds(*columns.times)
    events["time"] = np.where(times == NO_TIME, int(now.timestamp()), times // 1000)
    # Addresses and hosts share one space of names: a victim is still itself when it is the source.
    events["source"] = scoped(columns.src_ip)
    events["destination"] = destinations = scoped(columns.dest_ip)
    events["host"] = hosts = scoped(columns.host, str.lower)
    events["user"] = scoped(columns.user, lambda user: f"@{user}".lower())
    events["rule"] = rules = paired(scopes, hashed(key, columns.rule))
    evidence = hashed(key, columns.evidence_kind)
    events["topic"] = topics = paired(paired(rules, evidence), paired(hosts, destinations))
    events["pattern"] = paired(topics, shapes)
    return events
