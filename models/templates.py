"""What each labelled class looks like, and how far an alert is from the class that it resembles.

A model is sure of itself on an attack that it has never seen: it ignores what it has not learnt.
The class's mean vector, its template, ignores nothing.
"""

from dataclasses import dataclass

import numpy as np

from encoders.features import BLANK
from encoders.kernel import Bools, Bytes, Floats, Ints, bare, kernel
from encoders.split_vectors import SplitVectors
from encoders.vectors import BUCKETS, Buckets
from models.classes import MOST_CLASSES
from models.protocol import Readout, Tensors

# Without a floor, a large class would in time have seen every bucket.
_RAREST_FAMILIAR = 1 / 2000
_LEVELS = 255


@dataclass(frozen=True)
class Templates:
    levels: Bytes
    """Each class's mean vector at unit length, a byte to a bucket, so that it stays in cache."""
    slopes: Floats
    offsets: Floats
    """With `slopes`, they find the class that is nearest in the model's own space. There is a row
    for each verdict, which bars the classes of the other."""

    @classmethod
    def fit(cls, readout: Readout, classes: Ints, attack: Bools, chosen: Bools) -> "Templates":
        levels = _levels(*readout.vectors.whole(), classes, chosen)
        return cls(levels, *_discriminants(readout.hidden, classes, attack))

    def compare(
        self, readout: Readout, attack: Bools, rows: Ints, atypical: Floats, unfamiliar: Floats
    ) -> None:
        """Write one minus the cosine to the nearest template, and how many features that lacks."""
        nearest = _nearest(readout.hidden, attack, rows, self.slopes, self.offsets)
        turns = readout.vectors.turns(rows)
        _compare(readout.vectors, rows[turns], nearest[turns], self.levels, atypical, unfamiliar)

    def to_tensors(self) -> Tensors:
        # Bundles hold only float32, whose 24 bits fit a bucket and its level exactly.
        classes, buckets = np.nonzero(self.levels)
        sizes = np.bincount(classes, minlength=len(self.levels)).astype(np.float32)
        cells = (buckets << 8 | self.levels[classes, buckets]).astype(np.float32)
        return {"sizes": sizes, "cells": cells, "slopes": self.slopes, "offsets": self.offsets}

    @classmethod
    def from_tensors(
        cls, sizes: Floats, cells: Floats, slopes: Floats, offsets: Floats
    ) -> "Templates":
        # The kernels do not check their indices.
        fitting = slopes.shape[:-1] == sizes.shape and offsets.shape == (2, len(sizes))
        if not (fitting and 0 < len(sizes) <= MOST_CLASSES) or sizes.sum(dtype=float) != len(cells):
            raise ValueError("the templates are malformed")
        levels = np.zeros((len(sizes), BUCKETS), np.uint8)
        whole = cells.astype(np.int64) % (BUCKETS << 8)
        levels[np.repeat(np.arange(len(sizes)), sizes.astype(np.int64)), whole >> 8] = whole & 255
        return cls(levels, slopes, offsets)


def _discriminants(hidden: Floats, classes: Ints, attack: Bools) -> tuple[Floats, Floats]:
    """Under one shared covariance, the least Mahalanobis distance is a linear rule."""
    members = [classes == number for number in range(classes.max() + 1)]
    means = np.array([hidden[own].mean(axis=0, dtype=float) for own in members])
    centred = hidden - means[classes]
    covariance = centred.T @ centred / len(hidden)
    ridge = 1e-3 * covariance.diagonal().mean() + 1e-6
    slopes = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), means.T).T
    attacks = np.array([attack[own][0] for own in members])
    offsets = np.where([attacks, ~attacks], -1e30, -(slopes * means).sum(axis=1) / 2)
    return np.ascontiguousarray(slopes, np.float32), offsets.astype(np.float32)


@kernel
def _levels(bounds: Ints, buckets: Buckets, values: Floats, classes: Ints, chosen: Bools) -> Bytes:
    levels = np.zeros((classes.max() + 1, BUCKETS), np.uint8)
    for number in range(len(levels)):
        members = np.flatnonzero(chosen & (classes == number))
        sums, counts = np.zeros(BUCKETS, np.float32), np.zeros(BUCKETS, np.int32)
        for row in members:
            for at in range(bounds[row], bounds[row + 1]):
                sums[buckets[at]] += values[at]
                counts[buckets[at]] += 1
        sums[BLANK] = counts[BLANK] = 0
        length = np.sqrt((sums * sums).sum())
        for bucket in np.flatnonzero(counts > _RAREST_FAMILIAR * len(members)):
            # Most weights are tiny, and the root spends the levels on them.
            levels[number, bucket] = max(1, round(_LEVELS * np.sqrt(sums[bucket] / length)))
    return levels


@kernel
def _nearest(hidden: Floats, attack: Bools, rows: Ints, slopes: Floats, offsets: Floats) -> Ints:
    nearest = np.zeros(len(rows), np.int64)
    for i, row in enumerate(rows):
        best = np.float32(-np.inf)
        for number in range(len(slopes)):
            score = offsets[np.int64(attack[row]), number]
            for column in range(min(hidden.shape[1], slopes.shape[1])):
                score += hidden[row, column] * slopes[number, column]
            if score > best:
                best, nearest[i] = score, number
    return nearest


@kernel
def _compare(
    vectors: SplitVectors,
    rows: Ints,
    classes: Ints,
    levels: Bytes,
    atypical: Floats,
    unfamiliar: Floats,
) -> None:
    bounds, buckets, values, shared, own, scales = vectors
    # For each class, the shared part that it was last compared with, and what that gave.
    parts, common = np.full(len(levels), -1), np.empty((len(levels), 2), np.float32)
    for i, row in enumerate(rows):
        number = classes[i]
        if parts[number] != shared[row]:
            parts[number] = shared[row]
            sums = _against(levels, number, bounds, buckets, values, shared[row])
            common[number, 0], common[number, 1] = sums
        dot, lacking = _against(levels, number, bounds, buckets, values, own[row])
        atypical[row] = 1 - (common[number, 0] + dot) * scales[row] / _LEVELS**2
        unfamiliar[row] = common[number, 1] + lacking


@bare
def _against(
    levels: Bytes, number: int, bounds: Ints, buckets: Buckets, values: Floats, part: int
) -> tuple[np.float32, np.float32]:
    """A part times a template, and how many of its buckets that lacks."""
    template, dot, lacking = levels[number], np.float32(0), np.int32(0)
    for at in range(np.uint64(bounds[part]), np.uint64(bounds[part + 1])):
        level = np.float32(template[buckets[at]])
        dot += values[at] * level * level
        lacking += level == 0
    return dot, np.float32(lacking)
