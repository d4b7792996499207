import numpy as np

from encoders.split_vectors import SplitVectors
from encoders.vectors import BUCKETS, weigh
from filters.clustering import Trial, find_clusters

split = SplitVectors.sharing_nothing


def crowd(first_bucket, size, random):
    """Rows that share 40 buckets and differ in two."""
    shared = np.arange(first_bucket, first_bucket + 40)
    return [np.append(shared, random.choice(9000, 2, False) + 50_000) for _ in range(size)]


def vectors_of(rows):
    bounds = np.cumsum([0, *map(len, rows)])
    return weigh(bounds, np.concatenate(rows).astype(np.uint16), np.ones(BUCKETS, np.float32))


def test_a_cluster_is_confusing_only_if_its_labels_are_mixed_and_the_model_errs():
    random = np.random.default_rng(0)
    labelled = vectors_of([row for first in (0, 100, 200) for row in crowd(first, 20, random)])
    mixed, pure, none = np.arange(20) % 2 == 0, np.ones(20, bool), np.zeros(20, bool)
    attack, wrong = np.concatenate([mixed, mixed, pure]), np.concatenate([mixed, none, pure])

    trial = Trial(list(map(str, range(60))), labelled, np.full(60, -1), attack, wrong, np.ones(60))
    clusters, confusing = find_clusters(trial, ())

    assert [(c.attacks, c.benign, c.errors, c.example) for c in clusters] == [(10, 10, 10, "0")]
    half_alike = np.append(np.arange(20), np.arange(300, 320))
    fresh = vectors_of([*(crowd(first, 1, random)[0] for first in (0, 100, 200)), half_alike])
    assert confusing.match(split(fresh), np.full(4, -1), np.arange(4)).tolist() == [0, -1, -1, -1]


def test_a_few_slips_among_many_labels_are_not_confusion():
    labelled = vectors_of(crowd(0, 100, np.random.default_rng(0)))
    slips = np.arange(100) < 5
    families = np.zeros(100, int)
    trial = Trial([""] * 100, labelled, families, slips, slips, np.ones(100))
    clusters, confusing = find_clusters(trial, ["xss"])
    assert clusters == []
    assert (confusing.match(split(labelled), families, np.arange(100)) == -1).all()


def test_unlike_alerts_of_one_family_can_be_confusing_together():
    unlike = vectors_of(np.arange(1600).reshape(40, 40))
    families = np.repeat([0, 1], 20)
    attack = (np.arange(40) % 2 == 0) | (families == 0)
    trial = Trial([""] * 40, unlike, families, attack, ~attack, np.ones(40))
    clusters, confusing = find_clusters(trial, ["xss", "crawler"])
    assert [cluster.family for cluster in clusters] == ["crawler"]
    assert confusing.match(split(unlike), families, np.array([0, 39])).tolist() == [-1, 0]
