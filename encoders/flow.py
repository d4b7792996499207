"""A flow's statistics as signed logarithms, which is all that can be done without a model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alerts.alert import Alert
from alerts.flow import COLUMNS
from encoders.encoded import EVIDENCE_CODES, Encoded
from encoders.kernel import Floats, Hashes
from encoders.key import Key
from encoders.siphash import hash_strings, hash_text
from encoders.text import Text

VERSION = 1
"""Stored in every bundle. A change to the columns, or to their scale or bins, needs a new one."""

LIMIT = 24.0
"""Logarithms are cut here, at 2.6e10: seven hours in microseconds, or 26 GB."""


@dataclass(frozen=True)
class EncodedFlows(Encoded):
    logs: Floats
    """A row for each flow and a column for each of `COLUMNS`; NaN where the flow has no value."""


def encode(key: Key, alerts: Sequence[Alert]) -> EncodedFlows:
    values = statistics_of(alerts)
    logs = signed_log(values)
    rules = hash_strings(key, [alert.details.rule_id or "" for alert in alerts])
    text = Text.of([b""] * len(alerts))
    prints = _hash_rows(key, values)
    rules *= np.array([bool(alert.details.rule_id) for alert in alerts], np.uint64)
    evidence = np.full(len(alerts), EVIDENCE_CODES["flow"])
    return EncodedFlows(text, prints, rules, evidence, None, logs)


def statistics_of(alerts: Sequence[Alert]) -> np.ndarray:
    packed = b"".join([alert.content for alert in alerts])
    return np.frombuffer(packed, "<f8").reshape(len(alerts), len(COLUMNS))


def signed_log(values: np.ndarray) -> Floats:
    logs: Floats = np.copysign(np.log1p(np.abs(values)), values).astype(np.float32)
    return logs.clip(-LIMIT, LIMIT)


def _hash_rows(key: Key, rows: np.ndarray) -> Hashes:
    data = np.ascontiguousarray(rows).view(np.uint8)
    return hash_text(key, Text(data.flatten(), np.arange(len(rows) + 1) * data.shape[1]))
