"""One round's updates become one step. Entities are weighed so in a home, and homes between."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from federation import trust
from federation.aggregation import (
    FEWEST_TO_DEFEND,
    MOST_FOR_MEDIAN,
    Doubles,
    average,
    products,
    trimmed_mean,
    trimmed_per_side,
)
from federation.guarding import join_guard_steps
from federation.report import DISTRUSTED_BELOW, Vote
from federation.rule import TrustRule
from federation.trust import Signals
from federation.update import LARGEST_VALUE, Update
from models.guard import GUARD
from models.protocol import Measures, Tensors

Validate = Callable[[Tensors], Measures]
"""Measures some weights on the labels of whoever weighs."""


class Reputation(Struct, frozen=True):
    """What is remembered of a voter between rounds. Tri-LLM starts everyone at 1."""

    measured: float = 1.0
    claimed: float = 1.0


@dataclass(frozen=True)
class Weighing:
    step: Tensors
    votes: list[Vote]
    reputations: dict[str, Reputation]
    defended: bool
    entropy: float
    alignment: float | None


def weigh_updates(
    rule: TrustRule,
    weights: Tensors,
    updates: Mapping[str, Update],
    reputations: Mapping[str, Reputation],
    validate: Validate | None,
) -> Weighing:
    """`updates` have passed `update.check`, and none abstains."""
    voters = sorted(updates)
    tensors = [dict(updates[voter].tensors) for voter in voters]
    guard_steps = [own.pop(GUARD) for own in tensors if GUARD in own]
    labels = np.array([updates[voter].labels for voter in voters], np.float64)
    inner = products(tensors)
    defended = rule == "robust" and len(voters) >= FEWEST_TO_DEFEND
    lengths = np.sqrt(inner.diagonal()) + 1e-12
    clipping = np.minimum(1, float(np.median(lengths) if defended else np.inf) / lengths)
    accuracy, reconstruction = _validated(weights, tensors, validate)
    signals = Signals(accuracy, reconstruction, lengths, trust.agreement(inner))
    before = [reputations.get(voter, Reputation()) for voter in voters]
    measured = trust.smoothed([each.measured for each in before], trust.measured_trust(signals))
    claims = trust.claimed_trust([updates[voter].alignment_loss for voter in voters])
    claimed = trust.smoothed([each.claimed for each in before], claims)

    shares = {
        "robust": measured if defended else labels,
        "fedavg": labels,
        "arc": labels * trust.arc_gate(signals),
        "tri-llm": claimed,
    }[rule]
    step = _defended_step(tensors, measured, clipping) if defended else average(tensors, shares)
    if guard_steps:
        step[GUARD] = join_guard_steps(guard_steps, shares, defended)

    votes = [
        Vote(
            voter,
            updates[voter].labels,
            None if signals.accuracy is None else float(signals.accuracy[at]),
            None if signals.reconstruction is None else float(signals.reconstruction[at]),
            float(signals.distance[at]),
            float(signals.agreement[at]),
            float(measured[at]),
            float(shares[at] / shares.sum()),
        )
        for at, voter in enumerate(voters)
    ]
    now = map(Reputation, measured.tolist(), claimed.tolist())
    return Weighing(
        step,
        votes,
        {**reputations, **dict(zip(voters, now, strict=True))},
        defended,
        trust.entropy(shares),
        trust.alignment(inner),
    )


def moved(weights: Tensors, step: Tensors) -> Tensors:
    return {name: weights[name] + step[name] for name in step}


def _defended_step(updates: list[Tensors], trusts: Doubles, clipping: Doubles) -> Tensors:
    """A distrusted voter is left out, or among few votes for no change: without it, too few might
    remain to outvote a hostile one that the signals cannot see."""
    trusted = trusts >= DISTRUSTED_BELOW
    kept = np.flatnonzero(trusted | (trusted.sum() <= MOST_FOR_MEDIAN))
    scales, cut = (clipping * trusted)[kept], trimmed_per_side(len(kept))
    return trimmed_mean([updates[at] for at in kept], trusts[kept], scales, cut)


def _validated(
    weights: Tensors, updates: list[Tensors], validate: Validate | None
) -> tuple[Doubles, Doubles] | tuple[None, None]:
    """The accuracy and the reconstruction error of each voter's own model.

    Not as it is counted: once clipped, even a reversed update hardly moves a good model.
    """
    if validate is None:
        return None, None
    measures = [validate(moved(weights, update)) for update in updates]
    errors = [each.reconstruction for each in measures]
    return (
        np.nan_to_num([each.accuracy for each in measures]),
        np.nan_to_num(errors, nan=LARGEST_VALUE, posinf=LARGEST_VALUE),
    )
