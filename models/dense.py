"""Small dense products whose rows do not depend on their batch.

BLAS sums in an order that follows the batch's size, so one alert could get two scores. It also
starts threads, which cost more than they gain here.
"""

import numpy as np

from encoders.kernel import Floats, kernel


def product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`."""
    if matrix.ndim != 2 or rows.shape[1] != len(matrix):
        raise ValueError(f"rows of {rows.shape[1]} do not fit a matrix of {matrix.shape}")
    return _product(*(np.ascontiguousarray(array, np.float32) for array in (rows, matrix.T)))


@kernel
def _product(rows: Floats, columns: Floats) -> Floats:
    out = np.empty((len(rows), len(columns)), np.float32)
    for row in range(len(rows)):
        for column in range(len(columns)):
            total = np.float32(0)
            for at in range(rows.shape[1]):
                total += rows[row, at] * columns[column, at]
            out[row, column] = total
    return out
