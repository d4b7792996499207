import dataclasses
import math

import numpy as np
import pytest
import torch
from msgspec import structs

from alerts.errors import TriageError
from alerts.flow import COLUMNS
from encoders.quantiles import BINS, FEATURES
from federation.local import train
from models import binned
from models.bundle import seal
from models.flow import DEVIATIONS, shapes
from models.guard import GUARD
from models.rarity import FEWEST_EPISODES
from models.training.flow import HEAVIEST_CLASS, class_weights, forward
from models.training.oversampling import ENOUGH, MOST_GROWTH, oversample
from tests.fleet import KEY, NOW, SIGNING_KEY, by_entity, opened
from tests.flows import ATTACKS, BENIGN, alerts_of, flow_bundle, flow_draft, flow_learner, flows


def read(*sort, **columns):
    return flow_bundle().read(alerts_of(flows(*sort, **columns)))


def test_the_binned_layer_equals_a_dense_one_over_the_spelt_out_bins():
    random = np.random.default_rng(0)
    positions = np.vstack([random.uniform(0, BINS, (30, FEATURES)), np.full(FEATURES, BINS)])
    filled = (positions[:, :, None] - np.arange(BINS)).clip(0, 1)
    positions, weights = positions.astype("f4"), random.normal(size=binned.SHAPE).astype("f4")
    out = binned.interpolate(positions, binned.sum_to_edges(weights))
    assert np.allclose(out, np.tensordot(filled, weights), atol=1e-3)
    assert np.allclose(
        binned.weight_gradient(positions, out), np.tensordot(filled, out, (0, 0)), atol=0.01
    )


@pytest.mark.parametrize("traffic", [*BENIGN, *ATTACKS])
def test_fresh_flows_are_classified_and_named(traffic):
    readout, names = read(traffic, 40), [*flow_bundle().model.concepts, None]
    # A slow DoS with its two columns disguised is browsing, so browsing's very edge is contested.
    mistakes = 1 if traffic == "browsing" else 0
    assert np.count_nonzero((readout.logits > 0) != (traffic in ATTACKS)) <= mistakes
    family = traffic if traffic in ATTACKS else None
    assert sum(names[index] != family for index in readout.families) <= mistakes


def test_an_unseen_class_is_rebuilt_worse_than_any_benign_flow():
    benign = max(read(traffic, 100).signals["reconstruction"].max() for traffic in BENIGN)
    assert read("heartbleed", 20).signals["reconstruction"].min() > benign


def test_scoring_agrees_with_training():
    draft, learner = flow_draft(), flow_learner()
    weights = {name: torch.tensor(draft.tensors[name]) for name in shapes(len(draft.concepts))}
    labels = flows("browsing", 30) + flows("browsing", 30, flow_duration=10**8, idle_max=10**6)
    copies = [structs.replace(x, episode=n) for n in range(FEWEST_EPISODES) for x in labels]
    examples = learner.screened(copies).prepare(labels, draft.tensors, 0)
    trained = forward(weights, examples).logits.numpy() + examples.odds
    assert flow_bundle().read(alerts_of(labels)).logits == pytest.approx(trained, abs=1e-3)


@pytest.mark.parametrize("value", [math.nan, 1e308, -1e308, 0])
def test_extreme_flows_get_finite_scores(value):
    readout = read("browsing", **dict.fromkeys(COLUMNS, value))
    assert np.isfinite([readout.logits, readout.signals["reconstruction"]]).all()


@pytest.mark.parametrize(
    "name", ["first.weight", "edges", "shares", "family.bias", "odds", DEVIATIONS, GUARD]
)
def test_a_tensor_of_the_wrong_shape_is_refused(name):
    draft = flow_draft()
    cut = dataclasses.replace(draft, tensors=draft.tensors | {name: draft.tensors[name][1:]})
    with pytest.raises(TriageError, match="malformed"):
        opened(seal(cut, KEY, SIGNING_KEY, NOW))


def test_two_labels_of_one_class_still_train():
    draft = train(flow_learner(), by_entity(flows("browsing", 2)))
    bundle = opened(seal(draft, KEY, SIGNING_KEY, NOW))
    assert bundle.read(alerts_of(flows("browsing"))).logits[0] < 0


def test_class_weights_are_balanced_but_clipped():
    assert class_weights(np.arange(4) < 1) == pytest.approx([2, 2 / 3, 2 / 3, 2 / 3])
    assert class_weights(np.arange(1000) < 1).max() == HEAVIEST_CLASS
    assert class_weights(np.ones(3, np.bool_)).tolist() == [1, 1, 1]


def test_only_rare_families_are_oversampled_and_only_between_their_own_flows():
    sizes = {-1: 5, 0: ENOUGH, 1: 50, 2: 3, 3: 1}
    families = np.repeat(list(sizes), list(sizes.values()))
    random = np.random.default_rng(0)
    real = (10 * families[:, None] + random.random((len(families), 4))).astype("f4")
    made, parents = oversample(real, families, random)
    assert np.bincount(families[parents]).tolist() == [0, ENOUGH - 50, 3 * MOST_GROWTH - 3]
    assert (made // 10 == families[parents, None]).all()
    assert not (made[:, None] == real).all(axis=2).any()


def test_held_out_labels_are_never_oversampled():
    assert len(flow_learner().prepare(flows("ddos", 5), flow_draft().tensors, 0).logs) == 5
