"""The guarantee rests on two things: no episode adds more than the bound, and the noise is real."""

import numpy as np
import pytest

from encoders.features import BLANK
from models.concepts.prototypes import shipped
from models.flow import shapes
from models.folds import place
from models.guard import GUARD
from models.protocol import Spending
from models.training.kinds import learner_for, private_trainer_for
from models.training.private import flow, payload
from models.training.private.mechanism import STEPS, Mechanism, epsilon_of, noise_for
from tests.fleet import KEY, invented
from tests.flows import flow_draft, flow_history, flow_learner


def test_no_payload_adds_more_than_the_bound():
    labels = place(invented("bank", "traversal", 30) + invented("bank", "search", 30))
    learner = learner_for("payload", KEY, shipped()).screened(labels)
    own = learner.prepare(labels, learner.constants(learner.statistics(labels), 60), 0).own
    weights = np.random.default_rng(0).normal(0, 3, 1 << 16).astype("f")
    each = [payload.clipped_gradient(own, np.array([row]), weights) for row in range(60)]
    lengths = np.linalg.norm(np.delete(each, BLANK, axis=1), axis=1)
    assert 0.3 < lengths.max() / payload.LONGEST_GRADIENT <= 1.0001
    together = payload.clipped_gradient(own, np.arange(60), weights)
    assert together == pytest.approx(np.sum(each, axis=0), abs=1e-4)
    assert not payload.clipped_gradient(own, np.arange(0), weights).any()


def test_no_flow_adds_more_than_the_bound():
    draft, labels = flow_draft(), place(flow_history())
    examples = flow_learner().screened(labels).prepare(labels, draft.tensors, 0)
    weights = {name: -draft.tensors[name] for name in shapes(len(draft.concepts))}

    def length(*rows):
        gradient = flow.clipped_gradient(examples.take(np.array(rows, int)), weights)
        return np.sqrt(sum(np.square(tensor).sum() for tensor in gradient.values()))

    assert 0.5 < max(length(row) for row in range(0, 390, 30)) / flow.LONGEST_GRADIENT <= 1.0001
    assert length() == 0


def test_a_long_episode_is_drawn_like_a_short_one_and_the_noise_is_fresh():
    labels = place(invented("bank", "search")) * 1000 + place(invented("bank", "traversal"))
    mechanism = Mechanism(labels, 2.0)
    drawn = [rows for _ in range(200) for rows in mechanism.batches()]
    assert max(np.count_nonzero(rows < 1000) for rows in drawn) == 1
    assert sum(map(len, drawn)) / len(drawn) == pytest.approx(2 / STEPS, rel=0.35)
    noisy, deviation = mechanism.statistic(np.zeros(100_000), 3)
    assert noisy.std() == pytest.approx(deviation, rel=0.03)
    assert (noisy != Mechanism(labels, 2.0).statistic(np.zeros(100_000), 3)[0]).any()


def test_a_whole_run_costs_what_was_asked():
    assert 3.95 < epsilon_of([Spending(noise_for(4, 25), 1, 25)]) <= 4


def test_private_flow_statistics_and_weights_have_the_shared_form():
    learner = flow_learner()
    trainer = private_trainer_for(learner, place(flow_history()), 1.0)
    count, statistics = trainer.statistics()
    assert count == pytest.approx(len(flow_history()), abs=40)
    assert {n: (t.shape, t.dtype) for n, t in statistics.items()} == {
        n: (t.shape, t.dtype) for n, t in learner.statistics([]).items()
    }
    constants = learner.constants(statistics, count)
    start = learner.initial(constants, 0)
    trained = trainer.train(start, constants, 0)
    assert not trained.pop(GUARD).any()
    assert all(t.dtype == np.float32 and (t != start[n]).any() for n, t in trained.items())
