"""The flow model, trained privately."""

from collections.abc import Sequence

import numpy as np
import torch

from alerts.labels.label import Label
from encoders.quantiles import CELLS, FEATURES, cells_of
from models.flow import scale_of
from models.protocol import Learner, Tensors
from models.training.common_values import logs_of
from models.training.flow import FlowExamples, LayerUse, forward, network_of
from models.training.private.mechanism import Mechanism

LONGEST_GRADIENT = 1.0
RATE, SOFTNESS = 0.006, 3.0

_CELLS_JOINED = 8
"""A histogram of single cells would be all noise."""
_LEAST_DEVIATIONS = 3


class PrivateFlowTrainer:
    def __init__(self, learner: Learner, labels: Sequence[Label], noise: float) -> None:
        self._learner, self._labels = learner, labels
        self._logs, self._mechanism = logs_of(labels), Mechanism(labels, noise)

    def statistics(self) -> tuple[int, Tensors]:
        """It vouches for no flow as usual: noise would drown the moments."""
        count, rows = self._mechanism.count(), self._mechanism.one_of_each()
        cells = np.rint(cells_of(np.nan_to_num(self._logs[rows])) / _CELLS_JOINED).astype(np.int64)
        histograms = [np.bincount(own * _CELLS_JOINED, minlength=CELLS) for own in cells.T]
        attacks = sum(self._labels[row].attack for row in rows)
        noisy, deviation = self._mechanism.statistic(
            np.append(histograms, attacks), (FEATURES + 1) ** 0.5
        )
        counts = noisy[:-1].reshape(FEATURES, CELLS)
        counts *= (counts > _LEAST_DEVIATIONS * deviation) & (np.arange(CELLS) % _CELLS_JOINED == 0)
        cumulative = counts.cumsum(axis=1) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        shares = {"cumulative": cumulative, "attacks": noisy[-1:] / count}
        return count, self._learner.statistics([]) | {n: t.clip(0, 1) for n, t in shares.items()}

    def train(self, weights: Tensors, constants: Tensors, seed: int) -> Tensors:
        """It leaves the guard as it is, and so has no say in it."""
        examples = self._learner.prepare(self._labels, constants, seed)
        logs = scale_of(constants).impute(self._logs)
        # Clipping undoes class weights, so this learns the real odds, which scoring adds itself.
        trained = weights | {"attack.bias": weights["attack.bias"] + constants["odds"]}
        for rows in self._mechanism.batches():
            for name, gradient in clipped_gradient(
                examples.take(rows, logs[rows]), trained
            ).items():
                step = self._mechanism.step(gradient, LONGEST_GRADIENT, SOFTNESS)
                trained[name] = trained[name] - np.float32(RATE) * step
        return trained | {"attack.bias": trained["attack.bias"] - constants["odds"]}


def clipped_gradient(batch: FlowExamples, weights: Tensors) -> Tensors:
    """The sum over the batch, to which no flow adds more than `LONGEST_GRADIENT`.

    A flow's gradient in a layer is an outer product, so its length follows from the two factors'.
    """
    tensors = network_of(weights, requires_grad=True)
    uses: list[LayerUse] = []
    losses = forward(tensors, batch, uses).losses
    slopes = torch.autograd.grad(losses.sum(), [use.output for use in uses], retain_graph=True)
    squares = [
        (use.squared_input + 1) * slope.square().sum(1)
        for use, slope in zip(uses, slopes, strict=True)
    ]
    lengths = torch.stack(squares).sum(0).sqrt().clamp(min=LONGEST_GRADIENT)
    gradients = torch.autograd.grad(losses @ (LONGEST_GRADIENT / lengths), list(tensors.values()))
    return {name: each.numpy() for name, each in zip(tensors, gradients, strict=True)}
