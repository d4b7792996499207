"""Finds each alert's pattern, and what its entity has said of that."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from encoders.alert_columns import AlertColumns
from encoders.encoded import Encoded
from encoders.kernel import Ints
from encoders.key import Key
from models.concepts.automaton import Hits
from models.concepts.indicators import Indicators
from triage.context.events import events_of
from triage.context.rows import USUAL
from triage.context.table import Rows
from triage.patterns.contents import shapes_of, traits_of
from triage.patterns.known import MATCH, KnownPatterns, consult


class PatternFindings(NamedTuple):
    events: Rows
    usual: Rows
    matches: Rows


def match_patterns(
    key: Key,
    alerts: AlertColumns,
    encoded: Encoded,
    indicators: Indicators,
    hits: Hits,
    groups: Sequence[tuple[KnownPatterns, Ints]],
    now: datetime,
) -> PatternFindings:
    """`groups` has each entity's patterns with its rows."""
    events = events_of(key, alerts, shapes_of(encoded), now)
    usual, matches = np.zeros(len(alerts), USUAL), np.zeros(len(alerts), MATCH)
    wanted = np.zeros(len(alerts), np.bool_)
    for known, rows in groups:
        wanted[rows] = known.patterns.used[0] > 0
    traits = traits_of(encoded, indicators, hits, wanted)
    for known, rows in groups:
        consult(known, rows, events, traits, usual, matches)
    # With neither a time nor an address, alerts that arrive together have nothing else in common.
    nameless = (events["source"] | events["destination"] | events["host"]) == 0
    usual["ignored"] = nameless & (np.diff(alerts.times.offsets) == 0)
    return PatternFindings(events, usual, matches)
