"""The order of the queue. Where no label speaks for an alert, all that is known of it does."""

from collections.abc import Sequence

import numpy as np

from alerts.alert import Alert, Severity
from encoders.alert_columns import AlertColumns
from encoders.encoded import Encoded
from encoders.kernel import Floats, Ints
from encoders.key import Key
from encoders.payload import EncodedPayloads
from models import values
from models.concepts.automaton import Hits
from models.concepts.indicators import ENOUGH, Indicators
from models.starter.weights import starter_weights
from triage.assessment import chance_of

# What each sign alone makes the risk. They are model-chosen: nothing was fitted.
_OF_SEVERITY: dict[Severity | None, float] = {
    "info": 0.0,
    "low": 0.08,
    None: 0.15,
    "medium": 0.2,
    "high": 0.45,
    "critical": 0.7,
}
_OF_INDICATOR = 0.3
_OF_A_NEW_RULE = 0.3


def labelled_risk(p_attack: Floats, zds: Floats, weight: float) -> Floats:
    """`weight` is the model's `risk_weight`."""
    return np.asarray(weight * p_attack + (1 - weight) * zds, np.float32)


def unlabelled_risk(
    alerts: Sequence[Alert], p_attack: Floats, indicators: Indicators, hits: Hits, earlier: Ints
) -> Floats:
    """The chance that any one sign is right. `earlier` counts each rule's past alerts."""
    severity = AlertColumns.of(alerts).severity.each(_OF_SEVERITY.__getitem__, float)
    _, strength = indicators.leaders(hits, np.arange(len(alerts)), indicators.weights)
    indicated = _OF_INDICATOR * np.minimum(strength / ENOUGH, 1)
    rarity = _OF_A_NEW_RULE / (1 + np.log1p(earlier))
    risk = 1 - (1 - p_attack) * (1 - severity) * (1 - indicated) * (1 - rarity)
    return np.asarray(risk, np.float32)


def starter_chance(key: Key, encoded: Encoded) -> Floats:
    """That each alert attacks, by the starter alone. It is 0 for one without content."""
    if not isinstance(encoded, EncodedPayloads) or not len(encoded.fields.names):
        return np.zeros(len(encoded.fingerprints), np.float32)
    logits = values.logits_of(encoded.windows, starter_weights(key))
    logits[encoded.firsts[-1] :] = -np.inf  # The starter knows no rule.
    return chance_of(logits[values.worst(*encoded.bags, logits)])
