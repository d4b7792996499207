import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from encoders.flow import encode, signed_log
from encoders.key import Key
from encoders.quantiles import BINS, FEATURES, Scale, cumulative_shares
from tests.fleet import KEY
from tests.flows import flows


def logs_of(values):
    """Every column gets the same values."""
    return signed_log(np.repeat(np.array(values, float)[:, None], FEATURES, axis=1))


def scale_of(values):
    return Scale.fit(cumulative_shares(logs_of(values)))


def test_only_equal_flows_share_a_fingerprint():
    durations = (10**9, 10**9, 10**9 + 1)
    alerts = [flows("ddos", flow_duration=duration)[0].alert for duration in durations]
    first, same, other = encode(KEY, alerts).fingerprints
    assert first == same != other
    assert first != encode(Key.random(), alerts).fingerprints[0]


def test_a_batch_may_be_empty():
    assert encode(KEY, []).logs.shape == (0, FEATURES)


def test_averaged_shares_give_the_scale_of_the_pooled_rows():
    random = np.random.default_rng(0)
    small, large = random.lognormal(2, 1, 1000), random.lognormal(9, 2, 3000)
    shares = 0.25 * cumulative_shares(logs_of(small)) + 0.75 * cumulative_shares(logs_of(large))
    scale, pooled = Scale.fit(shares), logs_of([*small, *large])[:, 0]
    quantiles = np.quantile(pooled, np.arange(1, BINS) / BINS)
    assert scale.edges[0, 1:-1] == pytest.approx(quantiles, abs=0.03)
    expected = [np.median(pooled), pooled.mean(), pooled.std()]
    assert [scale.median[0], scale.mean[0], scale.spread[0]] == pytest.approx(expected, abs=0.02)


def test_a_missing_value_becomes_the_median_of_the_rest():
    scale = scale_of([1, 100, 10_000, math.nan, math.nan, math.nan])
    assert scale.impute(logs_of([math.nan])) == pytest.approx(logs_of([100]), abs=0.02)


@pytest.mark.parametrize("claim", [0, 1, "noise"])
def test_any_claimed_shares_give_a_usable_scale(claim):
    shape = cumulative_shares(logs_of([])).shape
    shares = np.random.default_rng(0).random(shape) if claim == "noise" else np.full(shape, claim)
    scale = Scale.fit(shares.astype(np.float32))
    assert all(np.isfinite(array).all() for array in vars(scale).values())
    assert (np.diff(scale.edges) >= 0).all()


NUMBERS = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=30)


@given(NUMBERS, NUMBERS)
@settings(max_examples=30, deadline=None, derandomize=True)
def test_positions_rise_within_the_bins_and_vectors_have_unit_length(known, asked):
    scale, logs = scale_of(known), logs_of(sorted(asked))
    positions = scale.positions(logs)
    assert positions.min() >= 0
    assert positions.max() <= BINS
    assert (np.diff(positions, axis=0) >= 0).all()
    buckets, values = scale.vectors(logs, positions).row(0)
    assert len(set(buckets)) == 2 * FEATURES
    assert np.linalg.norm(values) == pytest.approx(1)
