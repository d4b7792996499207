"""What each labelled class looks like, and how far an alert is from the class that it resembles.

A model is sure of itself on an attack that it has never seen: it ignores what it has not learnt.
The class's mean vector, its template, ignores nothing.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alerts.label import Label
from encoders.kernel import Bools, Bytes, Floats, Ints, kernel
from encoders.vectors import BUCKETS, Buckets, Vectors
from models.protocol import Tensors

MOST_CLASSES = 16
_FEWEST_IN_CLASS = 10
# Without a floor, a large class would in time have seen every bucket.
_RAREST_FAMILIAR = 1 / 2000
_LEVELS = 255


def classes_of(labels: Sequence[Label]) -> Ints:
    """Number the labels by verdict and family. Small families share their verdict's class."""
    kinds = [(label.attack, label.family or "") for label in labels]
    common = Counter(kinds).most_common(MOST_CLASSES - 2)
    kept = {kind for kind, count in common if count >= _FEWEST_IN_CLASS}
    merged = [kind if kind in kept else (kind[0], "") for kind in kinds]
    numbers = {kind: number for number, kind in enumerate(sorted(set(merged)))}
    return np.array([numbers[kind] for kind in merged], np.int64)


@dataclass(frozen=True)
class Classes:
    """The classes as points in the model's own space, under one shared covariance."""

    means: Floats
    whitening: Floats
    attack: Floats

    @classmethod
    def fit(cls, hidden: Floats, classes: Ints, attack: Bools) -> "Classes":
        members = [classes == number for number in range(classes.max() + 1)]
        means = np.array([hidden[own].mean(axis=0, dtype=float) for own in members])
        centred = hidden - means[classes]
        spread, axes = np.linalg.eigh(centred.T @ centred / len(hidden))
        whitening = axes / np.sqrt(np.maximum(spread, 0) + 1e-3 * spread.mean() + 1e-6)
        attacks = np.array([attack[own][0] for own in members])
        return cls(*(np.ascontiguousarray(a, np.float32) for a in (means, whitening, attacks)))

    def nearest(self, hidden: Floats, attack: Bools) -> Ints:
        """By Mahalanobis distance, among the classes of the alert's verdict if there are any."""
        slopes, offsets = self._discriminants
        nearest: Ints = (hidden @ slopes + offsets[attack.view(np.uint8)]).argmax(axis=1)
        return nearest

    def distance(self, hidden: Floats, classes: Ints) -> Floats:
        distance: Floats = np.linalg.norm((hidden - self.means[classes]) @ self.whitening, axis=1)
        return distance

    @cached_property
    def _discriminants(self) -> tuple[Floats, Floats]:
        centres = self.means @ self.whitening
        barred = np.array([self.attack != 0, self.attack == 0])
        barred &= ~barred.all(axis=1, keepdims=True)
        return self.whitening @ centres.T, np.where(barred, -np.inf, -(centres**2).sum(axis=1) / 2)


class Templates:
    """Each class's mean vector at unit length, a byte to a bucket, so that it stays in cache."""

    def __init__(self, levels: Bytes) -> None:
        self._levels = levels

    @classmethod
    def fit(cls, vectors: Vectors, classes: Ints, chosen: Bools) -> "Templates":
        return cls(_levels(*vectors, classes, chosen))

    def compare(self, vectors: Vectors, rows: Ints, classes: Ints) -> tuple[Floats, Floats]:
        """One minus the cosine to the class's template, and how many features it lacks."""
        return _compare(*vectors, rows, classes, self._levels)

    def to_tensors(self) -> Tensors:
        # Bundles hold only float32, whose 24 bits fit a bucket and its level exactly.
        classes, buckets = np.nonzero(self._levels)
        sizes = np.bincount(classes, minlength=len(self._levels))
        cells = buckets << 8 | self._levels[classes, buckets]
        return {"sizes": sizes.astype(np.float32), "cells": cells.astype(np.float32)}

    @classmethod
    def from_tensors(cls, sizes: Floats, cells: Floats) -> "Templates":
        if len(sizes) > MOST_CLASSES or sizes.sum(dtype=float) != len(cells):
            raise ValueError("the templates are malformed")
        levels = np.zeros((len(sizes), BUCKETS), np.uint8)
        whole = cells.astype(np.int64) % (BUCKETS << 8)
        levels[np.repeat(np.arange(len(sizes)), sizes.astype(np.int64)), whole >> 8] = whole & 255
        return cls(levels)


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
        length = np.sqrt((sums * sums).sum())
        for bucket in np.flatnonzero(counts > _RAREST_FAMILIAR * len(members)):
            # Most weights are tiny, and the root spends the levels on them.
            levels[number, bucket] = max(1, round(_LEVELS * np.sqrt(sums[bucket] / length)))
    return levels


@kernel
def _compare(
    bounds: Ints, buckets: Buckets, values: Floats, rows: Ints, classes: Ints, levels: Bytes
) -> tuple[Floats, Floats]:
    atypical, unfamiliar = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    for i, row in enumerate(rows):
        template = levels[classes[i]]
        dot, lacking = np.float32(0), np.int32(0)
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            level = np.float32(template[buckets[at]])
            dot += values[at] * level * level
            lacking += level == 0
        atypical[i], unfamiliar[i] = 1 - dot / _LEVELS**2, lacking
    return atypical, unfamiliar
