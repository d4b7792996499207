"""Naming an alert's family: by the model where it has learnt one, else by indicators."""

from collections.abc import Sequence

import numpy as np

from encoders.kernel import Ints
from encoders.text import Text
from models.concepts.indicators import Indicators


def name_families(
    indicators: Indicators, text: Text, concepts: Sequence[str], projected: Ints | None
) -> list[str | None]:
    """`projected` indexes `concepts`, and is None where there is no model."""
    matched, _ = indicators.match(*text)
    names = np.array([*(concept.name for concept in indicators.concepts), None], object)[matched]
    if projected is not None:
        learnt = (projected >= 0) & ~np.append(indicators.added, False)[matched]
        names[learnt] = np.array(concepts, object)[projected[learnt]]
    families: list[str | None] = names.tolist()
    return families
