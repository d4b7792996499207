"""Views of a flow: small, fixed sets of its columns, each cut into a coarse grid of cells.

Changing a few columns moves a flow in only some views. In the others it stays in its cell.
"""

import numpy as np
from numpy.typing import NDArray

from encoders.kernel import Floats, kernel
from encoders.quantiles import FEATURES

VIEWS = 96

Cells = NDArray[np.uint32]
"""A row for each view and a column for each flow: the hash of the cell that the flow lies in."""

_FEWEST_COLUMNS, _MOST_COLUMNS = 3, 5
_WIDTHS = (0.25, 1.0)
"""Of a cell, in logarithms."""
_ZERO, _MISSING = np.float32(-30), np.float32(-40)
"""Both lie beyond any logarithm, and so in cells of their own."""


def _drawn() -> tuple[np.ndarray, ...]:
    # Bundles rest on these draws, and NumPy promises to keep only this generator's stream.
    random, shape = np.random.RandomState(0), (VIEWS, _MOST_COLUMNS)
    dealt = FEATURES - FEATURES % _MOST_COLUMNS
    columns = np.concatenate([random.permutation(FEATURES)[:dealt] for _ in range(VIEWS)])
    return (
        random.randint(_FEWEST_COLUMNS, _MOST_COLUMNS + 1, VIEWS, np.int64),
        columns.reshape(-1, _MOST_COLUMNS)[:VIEWS].astype(np.int64),
        np.asarray(1 / random.choice(_WIDTHS, shape), np.float32),
        # Each view has other borders, so two close values part in few of them. The whole part
        # keeps every position above zero.
        np.asarray(256 + random.uniform(0, 1, shape), np.float32),
        random.randint(0, 1 << 32, shape, np.uint32) | np.uint32(1),
    )


_GRIDS = _drawn()


def cells_in_views(logs: Floats) -> Cells:
    values = np.where(logs == 0, _ZERO, np.where(np.isnan(logs), _MISSING, logs))
    return _hashed(np.ascontiguousarray(values.T), *_GRIDS)


@kernel
def _hashed(
    by_column: Floats,
    sizes: NDArray[np.int64],
    columns: NDArray[np.int64],
    scales: Floats,
    offsets: Floats,
    factors: NDArray[np.uint32],
) -> Cells:
    cells = np.empty((VIEWS, by_column.shape[1]), np.uint32)
    for view in range(VIEWS):
        hashes = cells[view]
        hashes[:] = view
        for slot in range(sizes[view]):
            values, factor = by_column[columns[view, slot]], factors[view, slot]
            scale, offset = scales[view, slot], offsets[view, slot]
            for row in range(len(hashes)):
                position = np.uint32(np.int32(values[row] * scale + offset))
                mixed = np.uint32(np.uint32(hashes[row] + position) * factor)
                hashes[row] = mixed ^ np.uint32(mixed >> np.uint32(15))
    return cells
