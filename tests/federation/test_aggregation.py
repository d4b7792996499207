import numpy as np
import pytest

from federation.aggregation import average, products, trimmed_mean, trimmed_per_side
from federation.statistics import join_statistics
from federation.update import Update


def votes(voters, seed, size=9001):
    """Half are zero, as in a sparse layer, so there are many ties."""
    random = np.random.default_rng(seed)
    return (random.normal(size=(voters, size)) * random.integers(2, size=(voters, size))).astype(
        "f"
    )


@pytest.mark.parametrize("voters", [3, 4, 5, 6, 14, 33])
def test_the_kernel_agrees_with_sorting(voters):
    random, cut = np.random.default_rng(voters), trimmed_per_side(voters)
    cast, weights, scales = votes(voters, voters), *random.uniform(0.1, 1, (2, voters))
    scaled = cast * scales.astype("f")[:, None]
    kept = np.argsort(scaled, axis=0, kind="stable")[cut : voters - cut]
    expected = np.average(np.take_along_axis(scaled, kept, 0), 0, weights[kept])
    joined = trimmed_mean([{"w": row} for row in cast], weights, scales, cut)
    np.testing.assert_allclose(joined["w"], expected, atol=1e-5)


@pytest.mark.parametrize(("voters", "hostile"), [(3, 1), (5, 2), (6, 2), (14, 4)])
def test_a_minority_cannot_move_the_result_outside_the_honest_votes(voters, hostile):
    cast = votes(voters, 0)
    cast[:hostile] = 1e5
    weights = np.where(np.arange(voters) < hostile, 1, 0.001)
    joined = trimmed_mean(
        [{"w": r} for r in cast], weights, np.ones(voters), trimmed_per_side(voters)
    )
    assert (joined["w"] <= cast[hostile:].max(axis=0) + 1e-5).all()


def test_averages_and_products_span_blocks_and_tensors():
    cast, weights = votes(4, 1, 20_000), np.array([1.0, 2, 3, 4])
    updates = [{"a": row[:18_000].reshape(-1, 9), "b": row[18_000:]} for row in cast]
    np.testing.assert_allclose(products(updates), cast @ cast.T, atol=0.1)
    mean = average(updates, weights)
    np.testing.assert_allclose(
        np.append(mean["a"], mean["b"]), np.average(cast, 0, weights), atol=1e-5
    )


def statistics(labels, common):
    return Update(labels, {"frequency": np.isin(np.arange(6400), common).astype("f")})


def test_a_false_count_buys_only_a_bounded_say_in_the_statistics():
    claims = [statistics(100, [0])] * 9 + [statistics(10**9, [1])]
    assert join_statistics(claims, False, {}).tensors["frequency"][1] > 0.99
    joined = join_statistics(claims, True, {})
    assert joined.labels == 1200
    assert joined.tensors["frequency"][:2].tolist() == pytest.approx([0.75, 0.25])


def test_calling_everything_common_does_not_flatten_the_statistics():
    claims = [statistics(100, [0])] * 9 + [statistics(100, range(6400))]
    assert join_statistics(claims, True, {}).tensors["frequency"][1] < 0.005


@pytest.mark.parametrize("claimed", [1e-4, 1.0, 300.0])
def test_two_of_five_can_neither_widen_nor_narrow_the_moments_by_much(claimed):
    honest = np.diag([1e-3, 1e-5, 1e-3]).astype("f")
    claims = [Update(100, {"m": honest * scale}) for scale in (1, 1, 1, claimed, claimed)]
    ratios = join_statistics(claims, True, ["m"]).tensors["m"].diagonal() / honest.diagonal()
    assert ratios == pytest.approx(min(3, 0.6 + 0.4 * claimed), rel=0.02)
