"""Reading an alert's place in the concept space: its family, and Tri-LLM's signs of novelty."""

import numpy as np

from encoders.kernel import Floats, Ints

TRI_LLM_LAMBDA = 0.5

_NAMING_SIMILARITY = 0.7
_NAMING_LENGTH = 0.5


class ConceptSpace:
    def __init__(self, prototypes: Floats, disagreement: Floats, labels: Floats) -> None:
        """`labels` counts each concept's training labels."""
        self._axes = np.ascontiguousarray(prototypes.T)
        self._disagreement = disagreement
        self._untrained = np.where(labels > 0, 0, -2).astype(np.float32)

    def locate(self, projection: Floats) -> tuple[Ints, dict[str, Floats]]:
        """The trained concept that each row lies on, or -1, and the signals."""
        rows = np.arange(len(projection))
        length = np.maximum(np.linalg.norm(projection, axis=1), 1e-6)
        similarities = projection / length[:, None] @ self._axes
        nearest = similarities.argmax(axis=1)
        trained = (similarities + self._untrained).argmax(axis=1)
        similarity = similarities[rows, trained] + self._untrained[trained]
        disagreement = self._disagreement[nearest]
        signals = {
            "dissimilarity": 1 - similarity,
            "disagreement": disagreement,
            "tri_llm": TRI_LLM_LAMBDA * disagreement
            + (1 - TRI_LLM_LAMBDA) * (1 - similarities[rows, nearest]),
        }
        named = (similarity > _NAMING_SIMILARITY) & (length > _NAMING_LENGTH)
        return np.where(named, trained, -1), signals
