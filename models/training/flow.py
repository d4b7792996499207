"""How one owner of labels trains the flow model."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from alerts.alert import Kind
from alerts.labels.label import Label
from encoders.flow import EncodedFlows, encode
from encoders.kernel import Bools, Floats, Ints
from encoders.key import Key
from encoders.quantiles import Scale, cumulative_shares
from models import binned
from models.concepts.prototypes import Prototypes
from models.flow import DEVIATIONS, scale_of, shapes
from models.guard import GUARD, GUARD_SHAPE
from models.plausibility import UsualFlows, moments_of
from models.protocol import Measures, Tensors
from models.rarity import episodes_of
from models.training.common_values import CommonValues, logs_of
from models.training.disguises import disguised
from models.training.guard import CommonCells, GuardExamples
from models.training.oversampling import oversample

BATCH = 128
STEPS = 40
"""The same for every owner. One that took more would send a longer update, only to be clipped."""
RATE = 0.003
RECONSTRUCTION_WEIGHT = 0.5
"""A/R/C's lambda."""
FAMILY_WEIGHT = 0.3
HEAVIEST_CLASS = 10.0
DISGUISES, DISGUISE_WEIGHT = 24, 0.3
"""How many disguised attacks join each batch, and what each counts for."""

_STEPS_PER_SEARCH = 10
_FIRST_SPREAD = 0.01
_MEASURED_AT_ONCE = 4096
_RAREST_CLASS = 0.05
_NO_FAMILY = -1

_Weights = dict[str, torch.Tensor]


@dataclass(frozen=True)
class FlowExamples:
    scale: Scale
    odds: float
    logs: Floats
    attack: Bools
    family: Ints
    """An index into the concepts; one past them if benign; `_NO_FAMILY` for an unnamed attack."""
    guard: GuardExamples

    def take(self, rows: Ints, logs: Floats | None = None) -> "FlowExamples":
        """With `logs`, other flows take the labels of these rows."""
        logs = self.logs[rows] if logs is None else logs
        return replace(self, logs=logs, attack=self.attack[rows], family=self.family[rows])


class _Outcome(NamedTuple):
    """Each has a row for each example."""

    logits: torch.Tensor
    errors: torch.Tensor
    """Of the reconstruction; 0 for an attack."""
    losses: torch.Tensor


class LayerUse(NamedTuple):
    """What private training needs of a layer, to bound each example's gradient."""

    squared_input: torch.Tensor
    """For each example, at least the squared length of the layer's input."""
    output: torch.Tensor


class FlowLearner:
    kind: Kind = "flow"
    loss_floor = 0.0
    moments = ("moments",)

    def __init__(self, key: Key, prototypes: Prototypes) -> None:
        self.concepts = prototypes.names
        self._index = {name: index for index, name in enumerate(prototypes.names)}
        self._key = key
        self._common = CommonValues([])
        self._common_cells = CommonCells(self._logs([]), episodes_of([]))

    def screened(self, labels: Sequence[Label]) -> "FlowLearner":
        learner = copy(self)
        learner._common = CommonValues(labels)
        learner._common_cells = CommonCells(learner._logs(labels), episodes_of(labels))
        return learner

    def encode(self, labels: Sequence[Label]) -> EncodedFlows:
        return replace(encode(self._key, [x.alert for x in labels]), logs=self._logs(labels))

    def statistics(self, labels: Sequence[Label]) -> Tensors:
        attacks = sum(label.attack for label in labels) / max(1, len(labels))
        logs = self._logs(labels)
        whole = (np.isnan(logs) == np.isnan(logs_of(labels))).all(axis=1)
        return {
            "cumulative": cumulative_shares(logs),
            "moments": moments_of(logs[whole]),
            "attacks": np.array([attacks], np.float32),
        }

    def constants(self, statistics: Tensors, count: int) -> Tensors:
        # Class weights teach even odds. These are the real ones, which scoring puts back.
        share = statistics["attacks"].clip(_RAREST_CLASS, 1 - _RAREST_CLASS)
        return {
            **vars(Scale.fit(statistics["cumulative"])),
            DEVIATIONS: UsualFlows.fit(statistics["moments"]).deviations,
            "odds": np.log(share / (1 - share)),
        }

    def initial(self, constants: Tensors, seed: int) -> Tensors:
        random = np.random.default_rng(seed)
        weights = {}
        for name, shape in shapes(len(self.concepts)).items():
            spread = _FIRST_SPREAD if name == "first.weight" else shape[-1] ** -0.5
            drawn = random.normal(0, spread, shape) if name.endswith("weight") else np.zeros(shape)
            weights[name] = drawn.astype(np.float32)
        return weights | {GUARD: np.zeros(GUARD_SHAPE, np.float32)}

    def prepare(self, labels: Sequence[Label], constants: Tensors, seed: int) -> FlowExamples:
        scale, benign = scale_of(constants), len(self.concepts)
        families = [
            self._index.get(label.family or "", _NO_FAMILY) if label.attack else benign
            for label in labels
        ]
        logs, attack = self._logs(labels), np.array([label.attack for label in labels], np.bool_)
        return FlowExamples(
            scale,
            constants["odds"].item(),
            scale.impute(logs),
            attack,
            np.array(families, np.int64),
            GuardExamples(logs, attack, self._common_cells, seed),
        )

    def train(self, weights: Tensors, examples: FlowExamples, seed: int) -> Tensors:
        random = np.random.default_rng(seed)
        # Here and not in `prepare`, which also serves labels that are held out.
        examples = _oversampled(examples, random)
        trained = network_of(weights, requires_grad=True)
        optimiser = torch.optim.Adam(trained.values(), RATE, fused=True)
        for batch, importance in _batches(examples, trained, random):
            optimiser.zero_grad()
            losses = forward(trained, batch).losses
            torch.autograd.backward(losses @ torch.from_numpy(importance) / BATCH)
            optimiser.step()
        network = {name: tensor.detach().numpy() for name, tensor in trained.items()}
        return network | {GUARD: weights[GUARD] + examples.guard.step(weights[GUARD])}

    def measure(self, weights: Tensors, examples: FlowExamples) -> Measures:
        tensors, attack = network_of(weights), examples.attack
        pieces = np.array_split(np.arange(len(attack)), 1 + len(attack) // _MEASURED_AT_ONCE)
        outcomes = [forward(tensors, examples.take(rows)) for rows in pieces]
        logits, errors, losses = (torch.cat(parts).numpy() for parts in zip(*outcomes, strict=True))
        return Measures(
            loss=float(np.mean(losses * class_weights(attack))),
            accuracy=float(np.mean((logits + examples.odds >= 0) == attack)),
            reconstruction=float(errors.sum() / max(1, np.count_nonzero(~attack))),
        )

    def _logs(self, labels: Sequence[Label]) -> Floats:
        return self._common.blur(logs_of(labels))


def network_of(weights: Tensors, requires_grad: bool = False) -> _Weights:
    """All but the guard, which does not learn by gradients."""
    names = (name for name in weights if name != GUARD)
    return {name: torch.tensor(weights[name], requires_grad=requires_grad) for name in names}


def class_weights(attack: Bools) -> Floats:
    """Each example's weight: its class's balanced weight, clipped."""
    counts = np.bincount(attack)
    balanced = len(attack) / (np.count_nonzero(counts) * counts[attack.astype(np.int64)])
    return np.minimum(balanced, HEAVIEST_CLASS).astype(np.float32)


def _batches(
    examples: FlowExamples, trained: _Weights, random: np.random.Generator
) -> Iterator[tuple[FlowExamples, Floats]]:
    """With each example's weight. Disguises are sought against `trained` as it changes."""
    importance, attacks = class_weights(examples.attack), np.flatnonzero(examples.attack)
    count = DISGUISES if len(attacks) else 0
    for _ in range(STEPS // _STEPS_PER_SEARCH):
        originals = random.choice(attacks, _STEPS_PER_SEARCH * count)
        made = examples.logs[originals]
        if count:
            weights = {name: tensor.detach().numpy() for name, tensor in trained.items()}
            made = disguised(weights, examples.scale, made, random)
        for step, rows in enumerate(
            random.integers(len(importance), size=(_STEPS_PER_SEARCH, BATCH))
        ):
            own = slice(step, None, _STEPS_PER_SEARCH)
            logs = np.vstack([examples.logs[rows], made[own]])
            weighed = np.append(importance[rows], np.full(count, DISGUISE_WEIGHT, np.float32))
            yield examples.take(np.append(rows, originals[own]), logs), weighed


def _oversampled(examples: FlowExamples, random: np.random.Generator) -> FlowExamples:
    families = np.where(examples.attack, examples.family, _NO_FAMILY)
    made, parents = oversample(examples.logs, families, random)
    rows = np.append(np.arange(len(families)), parents)
    return examples.take(rows, np.vstack([examples.logs, made]))


def forward(
    weights: _Weights, examples: FlowExamples, uses: list[LayerUse] | None = None
) -> _Outcome:
    def layer(name: str, inputs: torch.Tensor) -> torch.Tensor:
        output = functional.linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])
        if uses is not None:
            uses.append(LayerUse(inputs.detach().square().sum(1), output))
        return output

    scale, logs = examples.scale, examples.logs
    # Measured from the median flow, so that the many bins which all flows fill carry no gradient.
    positions = scale.positions(np.vstack([logs, scale.median]))
    summed = _Binned.apply(weights["first.weight"], positions)
    first = summed[:-1] - summed[-1] + weights["first.bias"]
    if uses is not None:
        bins_filled = np.abs(positions[:-1] - positions[-1]).sum(axis=1)
        uses.append(LayerUse(torch.from_numpy(bins_filled), first))
    hidden = layer("bottleneck", first.relu())
    inner = layer("inner", hidden).relu()
    logits = layer("attack", inner)[:, 0]
    rebuilt = layer("reconstruction", layer("decoder", hidden).relu())

    attack = torch.from_numpy(examples.attack).float()
    family = torch.from_numpy(examples.family)
    # A decoder that learnt the known attacks would rebuild their unknown relatives too.
    errors = (rebuilt - torch.from_numpy(scale.standardise(logs))).square().mean(1) * (1 - attack)
    classifying = functional.binary_cross_entropy_with_logits(logits, attack, reduction="none")
    naming = functional.cross_entropy(
        layer("family", inner), family, ignore_index=_NO_FAMILY, reduction="none"
    )
    supervised = classifying + FAMILY_WEIGHT * naming
    return _Outcome(logits, errors, torch.lerp(supervised, errors, RECONSTRUCTION_WEIGHT))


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
