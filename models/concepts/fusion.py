"""Three encoders' readings of each concept, aligned and fused into one prototype (Tri-LLM)."""

from collections.abc import Sequence
from itertools import combinations
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from alerts.errors import TriageError
from models.concepts.catalogue import catalogue
from models.concepts.concept import Concept
from models.concepts.prototypes import DIMENSIONS, Prototypes

Matrix = NDArray[np.float64]


class TextEncoder(Protocol):
    @property
    def name(self) -> str: ...

    def embed(self, texts: Sequence[str]) -> Matrix:
        """One row for each text, of any length."""


def fuse(concepts: Sequence[Concept], encoders: Sequence[TextEncoder]) -> Prototypes:
    """The three encoders read the goal, the symptoms and the evasion, in that order.

    Their spaces have nothing in common, not even a size. So each text is described by how similar
    its encoder finds it to a fixed set of anchors, the catalogue's concepts, which all can compare.
    """
    anchors = [f"{c.name.replace('-', ' ')}. {' '.join(c.descriptions)}" for c in catalogue()]
    texts = zip(*(concept.descriptions for concept in concepts), strict=True)
    views = np.stack(
        [_likeness(encoder, view, anchors) for encoder, view in zip(encoders, texts, strict=True)]
    )
    disagreement = np.mean([np.linalg.norm(a - b, axis=1) for a, b in combinations(views, 2)], 0)
    return Prototypes(
        tuple(concept.name for concept in concepts),
        _unit(_reduce(views.mean(axis=0))).astype(np.float32),
        disagreement.astype(np.float32),
        tuple(encoder.name for encoder in encoders),
    )


def _likeness(encoder: TextEncoder, texts: Sequence[str], anchors: Sequence[str]) -> Matrix:
    vectors = _unit(encoder.embed([*texts, *anchors]))
    # Encoders crowd all texts into a narrow cone, each into a cone of another width.
    own, anchored = (part - part.mean(axis=0) for part in np.split(vectors, [len(texts)]))
    if min(np.linalg.norm(part, axis=1).min() for part in (own, anchored)) < 1e-6:
        raise TriageError(f"{encoder.name} gives the same embedding for every text")
    return _unit(_unit(own) @ _unit(anchored).T)


def _reduce(fused: Matrix) -> Matrix:
    """Keep the principal axes: every alert is compared with the prototypes, so size costs time."""
    axes = np.linalg.svd(fused)[2][:DIMENSIONS]
    # An axis's sign is arbitrary, and differs between linear algebra libraries.
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
    reduced: Matrix = fused @ axes.T * signs
    return reduced


def _unit(rows: Matrix) -> Matrix:
    unit: Matrix = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return unit
