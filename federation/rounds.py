"""A run from round to round. Each step is pure, so a coordinator can store it and start again."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from federation import trust
from federation.report import DISTRUSTED_BELOW, RoundReport
from federation.rule import TrustRule
from federation.statistics import join_statistics
from federation.update import Update
from federation.voters import Voters
from federation.weighing import Reputation, Validate, moved, weigh_updates
from models.bundle import TrainedModel
from models.guard import GUARD
from models.kinds import METHODS
from models.packing import pack, unpack
from models.protocol import Learner, Tensors

MOST_ROUNDS = 25
MOMENTUM = 0.6
PATIENCE = 8
"""Rounds without a gain. The loss hardly shows what is still being learnt about rare strings."""

_LEAST_GAIN = 0.003
_TOLERATED_LOSS = 0.02


class RunProgress(Struct, frozen=True):
    rule: TrustRule
    most_rounds: int
    credited: int
    """The number of labels that the statistics are believed to stand for."""
    labels: dict[str, int]
    """What each voter that has had any say claims to hold."""
    entities: tuple[str, ...] = ()
    """Those of the weighing home that have had any say."""
    rounds: int = 0
    best_round: int = 0
    """The latest whose weights were about as good as any."""
    last_gain: int = 0
    best_losses: dict[str, float] = {}
    reputations: dict[str, Reputation] = {}
    entropies: tuple[float, ...] = ()
    loss_floor: float = 0.0


@dataclass(frozen=True)
class RunState:
    progress: RunProgress
    statistics: Tensors
    weights: Tensors
    velocity: Tensors
    best: Tensors

    @property
    def finished(self) -> bool:
        rounds = self.progress.rounds
        # The weights of one round are judged by the losses that come with the next.
        stalled = rounds - 1 - self.progress.last_gain >= PATIENCE
        return rounds >= self.progress.most_rounds or stalled

    def constants(self, learner: Learner) -> Tensors:
        return learner.constants(self.statistics, self.progress.credited)

    def to_bytes(self) -> bytes:
        return pack(self.progress, **{name: getattr(self, name) for name in _GROUPS})

    @classmethod
    def from_bytes(cls, blob: bytes) -> "RunState":
        progress, groups = unpack(blob, RunProgress)
        return cls(progress, *(groups[name] for name in _GROUPS))


_GROUPS = ("statistics", "weights", "velocity", "best")


def begin(
    learner: Learner,
    rule: TrustRule,
    seed: int,
    statistics: Mapping[str, Update],
    most_rounds: int | None = None,
) -> RunState:
    claims = [statistics[voter] for voter in sorted(statistics)]
    joined = join_statistics(claims, rule == "robust", learner.moments)
    weights = learner.initial(learner.constants(joined.tensors, joined.labels), seed)
    progress = RunProgress(rule, most_rounds or MOST_ROUNDS, joined.labels, _claims(statistics))
    progress = replace(progress, loss_floor=learner.loss_floor)
    at_rest = {name: np.zeros_like(tensor) for name, tensor in weights.items()}
    return RunState(progress, joined.tensors, weights, at_rest, weights)


def advance(
    state: RunState,
    updates: Mapping[str, Update],
    validate: Validate | None,
    losses: Mapping[str, float] | None = None,
) -> tuple[RunState, RoundReport]:
    """Close a round. `losses` stands in for those of the updates where more voters gave one."""
    progress, best = state.progress, state.best
    losses = losses or {voter: update.loss_before for voter, update in updates.items()}
    change = _change(progress, losses) if progress.best_round else -np.inf
    if change < -_LEAST_GAIN:
        progress = replace(progress, last_gain=progress.rounds, best_losses=dict(losses))
    if change < _TOLERATED_LOSS:
        progress, best = replace(progress, best_round=progress.rounds), state.weights

    result = weigh_updates(progress.rule, state.weights, updates, progress.reputations, validate)
    velocity = {name: MOMENTUM * state.velocity[name] + step for name, step in result.step.items()}
    progress = replace(
        progress,
        rounds=progress.rounds + 1,
        labels=progress.labels | _claims(updates),
        reputations=result.reputations,
        entropies=(*progress.entropies, result.entropy),
    )
    report = RoundReport(
        progress.rounds,
        float(np.median(list(losses.values()))),
        result.defended,
        result.entropy,
        trust.settled(progress.entropies),
        result.alignment,
        result.votes,
    )
    return RunState(
        progress, state.statistics, moved(state.weights, velocity), velocity, best
    ), report


def crediting(state: RunState, entities: Sequence[str]) -> RunState:
    known = tuple(sorted({*state.progress.entities, *entities}))
    return dataclasses.replace(state, progress=replace(state.progress, entities=known))


def draft(state: RunState, voters: Voters, contributors: Collection[str]) -> TrainedModel:
    """The best weights as a model. The labels of the trusted `voters` set its reference."""
    learner, progress = voters.learner, state.progress
    tensors = state.constants(learner) | state.best
    if GUARD in tensors:  # The losses that chose the best round are the network's alone.
        tensors[GUARD] = state.weights[GUARD]
    distrusted = {v for v, each in progress.reputations.items() if each.measured < DISTRUSTED_BELOW}
    reference = voters.reference(METHODS[learner.kind].load(tensors, learner.concepts), distrusted)
    return TrainedModel(
        learner.kind,
        tensors,
        tuple(learner.concepts),
        tuple(sorted(contributors)),
        sum(progress.labels.values()),
        progress.best_round,
        reference,
    )


def _claims(updates: Mapping[str, Update]) -> dict[str, int]:
    return {voter: update.labels for voter, update in updates.items()}


def _change(progress: RunProgress, losses: Mapping[str, float]) -> float:
    """Each voter is compared with itself, so neither a liar nor an absence moves the answer."""
    floor = progress.loss_floor + 1e-9
    ratios = [
        (losses[voter] + floor) / (progress.best_losses[voter] + floor)
        for voter in losses.keys() & progress.best_losses.keys()
        if progress.reputations.get(voter, Reputation()).measured >= DISTRUSTED_BELOW
        and losses[voter]  # A private home tells none.
    ]
    return float(np.median(ratios)) - 1 if ratios else -np.inf
