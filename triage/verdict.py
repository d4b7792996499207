"""The verdict record: what the model says of an alert, and what the SOC should do."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from alerts.alert import Details, Evidence

Call = Literal["attack", "benign", "abstain"]
Action = Literal["escalate", "review", "close"]
Reason = Literal[
    "no_model",
    "confusing_cluster",
    "unfamiliar",
    "classified",
    "partial_content",
    "novel",
    "unproven",
    "rule",
    "audit",
    "shadow",
    "known",
    "burst",
    "incident",
]
Trigger = Literal["escalation", "burst", "new_rule"]


class Source(Struct, frozen=True, gc=False):
    topic: str
    partition: int
    offset: int


class Verdict(Struct, gc=False):
    id: str
    entity: str
    time: str | None
    verdict: Call
    action: Action
    reason: Reason
    audit: bool
    p_attack: float | None
    zds: float | None
    risk: float | None
    family: str | None
    evidence: Evidence
    alert: Details
    case: str
    model: str | None
    profile: str | None
    pattern: str | None = None
    """Shared by alerts of one rule, kind of evidence, host and shape of content."""
    incident: str | None = None
    trigger: Trigger | UnsetType = UNSET
    """Why the alert opened or prolonged its incident, if it did."""
    rule: str | UnsetType = UNSET
    """The id of the entity's rule that set the action."""
    extra: dict[str, Any] | UnsetType = UNSET
    zds_parts: dict[str, float] | UnsetType = UNSET
    """What `zds` is fused from, if that was asked for."""
    source: Source | UnsetType = UNSET
    """Where in Kafka the alert was. The worker fills it in."""

    @property
    def would_close(self) -> bool:
        """Closed, or kept open only by the audit draw or because closing is off."""
        return self.action == "close" or self.reason in ("shadow", "audit")
