import numpy as np
import pytest

from encoders.features import BLANK, Windows
from encoders.split_vectors import SplitVectors, parts_of
from encoders.vectors import BUCKETS, weigh


def ragged(rows, dtype):
    return np.cumsum([0, *map(len, rows)]), np.concatenate(rows).astype(dtype)


@pytest.fixture(scope="module")
def drawn():
    """More bags than there are stamps, which share a few sets of common windows."""
    random = np.random.default_rng(0)
    windows = [random.choice(600, random.integers(1, 60), False) for _ in range(80)]
    heads = [random.choice(20, size, False) for size in (0, 1, 5, 5, 12)]
    bags = [
        np.append(heads[random.integers(5)], 20 + random.choice(60, random.integers(1, 6), False))
        for _ in range(1500)
    ]
    parts = parts_of(Windows(*ragged(windows, np.uint16)), *ragged(bags, int), np.arange(80) < 20)
    return windows, bags, parts


def test_an_alert_has_each_bucket_of_its_windows_once_and_every_blank(drawn):
    windows, bags, parts = drawn
    whole = parts.whole()
    for bag, held in zip(bags, np.split(whole.buckets, whole.bounds[1:-1]), strict=True):
        every = np.concatenate([windows[window] for window in bag])
        expected = [*np.unique(every[every != BLANK]), *every[every == BLANK]]
        assert sorted(held) == sorted(expected)
    assert len(set(parts.shared)) == 5


def test_split_vectors_weigh_as_whole_ones(drawn):
    parts, idf = drawn[2], np.random.default_rng(0).uniform(1, 9, BUCKETS).astype(np.float32)
    whole = weigh(*parts.whole(), idf)
    assert SplitVectors.weighed(parts, idf).whole().values == pytest.approx(whole.values, rel=1e-5)
    for ours, theirs in zip(SplitVectors.sharing_nothing(whole).whole(), whole, strict=True):
        assert np.array_equal(ours, theirs)
