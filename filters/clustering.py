"""Finding confusing clusters, by AFL's prototype clustering around the model's errors."""

import numpy as np
from msgspec import Struct

from encoders.kernel import Bools, Floats, Ints
from encoders.vectors import BUCKETS, Buckets, Vectors
from filters.clusters import CENTROID_WEIGHTS, Centroids, is_mixed

SIMILARITY = 0.8
FEWEST_ERRORS = 3
LEAST_ERROR_RATE = 0.3
MOST_CLUSTERS = 500

_MOST_SEEDS = 2000


class Cluster(Struct, frozen=True):
    attacks: int
    benign: int
    errors: int
    """How many of these labels the model got wrong when it had not been fitted to them."""
    example: str
    """The id of a labelled alert in it."""


def find_clusters(
    vectors: Vectors, attack: Bools, wrong: Bools, ids: list[str]
) -> tuple[list[Cluster], Centroids]:
    """Only a cluster with errors is kept, so only errors are tried as seeds: no n x n matrix.

    Where errors outnumber the seeds that are tried, those that come first are preferred.
    """
    space = _Space(vectors)
    clusters: list[Cluster] = []
    centroids = []
    covered, tried = np.zeros((2, vectors.rows), np.bool_)
    for _ in range(_MOST_SEEDS):
        open_errors = wrong & ~covered & ~tried
        if not open_errors.any() or len(clusters) == MOST_CLUSTERS:
            break
        seed = int(open_errors.argmax())
        centroid = space.centroid(space.members(*space.centroid(np.array([seed]))))
        members = space.members(*centroid)
        members = members[~covered[members]]
        attacks, errors = int(attack[members].sum()), int(wrong[members].sum())
        unreliable = errors >= max(FEWEST_ERRORS, LEAST_ERROR_RATE * len(members))
        if unreliable and is_mixed(attacks, len(members) - attacks):
            clusters.append(Cluster(attacks, len(members) - attacks, errors, ids[members[0]]))
            centroids.append(centroid)
            covered[members] = True
        tried[seed] = True
    return clusters, Centroids.stack(centroids)


class _Space:
    def __init__(self, vectors: Vectors) -> None:
        # Imported here because only fitting needs it, and scoring should start quickly.
        from scipy.sparse import csr_array

        self._vectors = vectors
        parts = (vectors.values, vectors.buckets, vectors.bounds)
        self._columns = csr_array(parts, shape=(vectors.rows, BUCKETS)).tocsc()

    def centroid(self, rows: Ints) -> tuple[Buckets, Floats]:
        """The largest weights of the rows' mean, scaled as `Centroids` holds them."""
        taken = self._vectors.take(rows)
        mean = np.bincount(taken.buckets, taken.values) / len(rows)
        present = np.flatnonzero(mean)
        largest = present[np.argsort(-mean[present], kind="stable")[:CENTROID_WEIGHTS]]
        # The dot product that a vector at cosine `SIMILARITY` has with the weights that are kept.
        reach = SIMILARITY * np.square(mean[largest]).sum() / np.linalg.norm(mean)
        return largest.astype(np.uint16), (mean[largest] / reach).astype(np.float32)

    def members(self, buckets: Buckets, weights: Floats) -> Ints:
        return np.flatnonzero(self._columns[:, buckets] @ weights >= 1)
