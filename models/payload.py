"""The payload model at inference: a sparse first layer, a small head, and a concept projection."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from encoders.kernel import Floats, Ints, kernel
from encoders.payload import EncodedPayloads
from encoders.vectors import BUCKETS, Buckets, weigh
from models.concepts.prototypes import DIMENSIONS
from models.concepts.space import ConceptSpace
from models.protocol import Readout, Tensors

WIDTH = 32
"""Of the first layer. Its first column is also a linear term of the logit."""


class PayloadModel:
    risk_weight = 0.5
    novelty_weights: Mapping[str, float] = MappingProxyType(
        {
            "atypical": 1,
            "unfamiliar": 1,
            "indicators": 2,
            "dissimilarity": 1,
            "disagreement": 0,
            "tri_llm": 0,
        }
    )

    def __init__(self, tensors: Tensors, concepts: Sequence[str]) -> None:
        # The kernels do not check their indices.
        if tensors["first.weight"].shape != (BUCKETS, WIDTH) or tensors["idf"].shape != (BUCKETS,):
            raise ValueError("the first layer has the wrong shape")
        described = [tensors[name] for name in ("prototypes", "disagreement", "family_labels")]
        if any(len(tensor) != len(concepts) for tensor in described):
            raise ValueError("the concepts and their prototypes differ in number")
        self._space = ConceptSpace(*described)
        self.concepts = concepts
        self._tensors = tensors

    def read(self, encoded: EncodedPayloads) -> Readout:
        tensors, alerts = self._tensors, len(encoded.fingerprints)
        vectors = weigh(encoded.bounds, encoded.buckets, tensors["idf"])
        first = embed(*vectors, tensors["first.weight"]) + tensors["first.bias"]
        inner = np.maximum(self._layer("inner", first), 0)
        logits = first[:, 0] + self._layer("attack", inner)[:, 0]

        projection = first[:, -DIMENSIONS:]
        families, signals = self._space.locate(projection[:alerts])
        return Readout(
            vectors, logits, encoded.owners, first[:alerts], signals, families, projection
        )

    def _layer(self, name: str, inputs: Floats) -> Floats:
        return inputs @ self._tensors[f"{name}.weight"].T + self._tensors[f"{name}.bias"]


@kernel
def embed(bounds: Ints, buckets: Buckets, values: Floats, table: Floats) -> Floats:
    """Each sparse row times `table`, which is `WIDTH` wide."""
    out = np.empty((len(bounds) - 1, WIDTH), np.float32)
    for row in range(len(out)):
        total = np.zeros(WIDTH, np.float32)
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            bucket, value = buckets[at], values[at]
            for column in range(WIDTH):
                total[column] += value * table[bucket, column]
        for column in range(WIDTH):
            out[row, column] = total[column]
    return out
