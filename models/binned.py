"""A dense layer over piecewise-linear bins, computed without ever spelling the bins out.

A value fills every bin below its own, and its own in part. So the weights of the lower bins can be
summed beforehand, which leaves two rows to read for each column in place of `BINS`.
"""

import numpy as np

from encoders.kernel import Floats, kernel
from encoders.lanes import add_row
from encoders.quantiles import BINS, FEATURES

WIDTH = 64
SHAPE = (FEATURES, BINS, WIDTH)


@kernel
def sum_to_edges(weights: Floats) -> Floats:
    """What a value that lies on each edge adds to the output."""
    at_edges = np.zeros((FEATURES, BINS + 1, WIDTH), np.float32)
    for feature in range(FEATURES):
        for edge in range(BINS):
            low, high = at_edges[feature, edge], at_edges[feature, edge + 1]
            for column in range(WIDTH):
                high[column] = low[column] + weights[feature, edge, column]
    return at_edges


@kernel
def interpolate(positions: Floats, at_edges: Floats) -> Floats:
    out = np.zeros((len(positions), WIDTH), np.float32)
    for row in range(len(positions)):
        for feature in range(FEATURES):
            edge = min(int(positions[row, feature]), BINS - 1)
            beyond = positions[row, feature] - np.float32(edge)
            low = feature * (BINS + 1) + edge
            add_row(out, row, at_edges, low, np.float32(1) - beyond, WIDTH)
            add_row(out, row, at_edges, low + 1, beyond, WIDTH)
    return out


@kernel
def weight_gradient(positions: Floats, output_gradient: Floats) -> Floats:
    gradient = np.zeros(SHAPE, np.float32)
    for feature in range(FEATURES):
        own, within = gradient[feature], np.zeros((BINS, WIDTH), np.float32)
        for row in range(len(positions)):
            edge = min(int(positions[row, feature]), BINS - 1)
            beyond = positions[row, feature] - np.float32(edge)
            add_row(own, edge, output_gradient, row, beyond, WIDTH)
            add_row(within, edge, output_gradient, row, np.float32(1), WIDTH)
        above = np.zeros(WIDTH, np.float32)
        for edge in range(BINS - 1, -1, -1):
            add_row(own, edge, above, 0, np.float32(1), WIDTH)
            add_row(above, 0, within, edge, np.float32(1), WIDTH)
    return gradient
