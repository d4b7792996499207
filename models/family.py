"""Naming an alert's family: by the model where it has labels to go on, else by indicators."""

from collections.abc import Sequence

import numpy as np

from encoders.kernel import Ints
from models.concepts.automaton import Hits
from models.concepts.indicators import Indicators
from models.novelty import Observed, Reference


def name_families(seen: Observed, references: Sequence[tuple[Reference, Ints]]) -> list[str | None]:
    """Each reference comes with the rows that it serves.

    The projection gives an unseen family the nearest name that it was trained on. So a concept
    without labels overrules it, as does one that a user added.
    """
    indicators, projected = seen.indicators, seen.readout.families
    chosen = np.where(projected < 0, -1, len(indicators.names) + projected)
    for reference, rows in references:
        weights = reference.weights(indicators)
        indicated, _ = indicators.best(seen.hits, rows, weights.naming)
        unlearnt = np.append(indicators.added | ~weights.labelled, False)
        overrules = unlearnt[indicated] | (projected[rows] < 0)
        chosen[rows[overrules]] = indicated[overrules]
    return _names((*indicators.names, *seen.model.concepts), chosen)


def families_without_model(indicators: Indicators, hits: Hits) -> list[str | None]:
    indicated, _ = indicators.best(hits, np.arange(len(hits.bounds) - 1), indicators.weights)
    return _names(indicators.names, indicated)


def _names(names: Sequence[str], indices: Ints) -> list[str | None]:
    """The index -1 gives None."""
    chosen: list[str | None] = np.array([*names, None], object)[indices].tolist()
    return chosen
