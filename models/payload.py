"""The payload model at inference: each value is judged by itself, and the worst one counts."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from encoders.features import Windows
from encoders.kernel import Floats, Ints, kernel
from encoders.lanes import add_row, aligned, new_sum
from encoders.payload import EncodedPayloads
from encoders.split_vectors import SplitVectors
from encoders.vectors import BUCKETS, Buckets, Vectors, embed_row, weigh
from models import values
from models.concepts.prototypes import DIMENSIONS
from models.concepts.space import ConceptSpace
from models.dense import check_shapes
from models.familiarity import Labelled
from models.oddity import with_oddities
from models.protocol import Readout, Tensors, WindowScores

WIDTH = 32
"""The projection is padded to this many columns, which fill vector lanes."""

SHAPES: Mapping[str, tuple[int, ...]] = {
    "attack.weight": (BUCKETS,),
    "projection.weight": (BUCKETS, DIMENSIONS),
}
"""Of the trained tensors."""


class PayloadModel:
    risk_weight = 0.9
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
            "family_samples": (len(concepts),),
        }
        counted = dict.fromkeys(("idf", "labelled", "usual"), (BUCKETS,))
        check_shapes(tensors, {**SHAPES, **described, **counted})
        self.concepts = concepts
        self._space = ConceptSpace(*(tensors[name] for name in described))
        self._idf, self._weights = tensors["idf"], tensors["attack.weight"]
        self._labelled = Labelled.of_buckets(tensors["labelled"] > 0)
        self._usual = tensors["usual"]
        self._table = padded(tensors["projection.weight"])

    def read(self, encoded: EncodedPayloads) -> Readout:
        windows, bags, odd_fields = with_oddities(encoded, self._usual)
        logits = values.logits_of(windows, self._weights)
        worst = values.worst(*bags, logits)
        projection = project(window_vectors(windows, worst, self._idf), self._table)
        families, signals = self._space.locate(projection)
        return Readout(
            SplitVectors.weighed(encoded.parts(), self._idf),
            logits[worst],
            np.column_stack([projection, np.tanh(logits[worst] / 4)]),
            signals,
            families,
            projection,
            windows=WindowScores(windows, bags, logits, encoded.circumstances, odd_fields),
            labelled=self._labelled,
        )


def padded(projection: Floats) -> Floats:
    return aligned(np.pad(projection, ((0, 0), (0, WIDTH - DIMENSIONS))))


def window_vectors(windows: Windows, rows: Ints, idf: Floats) -> Vectors:
    return weigh(*windows.take(rows), idf)


def project(vectors: Vectors, table: Floats) -> Floats:
    """Where each vector lies among the concepts. `table` is `padded`."""
    return embed(*vectors, table)[:, :DIMENSIONS]


@kernel
def embed(bounds: Ints, buckets: Buckets, values: Floats, table: Floats) -> Floats:
    """Each sparse row times `table`, which is `WIDTH` wide."""
    out = np.zeros((len(bounds) - 1, WIDTH), np.float32)
    for row in range(len(out)):
        total = new_sum()
        embed_row(bounds, buckets, values, row, table, total, WIDTH)
        add_row(out, row, total, 0, np.float32(1), WIDTH)
    return out
