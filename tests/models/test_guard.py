import zlib

import numpy as np
import pytest

from alerts.flow import COLUMNS
from encoders.quantiles import FEATURES
from encoders.views import VIEWS, cells_in_views
from models.guard import GUARD, GUARD_SHAPE
from models.rarity import FEWEST_EPISODES
from models.training.blind_disguises import disguised_blindly
from models.training.guard import CommonCells, GuardExamples
from tests.flows import flow_draft

LOGS = (np.arange(8 * FEATURES).reshape(8, FEATURES) % 17).astype(np.float32)


def test_the_views_are_those_that_stored_bundles_were_trained_on():
    assert zlib.crc32(cells_in_views(LOGS).astype("<u4").tobytes()) == 2832334638


def test_a_flows_cells_do_not_depend_on_its_batch():
    logs = np.random.default_rng(0).uniform(-24, 24, (100, FEATURES)).astype(np.float32)
    alone = np.hstack([cells_in_views(row[None]) for row in logs])
    assert (alone == cells_in_views(logs)).all()


def test_every_column_is_in_some_views_and_none_is_in_many():
    changed = np.where(np.eye(FEATURES, dtype=bool), np.float32(np.nan), LOGS[0])
    moved = (cells_in_views(changed) != cells_in_views(LOGS[:1])).sum(axis=0)
    assert 2 <= moved.min() <= moved.max() <= VIEWS // 10


@pytest.mark.parametrize("attack", [False, True])
def test_a_cell_gets_evidence_only_if_enough_episodes_lie_in_it(attack):
    def step(episodes):
        logs = np.repeat(LOGS[:1], 30, axis=0)
        common = CommonCells(logs, np.arange(30) % episodes)
        examples = GuardExamples(logs, np.full(30, attack), common, 0)
        return examples.step(np.zeros(GUARD_SHAPE, np.float32))

    assert not step(FEWEST_EPISODES - 1).any()
    assert np.count_nonzero(step(FEWEST_EPISODES)) == VIEWS


def test_training_gives_the_guard_weights_for_both_classes():
    assert flow_draft().tensors[GUARD].any(axis=1).all()


def test_some_disguises_are_the_same_attack_sent_more_slowly_or_quickly():
    attacks = np.full((2000, FEATURES), np.log1p(1000), np.float32)
    made = disguised_blindly(attacks, attacks, np.random.default_rng(0))
    names = "flow_duration", "fwd_iat_mean", "flow_packets_s", "total_fwd_packets"
    duration, gap, rate, packets = np.expm1(made[:, [COLUMNS.index(name) for name in names]]).T
    stretched = ~np.isclose(duration, 1000) & (duration == gap)
    assert 0.1 < stretched.mean() < 0.3
    assert np.median(np.abs(duration * rate / 1e6 - 1)[stretched]) < 1e-4
    assert np.median(packets[stretched]) == pytest.approx(1000)
