"""Alerts of one kind, encoded, beside all that the engine knows of their entities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from encoders.alert_columns import AlertColumns
from encoders.encoded import Encoded
from encoders.kernel import Ints
from encoders.text import numbered
from filters.budget import Bound
from models.bundle import Bundle
from models.concepts.automaton import Hits
from models.concepts.indicators import Indicators
from triage.assessment import Scores, assess
from triage.patterns.known import KnownPatterns
from triage.policy import Policy
from triage.profile import Profile
from triage.streams import messages_of_streams, worst_of


@dataclass(frozen=True)
class EncodedBatch:
    """`owner` indexes the lists that have an item for each entity."""

    alerts: AlertColumns
    encoded: Encoded
    indicators: Indicators
    hits: Hits
    bundle: Bundle | None
    policies: list[Policy]
    profiles: list[Profile | None]
    bounds: list[Bound | None]
    patterns: list[KnownPatterns]

    @property
    def owner(self) -> Ints:
        return self.alerts.entity.places

    def spread(self, by_entity: Sequence[Any], dtype: type | None = None) -> NDArray[Any]:
        return self.alerts.entity.spread(by_entity, dtype)

    def scores(self) -> Scores | None:
        """None if there is no model."""
        if self.bundle is None:
            return None
        bundle, fields = self.bundle, self.encoded.fields
        whole = assess(bundle, self.encoded, self.indicators, self.hits, self.owner, self.profiles)
        if fields is None:
            return whole
        found, rows = messages_of_streams(self.alerts, fields)
        if not found:
            return whole
        messages, (owners, places) = AlertColumns.of(found), numbered(self.owner[rows].tolist())
        encoded, profiles = bundle.encode(messages), [self.profiles[owner] for owner in owners]
        hits = self.indicators.find(encoded.text, messages)
        alone = assess(bundle, encoded, self.indicators, hits, places, profiles)
        return worst_of(whole, alone, rows)
