"""An alert, whichever sensor raised it."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

Kind = Literal["payload", "flow"]
Evidence = Literal["payload", "rebuilt", "metadata", "flow"]
Severity = Literal["info", "low", "medium", "high", "critical"]

KINDS: tuple[Kind, ...] = ("payload", "flow")


class Details(Struct, frozen=True, gc=False):
    """What the sensor said about an alert. Verdicts repeat it, so it never holds content."""

    format: str
    rule_id: str | None = None
    rule_name: str | None = None
    severity: Severity | None = None
    sensor: str | None = None
    src_ip: str | None = None
    src_port: int | None = None
    dest_ip: str | None = None
    dest_port: int | None = None
    proto: str | None = None
    flow_id: str | None = None


class Alert(Struct, frozen=True, gc=False):
    id: str
    entity: str
    details: Details
    evidence: Evidence
    content: bytes = b""
    """The payload, the text rebuilt in its place, or a flow's packed statistics."""
    time: str | None = None
    """The sensor's time in UTC, always spelt like `2026-01-02T03:04:05.678Z`, so it sorts."""
    partial: bool = False
    """The content was cut, or its body not logged."""
    extra: dict[str, Any] | None = None
    """What the reader hands on to the verdict: chosen envelope fields, notes on a guessed time."""

    @property
    def kind(self) -> Kind:
        return _kind(self.evidence)


def kinds_of(alerts: Sequence[Alert]) -> set[Kind]:
    return set(map(_kind, {alert.evidence for alert in alerts}))


def _kind(evidence: Evidence) -> Kind:
    return "flow" if evidence == "flow" else "payload"
