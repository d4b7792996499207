import numpy as np
import pytest

from federation.guarding import join_guard_steps
from models.guard import ATTACK, BENIGN, GUARD_SHAPE, evidence_behind, step_for


def step(attack=(), benign=()):
    """With this evidence in the first cells."""
    evidence = np.zeros(GUARD_SHAPE, np.float32)
    evidence[ATTACK, : len(attack)], evidence[BENIGN, : len(benign)] = attack, benign
    return step_for(evidence)


def joined(*steps):
    return evidence_behind(join_guard_steps(steps, np.ones(len(steps)), defend=True))


@pytest.mark.parametrize("claim", [-1e6, 0, 1e-9])
def test_two_of_five_cannot_cancel_what_one_has_seen_of_an_attack(claim):
    lie = np.full(GUARD_SHAPE, claim, np.float32)
    found = joined(step([0.1, 0]), step([0, 0.1]), step([0, 0.1]), lie, lie)
    assert found[ATTACK, 0] >= 0.099 / 5


@pytest.mark.parametrize("honest", [2, 3])
def test_two_voters_cannot_clear_a_cell_without_an_honest_one(honest):
    lie = np.full(GUARD_SHAPE, 1e6, np.float32)
    found = joined(*[step(benign=[0.1, 0])] * honest, lie, lie)
    assert found[BENIGN, :2] == pytest.approx([0.1, 0], rel=1e-4)
    assert np.isfinite(found).all()


def test_false_accusations_weigh_only_a_few_times_the_honest_ones():
    lie = np.full(GUARD_SHAPE, 1e6, np.float32)
    assert joined(*[step([0.1])] * 3, lie, lie)[ATTACK].sum() < 0.2


def test_voters_without_evidence_have_no_say():
    found = joined(step([0.2], [0.1]), step(), step())
    assert found[:, 0] == pytest.approx([0.2, 0.1], rel=1e-4)
    assert not joined(step(), step(), step()).any()
