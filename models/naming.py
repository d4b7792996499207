"""An entity's own names for its traffic: a linear classifier over the classes of its labels.

It is to the projection what the correction is to the shared logit. The projection learns from the
fit folds alone, and from what most entities agree on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from alerts.labels.label import Label
from encoders.kernel import Floats, Ints, inlined, kernel
from encoders.lanes import add_row, new_sum
from encoders.split_vectors import SplitVectors
from encoders.vectors import BUCKETS, Buckets, Vectors, embed_row, weigh
from models.classes import MOST_CLASSES, classes_of

_Weights = NDArray[np.int8]

_FEWEST_LABELS = 100
_PASSES = 10
_RIDGE = 0.25
_LEAST_IMPORTANCE = 1e-3


@dataclass(frozen=True)
class Naming:
    families: tuple[str | None, ...]
    """Of each class. There are no classes unless the labels are enough and name some family."""
    buckets: Buckets
    weights: _Weights
    """A row for each of `buckets`, and a column for each class."""

    @classmethod
    def fit(cls, vectors: Vectors, labels: Sequence[Label]) -> "Naming":
        """The first rows of `vectors` are the labels'."""
        classes, numbers = classes_of(labels)
        families = tuple(each.family for each in classes)
        if len(labels) < _FEWEST_LABELS or len(classes) < 2 or not any(families):
            return cls((), np.empty(0, np.uint16), np.empty((0, MOST_CLASSES), np.int8))
        vectors = vectors.first(len(labels))
        table = _fit(vectors, numbers)
        # A family shows in a few strings. Fitting again, with each bucket weighed by how much it
        # mattered, keeps those and forgets the rest.
        importance = np.linalg.norm(table, axis=1) + np.float32(_LEAST_IMPORTANCE)
        table = _fit(weigh(vectors.bounds, vectors.buckets, importance), numbers)
        table *= importance[:, None]
        weights = np.rint(table * (127 / max(np.abs(table).max(), 1e-9))).astype(np.int8)
        used = np.flatnonzero(weights.any(axis=1))
        return cls(families, used.astype(np.uint16), weights[used])

    def classify(self, vectors: SplitVectors, rows: Ints) -> Ints:
        """Each row's class: a place in `families`."""
        return _classify(vectors, rows, vectors.turns(rows), *self._index, len(self.families))

    @cached_property
    def _index(self) -> tuple[NDArray[np.uint16], _Weights]:
        """Each bucket's row of weights; the buckets that have none share a last row of zeros."""
        slots = np.full(BUCKETS, min(len(self.buckets), BUCKETS - 1), np.uint16)
        slots[self.buckets] = np.arange(len(self.buckets))
        padded = np.pad(self.weights, ((0, 1), (0, 0)))
        vars(self)["weights"] = padded[:-1]  # The same, and held only once.
        return slots, padded


def _fit(vectors: Vectors, numbers: Ints) -> Floats:
    random = np.random.default_rng(0)
    table = np.zeros((BUCKETS, MOST_CLASSES), np.float32)
    duals = np.zeros((len(numbers), numbers.max() + 1), np.float32)
    for _ in range(_PASSES):
        _ascend(*vectors, numbers, random.permutation(len(numbers)), duals, table)
    return table


@kernel
def _ascend(
    bounds: Ints,
    buckets: Buckets,
    values: Floats,
    numbers: Ints,
    order: Ints,
    duals: Floats,
    table: Floats,
) -> None:
    """One pass of dual coordinate ascent on the squared hinge, each class against the rest."""
    scores, steps = np.zeros(MOST_CLASSES, np.float32), np.zeros(MOST_CLASSES, np.float32)
    for row in order:
        scores[:] = 0
        embed_row(bounds, buckets, values, row, table, scores, MOST_CLASSES)
        for number, dual in enumerate(duals[row]):
            sign = 1 if number == numbers[row] else -1
            slope = sign * scores[number] - 1 + _RIDGE * dual
            duals[row, number] = max(dual - slope / (1 + _RIDGE), 0)
            steps[number] = sign * (duals[row, number] - dual)
        if steps.any():
            for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
                add_row(table, buckets[at], steps, 0, values[at], MOST_CLASSES)


@kernel
def _classify(
    vectors: SplitVectors, rows: Ints, turns: Ints, slots: Buckets, weights: _Weights, classes: int
) -> Ints:
    bounds, buckets, _, shared, own, _ = vectors
    best, part = np.zeros(len(rows), np.int64), -1
    common, scores = np.empty(MOST_CLASSES, np.float32), np.empty(MOST_CLASSES, np.float32)
    for i in turns:
        row = rows[i]
        if shared[row] != part:
            part = shared[row]
            _write_scores(bounds, buckets, part, slots, weights, common)
        _write_scores(bounds, buckets, own[row], slots, weights, scores)
        add_row(scores, 0, common, 0, np.float32(1), MOST_CLASSES)
        for number in range(1, classes):
            best[i] = number if scores[number] > scores[best[i]] else best[i]
    return best


@inlined
def _write_scores(
    bounds: Ints, buckets: Buckets, part: int, slots: Buckets, weights: _Weights, out: Floats
) -> None:
    # Two sums grow side by side, so that neither waits.
    sums, one = new_sum(), np.uint64(1)
    at, end = np.uint64(bounds[part]), np.uint64(bounds[part + 1])
    while at + one < end:
        add_row(sums, 0, weights, slots[buckets[at]], np.float32(1), MOST_CLASSES)
        add_row(sums, 1, weights, slots[buckets[at + one]], np.float32(1), MOST_CLASSES)
        at += one + one
    if at < end:
        add_row(sums, 0, weights, slots[buckets[at]], np.float32(1), MOST_CLASSES)
    for number in range(MOST_CLASSES):
        out[number] = sums[number] + sums[MOST_CLASSES + number]
