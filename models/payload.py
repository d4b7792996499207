"""The payload model at inference: a sparse first layer, a small head, and a concept projection."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from encoders.kernel import Floats, Ints, kernel
from encoders.lanes import add_row, aligned, new_sum
from encoders.payload import EncodedPayloads
from encoders.vectors import BUCKETS, Buckets, embed_row, weigh
from models.concepts.prototypes import DIMENSIONS
from models.concepts.space import ConceptSpace
from models.dense import check_shapes, layer
from models.protocol import Readout, Tensors

WIDTH = 32
"""Of the first layer. Its first column is also a linear term of the logit."""

SHAPES: Mapping[str, tuple[int, ...]] = {
    "first.weight": (BUCKETS, WIDTH),
    "first.bias": (WIDTH,),
    "inner.weight": (WIDTH, WIDTH),
    "inner.bias": (WIDTH,),
    "attack.weight": (1, WIDTH),
    "attack.bias": (1,),
}
"""Of the trained tensors."""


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
        described = {
            "prototypes": (len(concepts), DIMENSIONS),
            "disagreement": (len(concepts),),
            "family_labels": (len(concepts),),
        }
        check_shapes(tensors, {**SHAPES, **described, "idf": (BUCKETS,)})
        self.concepts = concepts
        self._space = ConceptSpace(*(tensors[name] for name in described))
        self._idf, self._bias = tensors["idf"], tensors["first.bias"]
        self._table = aligned(tensors["first.weight"])
        self._inner, self._attack = layer(tensors, "inner"), layer(tensors, "attack")

    def read(self, encoded: EncodedPayloads) -> Readout:
        alerts = len(encoded.fingerprints)
        vectors = weigh(encoded.bounds, encoded.buckets, self._idf)
        first = embed(*vectors, self._table) + self._bias
        logits = first[:, 0] + self._attack(np.maximum(self._inner(first), 0))[:, 0]

        projection = first[:, -DIMENSIONS:]
        families, signals = self._space.locate(projection[:alerts])
        return Readout(
            vectors, logits, encoded.owners, first[:alerts], signals, families, projection
        )


@kernel
def embed(bounds: Ints, buckets: Buckets, values: Floats, table: Floats) -> Floats:
    """Each sparse row times `table`, which is `WIDTH` wide."""
    out = np.zeros((len(bounds) - 1, WIDTH), np.float32)
    for row in range(len(out)):
        total = new_sum()
        embed_row(bounds, buckets, values, row, table, total, WIDTH)
        add_row(out, row, total, 0, np.float32(1), WIDTH)
    return out
