"""The flow model at inference: A/R/C's dual-head autoencoder over quantile bins."""

from collections.abc import Sequence
from dataclasses import fields
from types import MappingProxyType

import numpy as np

from encoders.flow import EncodedFlows
from encoders.kernel import Floats, Ints
from encoders.quantiles import BINS, FEATURES, Scale
from encoders.vectors import BUCKETS, Vectors, weigh
from models.binned import WIDTH, interpolate, sum_to_edges
from models.protocol import Readout, Tensors

BOTTLENECK = 16

_NAMING_CHANCE = 0.5


def layers(concepts: int) -> dict[str, tuple[int, int]]:
    """Each dense layer's outputs and inputs. The family head's last output is for benign flows."""
    return {
        "bottleneck": (BOTTLENECK, WIDTH),
        "inner": (WIDTH, BOTTLENECK),
        "attack": (1, WIDTH),
        "family": (concepts + 1, WIDTH),
        "decoder": (WIDTH, BOTTLENECK),
        "reconstruction": (FEATURES, WIDTH),
    }


def scale_of(tensors: Tensors) -> Scale:
    return Scale(*(tensors[field.name] for field in fields(Scale)))


class FlowModel:
    risk_weight = 0.5
    novelty_weights = MappingProxyType({"reconstruction": 1.0})

    def __init__(self, tensors: Tensors, concepts: Sequence[str]) -> None:
        for name, shape in layers(len(concepts)).items():
            if (tensors[f"{name}.weight"].shape, tensors[f"{name}.bias"].shape) != (
                shape,
                shape[:1],
            ):
                raise ValueError(f"the layer {name} has the wrong shape")
        self.concepts = concepts
        self._tensors = tensors
        self._scale = scale_of(tensors)
        self._at_edges = sum_to_edges(tensors["first.weight"])
        centre = interpolate(self._scale.centre, self._at_edges)
        self._first_bias = tensors["first.bias"] - centre
        self._rarity = np.ones(BUCKETS, np.float32)
        self._rarity[: self._scale.shares.size] -= np.log(self._scale.shares.ravel().clip(1e-3, 1))

    @property
    def usual(self) -> np.ndarray:
        """The median of each column, in its own unit, to the 3% that the scale knows it."""
        median = self._scale.median.astype(np.float64)
        return np.asarray(np.round(np.sign(median) * np.expm1(np.abs(median))))

    def read(self, encoded: EncodedFlows) -> Readout:
        logs = self._scale.impute(encoded.logs)
        positions = self._scale.positions(logs)
        first = interpolate(positions, self._at_edges) + self._first_bias
        hidden = self._layer("bottleneck", np.maximum(first, 0))
        inner = np.maximum(self._layer("inner", hidden), 0)
        rebuilt = self._layer("reconstruction", np.maximum(self._layer("decoder", hidden), 0))
        return Readout(
            self._vectors(positions),
            self._layer("attack", inner)[:, 0] + self._tensors["odds"],
            np.arange(len(logs)),
            hidden,
            signals={"reconstruction": np.square(rebuilt - self._scale.standardise(logs)).mean(1)},
            families=self._families(inner),
            traits=np.tanh(hidden),
        )

    def _vectors(self, positions: Floats) -> Vectors:
        buckets = np.rint(positions) + np.arange(FEATURES) * (BINS + 1)
        bounds = np.arange(len(positions) + 1) * FEATURES
        return weigh(bounds, buckets.astype(np.uint16).ravel(), self._rarity)

    def _families(self, inner: Floats) -> Ints:
        scores = self._layer("family", inner)
        best = scores.argmax(axis=1)
        chance = 1 / np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1)
        return np.where((best < len(self.concepts)) & (chance > _NAMING_CHANCE), best, -1)

    def _layer(self, name: str, inputs: Floats) -> Floats:
        return inputs @ self._tensors[f"{name}.weight"].T + self._tensors[f"{name}.bias"]
