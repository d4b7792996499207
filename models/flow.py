"""The flow model at inference: A/R/C's dual-head autoencoder over quantile bins."""

from collections.abc import Sequence
from dataclasses import fields
from types import MappingProxyType

import numpy as np

from encoders.flow import EncodedFlows
from encoders.kernel import Floats, Ints
from encoders.quantiles import FEATURES, Scale
from encoders.split_vectors import SplitVectors
from models.binned import SHAPE, WIDTH, interpolate, sum_to_edges
from models.dense import check_shapes, layer
from models.guard import GUARD, Guard
from models.plausibility import Plausibility, UsualFlows
from models.protocol import Readout, Tensors

BOTTLENECK = 16
DEVIATIONS = "usual.deviations"
"""The name of the tensor of `UsualFlows`."""

_LAYERS = ("bottleneck", "inner", "attack", "family", "decoder", "reconstruction")
_NAMING_CHANCE = 0.5


def shapes(concepts: int) -> dict[str, tuple[int, ...]]:
    """Of the network's tensors. The family head's last output stands for a benign flow."""
    layers = {
        "bottleneck": (BOTTLENECK, WIDTH),
        "inner": (WIDTH, BOTTLENECK),
        "attack": (1, WIDTH),
        "family": (concepts + 1, WIDTH),
        "decoder": (WIDTH, BOTTLENECK),
        "reconstruction": (FEATURES, WIDTH),
    }
    return {
        "first.weight": SHAPE,
        "first.bias": (WIDTH,),
        **{f"{name}.weight": shape for name, shape in layers.items()},
        **{f"{name}.bias": shape[:1] for name, shape in layers.items()},
    }


def scale_of(tensors: Tensors) -> Scale:
    return Scale(*(tensors[field.name] for field in fields(Scale)))


class FlowModel:
    risk_weight = 0.95
    """An unseen attack has a small `p_attack`, yet above benign flows: `zds` must not drown it."""
    novelty_weights = MappingProxyType({"reconstruction": 1.0, "outlying": 2.0})

    def __init__(self, tensors: Tensors, concepts: Sequence[str]) -> None:
        check_shapes(tensors, shapes(len(concepts)) | {"odds": (1,)})
        self.concepts = concepts
        self._odds = tensors["odds"]
        self._layers = {name: layer(tensors, name) for name in _LAYERS}
        self._scale = scale_of(tensors)
        self._at_edges = sum_to_edges(tensors["first.weight"])
        centre = interpolate(self._scale.centre, self._at_edges)
        self._first_bias = tensors["first.bias"] - centre
        # A bundle of the first release has neither.
        self._usual_flows = UsualFlows(tensors[DEVIATIONS]) if DEVIATIONS in tensors else None
        self._guard = Guard(tensors[GUARD]) if GUARD in tensors and tensors[GUARD].any() else None

    @property
    def usual(self) -> np.ndarray:
        """The median of each column, in its own unit, to the 3% that the scale knows it."""
        median = self._scale.median.astype(np.float64)
        return np.asarray(np.round(np.sign(median) * np.expm1(np.abs(median))))

    def read(self, encoded: EncodedFlows) -> Readout:
        logs = self._scale.impute(encoded.logs)
        positions = self._scale.positions(logs)
        hidden, inner, logits = self._classify(positions)
        usual = self._usual_flows
        rebuilt = self._layer("reconstruction", np.maximum(self._layer("decoder", hidden), 0))
        return Readout(
            SplitVectors.sharing_nothing(self._scale.vectors(logs, positions)),
            logits,
            hidden,
            signals={"reconstruction": np.abs(rebuilt - self._scale.standardise(logs)).mean(1)},
            families=self._families(inner),
            traits=np.tanh(hidden),
            statistics=logs,
            plausibility=Plausibility(encoded.logs, usual, self._guard) if usual else None,
        )

    def _classify(self, positions: Floats) -> tuple[Floats, Floats, Floats]:
        """The bottleneck, the layer under the heads, and the logits."""
        first = interpolate(positions, self._at_edges) + self._first_bias
        hidden = self._layer("bottleneck", np.maximum(first, 0))
        inner = np.maximum(self._layer("inner", hidden), 0)
        return hidden, inner, self._layer("attack", inner)[:, 0] + self._odds

    def _families(self, inner: Floats) -> Ints:
        scores = self._layer("family", inner)
        best = scores.argmax(axis=1)
        chance = 1 / np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1)
        return np.where((best < len(self.concepts)) & (chance > _NAMING_CHANCE), best, -1)

    def _layer(self, name: str, inputs: Floats) -> Floats:
        return np.ascontiguousarray(self._layers[name](inputs))
