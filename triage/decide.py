"""The decision table. Every action that soc-triage ever gives comes from here."""

from typing import NamedTuple

from filters.rules import Effect
from triage.verdict import Action, Call, Reason


class Facts(NamedTuple):
    """All that bears on one alert's fate."""

    modelled: bool
    """There is a model for this kind of alert."""
    confusing: bool
    attack: bool
    partial: bool
    novel: bool
    proven: bool
    """Closing it is within the entity's miss budget."""
    audit: bool
    closing: bool
    rule: Effect | None = None
    """What the entity's strongest matching rule asks for."""
    narrow_rule: bool = False


class Decision(NamedTuple):
    verdict: Call
    action: Action
    reason: Reason


def decide(facts: Facts) -> Decision:
    verdict, action, reason = _by_rule(facts, _by_model(facts))
    if action == "close" and facts.audit:
        return Decision(verdict, "review", "audit")
    if action == "close" and not facts.closing:
        return Decision(verdict, "review", "shadow")
    return Decision(verdict, action, reason)


def _by_model(facts: Facts) -> Decision:
    if not facts.modelled:
        return Decision("abstain", "review", "no_model")
    if facts.confusing:
        return Decision("abstain", "review", "confusing_cluster")
    if facts.attack:
        return Decision("attack", "escalate", "classified")
    if facts.partial:
        return Decision("benign", "review", "partial_content")
    if facts.novel:
        return Decision("benign", "review", "novel")
    if not facts.proven:
        return Decision("benign", "review", "unproven")
    return Decision("benign", "close", "classified")


def _by_rule(facts: Facts, decision: Decision) -> Decision:
    action = decision.action
    if facts.rule == "escalate":
        action = "escalate"
    elif facts.rule == "never_close" and action == "close":
        action = "review"
    elif facts.rule == "close" and not facts.partial:
        action = "close" if decision.verdict == "benign" or facts.narrow_rule else action
    return decision if action == decision.action else Decision(decision.verdict, action, "rule")
