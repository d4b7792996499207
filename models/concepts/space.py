"""Reading an alert's place in the concept space: its family, and Tri-LLM's signs of novelty."""

import numpy as np

from encoders.kernel import Bools, Floats, Ints, kernel
from models.dense import Dense

TRI_LLM_LAMBDA = 0.5

_SIGNALS = ("dissimilarity", "disagreement", "tri_llm")
_NAMING_SIMILARITY = 0.7
_NAMING_LENGTH = 0.5


class ConceptSpace:
    def __init__(
        self, prototypes: Floats, disagreement: Floats, labels: Floats, samples: Floats
    ) -> None:
        """`labels` counts each concept's training labels, and `samples` the starter's values."""
        self._onto_prototypes = Dense(prototypes)
        self._disagreement = disagreement
        self._trained, self._labelled = np.flatnonzero(labels + samples > 0), labels > 0

    def locate(self, projection: Floats) -> tuple[Ints, dict[str, Floats]]:
        """The trained concept that each row lies on, or -1, and the signals."""
        projection = np.ascontiguousarray(projection)
        products = np.ascontiguousarray(self._onto_prototypes(projection))
        families, signals = _locate(
            projection,
            products,
            products.argmax(axis=1),
            self._trained,
            self._labelled,
            self._disagreement,
        )
        return families, dict(zip(_SIGNALS, signals, strict=True))


@kernel
def _locate(
    projection: Floats,
    products: Floats,
    nearests: Ints,
    trained: Ints,
    labelled: Bools,
    disagreement: Floats,
) -> tuple[Ints, Floats]:
    families = np.full(len(projection), -1)
    signals = np.empty((len(_SIGNALS), len(projection)), np.float32)
    for row in range(len(projection)):
        squares = 1e-12
        for column in range(projection.shape[1]):
            squares += projection[row, column] * projection[row, column]
        length = np.sqrt(squares)
        family, greatest, of_labelled = -1, -length, -length
        for number in range(len(trained)):
            concept = trained[number]
            product = products[row, concept]
            of_labelled = max(of_labelled, product if labelled[concept] else -length)
            family, greatest = concept if product > greatest else family, max(product, greatest)
        if greatest / length > _NAMING_SIMILARITY and length > _NAMING_LENGTH:
            families[row] = family
        to_labelled, nearest = of_labelled / length, nearests[row]
        gap = 1 - products[row, nearest] / length
        signals[0, row] = 1 - to_labelled
        signals[1, row] = disagreement[nearest]
        signals[2, row] = TRI_LLM_LAMBDA * disagreement[nearest] + (1 - TRI_LLM_LAMBDA) * gap
    return families, signals
