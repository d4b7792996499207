"""How one owner of labels trains the flow model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from alerts.alert import Kind
from alerts.label import Label
from encoders.flow import signed_log, statistics_of
from encoders.kernel import Bools, Floats, Ints
from encoders.key import Key
from encoders.quantiles import Scale, cumulative_shares
from models import binned
from models.concepts.prototypes import Prototypes
from models.flow import layers, scale_of
from models.protocol import Measures, Tensors
from models.training.oversampling import oversample

INIT = 0.01
BATCH = 128
STEPS = 30
RATE = 0.003
RECONSTRUCTION_WEIGHT = 0.5
FAMILY_WEIGHT = 0.3
HEAVIEST_CLASS = 10.0

_MEASURED_AT_ONCE = 2048
_NO_FAMILY = -1
_RAREST_CLASS = 0.05

_Weights = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Examples:
    scale: Scale
    logs: Floats
    attack: Bools
    family: Ints
    """An index into the concepts; one past them if benign; `_NO_FAMILY` for an unnamed attack."""


class FlowLearner:
    kind: Kind = "flow"

    def __init__(self, key: Key, prototypes: Prototypes) -> None:
        self.concepts = prototypes.names
        self._index = {name: index for index, name in enumerate(prototypes.names)}

    def statistics(self, labels: Sequence[Label]) -> Tensors:
        attacks = sum(label.attack for label in labels) / max(1, len(labels))
        return {"cumulative": cumulative_shares(_logs(labels)), "attacks": np.float32([attacks])}

    def constants(self, statistics: Tensors, count: int) -> Tensors:
        share = statistics["attacks"].clip(_RAREST_CLASS, 1 - _RAREST_CLASS)
        return vars(Scale.fit(statistics["cumulative"])) | {"odds": np.log(share / (1 - share))}

    def initial(self, constants: Tensors, seed: int) -> Tensors:
        random = np.random.default_rng(seed)
        weights = {
            "first.weight": random.normal(0, INIT, binned.SHAPE).astype(np.float32),
            "first.bias": np.full(binned.WIDTH, 0.1, np.float32),
        }
        for name, (outputs, inputs) in layers(len(self.concepts)).items():
            weights[f"{name}.weight"] = random.normal(0, inputs**-0.5, (outputs, inputs)).astype(
                "f4"
            )
            weights[f"{name}.bias"] = np.zeros(outputs, np.float32)
        return weights

    def prepare(self, labels: Sequence[Label], constants: Tensors, seed: int) -> Examples:
        scale, benign = scale_of(constants), len(self.concepts)
        families = [
            self._index.get(x.family or "", _NO_FAMILY) if x.attack else benign for x in labels
        ]
        attack = np.array([label.attack for label in labels], np.bool_)
        return Examples(scale, scale.impute(_logs(labels)), attack, np.array(families, np.int64))

    def train(self, weights: Tensors, examples: Examples, seed: int) -> Tensors:
        random = np.random.default_rng(seed)
        examples = _oversampled(examples, random)
        importance = class_weights(examples.attack)
        trained = {name: torch.tensor(array, requires_grad=True) for name, array in weights.items()}
        optimiser = torch.optim.Adam(trained.values(), RATE, fused=True)
        for rows in random.integers(len(examples.logs), size=(STEPS, BATCH)):
            _, errors, losses = _losses(trained, examples, rows)
            optimiser.zero_grad()
            loss = (losses * torch.from_numpy(importance[rows])).mean()
            torch.autograd.backward(_joint(errors.mean(), loss))
            optimiser.step()
        return {name: tensor.detach().numpy() for name, tensor in trained.items()}

    def measure(self, weights: Tensors, examples: Examples) -> Measures:
        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        count = len(examples.logs)
        pieces = np.array_split(np.arange(count), -(-count // _MEASURED_AT_ONCE))
        parts = zip(*(_losses(tensors, examples, rows) for rows in pieces), strict=True)
        logits, errors, losses = map(torch.cat, parts)
        return Measures(
            loss=float(_joint(errors.mean(), losses.mean())),
            accuracy=float(np.mean((logits.numpy() > 0) == examples.attack)),
            reconstruction=float(errors.mean()),
        )


def class_weights(attack: Bools) -> Floats:
    """Each example's weight: its class's balanced weight, clipped."""
    counts = np.bincount(attack)
    balanced = len(attack) / (np.count_nonzero(counts) * counts[attack.astype(np.int64)])
    return np.minimum(balanced, HEAVIEST_CLASS).astype(np.float32)


def _logs(labels: Sequence[Label]) -> Floats:
    return signed_log(statistics_of([label.alert for label in labels]))


def _oversampled(examples: Examples, random: np.random.Generator) -> Examples:
    made, parents = oversample(
        examples.logs, np.where(examples.attack, examples.family, -1), random
    )
    rows = np.append(np.arange(len(examples.logs)), parents)
    logs = np.vstack([examples.logs, made])
    return Examples(examples.scale, logs, examples.attack[rows], examples.family[rows])


def _joint(reconstruction: torch.Tensor, classification: torch.Tensor) -> torch.Tensor:
    return RECONSTRUCTION_WEIGHT * reconstruction + (1 - RECONSTRUCTION_WEIGHT) * classification


def _losses(weights: _Weights, examples: Examples, rows: Ints) -> tuple[torch.Tensor, ...]:
    """For each of `rows`: the logit, the reconstruction error and the classification loss."""

    def layer(name: str, inputs: torch.Tensor) -> torch.Tensor:
        return functional.linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])

    logs = examples.logs[rows]
    positions = examples.scale.positions(np.vstack([logs, examples.scale.median]))
    summed = _Binned.apply(weights["first.weight"], positions)
    # Measured from the median flow: most inputs are then zero, and Adam converges far sooner.
    first = summed[:-1] - summed[-1] + weights["first.bias"]
    hidden = layer("bottleneck", first.relu())
    inner = layer("inner", hidden).relu()
    logits = layer("attack", inner)[:, 0]
    rebuilt = layer("reconstruction", layer("decoder", hidden).relu())
    errors = (rebuilt - torch.from_numpy(examples.scale.standardise(logs))).square().mean(1)
    attack = torch.from_numpy(examples.attack[rows]).float()
    family = torch.from_numpy(examples.family[rows])
    losses = functional.binary_cross_entropy_with_logits(logits, attack, reduction="none")
    naming = functional.cross_entropy(
        layer("family", inner), family, ignore_index=_NO_FAMILY, reduction="none"
    )
    return logits, errors, losses + FAMILY_WEIGHT * naming


class _Binned(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weights: torch.Tensor, positions: Floats) -> torch.Tensor:
        context.positions = positions
        at_edges = binned.sum_to_edges(weights.detach().numpy())
        return torch.from_numpy(binned.interpolate(positions, at_edges))

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        gradient = binned.weight_gradient(context.positions, gradients[0].contiguous().numpy())
        return torch.from_numpy(gradient), None
