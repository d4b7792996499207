"""The decision table. Every action that soc-triage ever gives comes from here."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from encoders.columns import Column, distinct_rows
from filters.rules import REACHES, Effect, Reach
from triage.verdict import Action, Call, Reason

Hold = Literal["burst", "incident"]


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
    reach: Reach = "familiar"
    """What that rule may close."""
    known: bool = False
    """It repeats a pattern that the entity's people have dismissed, and holds nothing new."""
    known_noise: bool = False
    """The entity lets such alerts close."""
    hold: Hold | None = None
    """Why its context keeps it open."""
    unfamiliar: bool = False
    """Nothing like it is labelled, and it is no plain attack."""


class Judgement(NamedTuple):
    verdict: Call
    action: Action
    reason: Reason


EFFECTS: tuple[Effect | None, ...] = (None, *get_args(Effect))
HOLDS: tuple[Hold | None, ...] = (None, *get_args(Hold))

_NOT_FLAGS: dict[str, Sequence[Any]] = {"rule": EFFECTS, "reach": REACHES, "hold": HOLDS}
_CHOICES = [_NOT_FLAGS.get(name, (False, True)) for name in Facts._fields]
_SIZES = [len(choices) for choices in _CHOICES]


def decide(facts: Facts) -> Judgement:
    verdict, action, reason = _by_rule(facts, _by_context(facts, _by_pattern(facts)))
    if action == "close" and facts.audit:
        return Judgement(verdict, "review", "audit")
    if action == "close" and not facts.closing:
        return Judgement(verdict, "review", "shadow")
    return Judgement(verdict, action, reason)


def decide_all(facts: Mapping[str, Any]) -> Column[Judgement]:
    """`decide` for a batch.

    `facts` has a column, or one value for all, under the name of each field of `Facts`. A fact
    that is no flag is given as its place in `EFFECTS`, `REACHES` or `HOLDS`.
    """
    codes = np.ravel_multi_index([facts[name] for name in Facts._fields], _SIZES)
    firsts, places = distinct_rows(codes)
    return Column(list(map(_decide_code, codes[firsts].tolist())), places)


@cache
def _decide_code(code: int) -> Judgement:
    places = np.unravel_index(code, _SIZES)
    return decide(Facts(*(each[int(at)] for each, at in zip(_CHOICES, places, strict=True))))


def _by_model(facts: Facts) -> Judgement:
    if not facts.modelled:
        return Judgement("abstain", "review", "no_model")
    if facts.confusing:
        return Judgement("abstain", "review", "confusing_cluster")
    if facts.unfamiliar:
        return Judgement("abstain", "review", "unfamiliar")
    if facts.attack:
        return Judgement("attack", "escalate", "classified")
    if facts.partial:
        return Judgement("benign", "review", "partial_content")
    if facts.novel:
        return Judgement("benign", "review", "novel")
    if not facts.proven:
        return Judgement("benign", "review", "unproven")
    return Judgement("benign", "close", "classified")


def _by_pattern(facts: Facts) -> Judgement:
    """Known noise may close what the model leaves for review, unless it suspects an attack.

    `known` has a test of its own for novelty, against the pattern's labels and not the entity's.
    """
    decision = _by_model(facts)
    objection = facts.partial or (facts.modelled and facts.attack)
    if decision.action != "review" or objection or not facts.known:
        return decision
    return Judgement("benign", "close" if facts.known_noise else "review", "known")


def _by_context(facts: Facts, decision: Judgement) -> Judgement:
    if facts.hold and (decision.action == "close" or decision.reason == "known"):
        return Judgement(decision.verdict, "review", facts.hold)
    return decision


def _by_rule(facts: Facts, decision: Judgement) -> Judgement:
    action = decision.action
    if facts.rule == "escalate":
        action = "escalate"
    elif facts.rule == "never_close" and action == "close":
        action = "review"
    elif facts.rule == "close" and _rule_may_close(facts, _by_model(facts)):
        action = "close"
    return decision if action == decision.action else Judgement(decision.verdict, action, "rule")


def _rule_may_close(facts: Facts, decision: Judgement) -> bool:
    if facts.partial:
        return False
    if decision.action == "escalate" and not facts.closing:
        return False  # In shadow it would drop to review, although no rule is to act yet.
    if decision.reason == "unfamiliar" and not facts.attack:
        return facts.reach != "familiar"
    if decision.verdict != "benign":
        return facts.reach == "any"
    return not facts.novel or facts.reach != "familiar"
