"""Confusing clusters: where an entity's labels are mixed and its model really errs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from encoders.kernel import Floats, Ints, bare, kernel
from encoders.split_vectors import SplitVectors
from encoders.vectors import BUCKETS, Buckets

MAJORITY = 0.8
CENTROID_WEIGHTS = 64
MOST_CENTROIDS = 500
"""So that a centroid's number fits in `_OWNER`, and their weights can be numbered in 16 bits."""

_OWNER = np.uint32(511)
_Starts = NDArray[np.uint16]
_Postings = NDArray[np.uint32]


def is_mixed(attacks: Any, benign: Any) -> Any:
    """Whether the commoner label holds under 80%, for counts or arrays of counts."""
    return np.maximum(attacks, benign) < MAJORITY * (attacks + benign)


@dataclass(frozen=True)
class ClusterFilter:
    """The clusters are numbered: first the centroids, then the families."""

    buckets: Buckets
    weights: Floats
    """A row for each centroid, scaled so that a vector is in it if their dot product reaches 1."""
    families: Ints
    """Indices into the model's concepts."""

    @classmethod
    def of(
        cls, centroids: Sequence[tuple[Buckets, Floats]], families: Sequence[int]
    ) -> "ClusterFilter":
        buckets = np.zeros((len(centroids), CENTROID_WEIGHTS), np.uint16)
        weights = np.zeros((len(centroids), CENTROID_WEIGHTS), np.float32)
        for at, (own_buckets, own_weights) in enumerate(centroids):
            buckets[at, : len(own_buckets)] = own_buckets
            weights[at, : len(own_weights)] = own_weights
        return cls(buckets, weights, np.array(families, np.int64))

    def match(self, vectors: SplitVectors, families: Ints, rows: Ints) -> Ints:
        """The cluster that each of `rows` is in, or -1."""
        centroids = len(self.buckets)
        matched = (
            _match(vectors, rows, vectors.turns(rows), *self._index, centroids)
            if centroids
            else np.full(len(rows), -1)
        )
        if len(self.families):
            _match_families(families, rows, self.families, centroids, matched)
        return matched

    @cached_property
    def _index(self) -> tuple[_Starts, _Postings]:
        """For each bucket, its weights. The last bits of each say which centroid it is of."""
        order = np.argsort(self.buckets, axis=None, kind="stable")
        starts = np.append(0, np.cumsum(np.bincount(self.buckets.ravel(), minlength=BUCKETS)))
        owners = (order // CENTROID_WEIGHTS).astype(np.uint32)
        postings = self.weights.ravel()[order].view(np.uint32) & ~_OWNER | owners
        return starts.astype(np.uint16), postings


@kernel
def _match(
    vectors: SplitVectors,
    rows: Ints,
    turns: Ints,
    starts: _Starts,
    postings: _Postings,
    centroids: int,
) -> Ints:
    matched, part = np.full(len(rows), -1), -1
    common, depths = np.empty(centroids, np.float32), np.empty(centroids, np.float32)
    index, room = (starts, postings, postings.view(np.float32)), np.empty(BUCKETS + 1, np.uint32)
    for i in turns:
        row = rows[i]
        if vectors.shared[row] != part:
            part = vectors.shared[row]
            _write_depths(vectors, part, index, room, common)
        _write_depths(vectors, vectors.own[row], index, room, depths)
        inside, scale = 0, vectors.scales[row]
        for centroid in range(centroids):
            depths[centroid] += common[centroid]
            inside += depths[centroid] * scale >= 1
        if inside:
            matched[i] = depths.argmax()
    return matched


@bare
def _write_depths(
    vectors: SplitVectors,
    part: int,
    index: tuple[_Starts, _Postings, Floats],
    room: NDArray[np.uint32],
    depths: Floats,
) -> None:
    """A part's dot product with each centroid."""
    (starts, postings, weights), buckets = index, vectors.buckets
    depths[:] = 0
    # Most buckets are in no centroid. Without a branch, their cache misses overlap.
    count = 0
    for at in range(np.uint64(vectors.bounds[part]), np.uint64(vectors.bounds[part + 1])):
        room[np.uint64(count)] = at
        count += starts[buckets[at]] != starts[buckets[at] + np.uint64(1)]
    for number in range(count):
        bucket, value = buckets[room[number]], vectors.values[room[number]]
        for at in range(np.uint64(starts[bucket]), np.uint64(starts[bucket + np.uint64(1)])):
            depths[postings[at] & _OWNER] += weights[at] * value


@kernel
def _match_families(families: Ints, rows: Ints, confusing: Ints, first: int, matched: Ints) -> None:
    for number, family in enumerate(confusing, first):
        for i, row in enumerate(rows):
            if matched[i] < 0 and families[row] == family:
                matched[i] = number
