"""Federated training over the entities of one home."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from alerts.errors import TriageError
from alerts.label import Fold, Label
from encoders.key import Key
from federation.aggregation import aggregate, average
from models.bundle import Draft
from models.kinds import METHODS
from models.novelty import Reference
from models.protocol import Learner

MOST_ROUNDS = 20
PATIENCE = 3
_LEAST_GAIN = 0.005
_MOST_REFERENCE_LABELS = 10_000


@dataclass(frozen=True)
class Progress:
    round: int
    loss: float


def train(
    learner: Learner,
    key: Key,
    labels: Mapping[str, Sequence[Label]],
    seed: int = 0,
    on_round: Callable[[Progress], None] = lambda _: None,
) -> Draft:
    """Train on the fit folds of `labels`, by entity, until the tune folds stop gaining."""
    fit = _shared(labels, "fit")
    if not fit:
        raise TriageError("there are too few labels to train on; add some with `labels import`")
    tune = [label for own in _shared(labels, "tune").values() for label in own]
    counts = [len(own) for own in fit.values()]
    statistics = average([learner.statistics(own) for own in fit.values()], counts)
    constants = learner.constants(statistics, sum(counts))
    examples = [learner.prepare(own, constants, seed) for own in fit.values()]
    validation = learner.prepare(tune, constants, seed) if tune else examples[0]

    weights = best = learner.initial(constants, seed)
    best_round, best_loss = 0, np.inf
    for number in range(1, MOST_ROUNDS + 1):
        trained = (learner.train(weights, own, seed * 1000 + number) for own in examples)
        updates = [{name: own[name] - weights[name] for name in weights} for own in trained]
        step = aggregate(updates, counts)
        weights = {name: weights[name] + step[name] for name in weights}
        loss = learner.measure(weights, validation).loss
        on_round(Progress(number, loss))
        if loss < best_loss * (1 - _LEAST_GAIN):
            best, best_round, best_loss = weights, number, loss
        elif number - best_round >= PATIENCE:
            break

    tensors, method = constants | best, METHODS[learner.kind]
    known = tune or next(iter(fit.values()))
    sample = known[:: 1 + len(known) // _MOST_REFERENCE_LABELS]
    encoded = method.encode(key, [label.alert for label in sample])
    reference = Reference.fit(method.load(tensors, learner.concepts), encoded, sample).tensors
    concepts = tuple(learner.concepts)
    return Draft(learner.kind, tensors, concepts, tuple(fit), sum(counts), best_round, reference)


def _shared(labels: Mapping[str, Sequence[Label]], fold: Fold) -> dict[str, list[Label]]:
    shared = {
        entity: [label for label in own if label.fold == fold and not label.authorised]
        for entity, own in sorted(labels.items())
    }
    return {entity: own for entity, own in shared.items() if own}
