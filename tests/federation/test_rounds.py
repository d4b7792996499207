from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from federation import local, rounds, voters
from federation.home import HomeVoter
from federation.messages import RoundId, RoundRequest
from federation.report import DISTRUSTED_BELOW
from federation.update import UnfitError, Update
from federation.voters import Voters
from models.bundle import seal
from models.concepts.prototypes import shipped
from models.protocol import Measures
from models.training.kinds import learner_for
from tests.fleet import KEY, NOW, SIGNING_KEY, opened


class Climber:
    """A learner whose one weight goes up by one in each round."""

    loss_floor = 0.0
    moments = ()

    def screened(self, labels):
        return self

    def statistics(self, labels):
        return {"share": np.zeros(1, "f")}

    def constants(self, statistics, count):
        return {}

    def initial(self, constants, seed):
        return {"w": np.zeros(1, "f")}

    def prepare(self, labels, constants, seed):
        return labels

    def train(self, weights, examples, seed):
        return {"w": weights["w"] + 1}

    def measure(self, weights, examples):
        return Measures(1.0, 1.0, 1.0)


def run(losses_in_round):
    """Returns the last state, and the weight that each round began with."""
    state = rounds.begin(Climber(), "robust", 0, {"a": Update(1, Climber().statistics([]))})
    began = []
    while not state.finished:
        began.append(state.weights["w"][0])
        losses = losses_in_round(state.progress.rounds)
        updates = {name: Update(1, {"w": np.ones(1, "f")}, loss) for name, loss in losses.items()}
        # A coordinator may be restarted between any two rounds.
        state = rounds.RunState.from_bytes(rounds.advance(state, updates, None)[0].to_bytes())
    return state, began


def test_a_run_stops_soon_after_its_best_round_and_keeps_that_one():
    state, began = run(lambda done: dict.fromkeys("abc", 1 + abs(done - 6)))
    assert (state.progress.best_round, state.progress.rounds) == (6, 7 + rounds.PATIENCE)
    assert state.best["w"][0] == began[6]
    assert began[:3] == pytest.approx([0, 1, 2 + rounds.MOMENTUM])


def test_of_rounds_that_are_about_as_good_the_latest_is_kept():
    state, began = run(lambda done: dict.fromkeys("abc", max(2 - done / 3, 1 + done / 1000)))
    assert state.progress.rounds == 4 + rounds.PATIENCE
    assert state.best["w"][0] == began[-1]


def test_neither_a_liar_nor_an_absence_ends_a_run_early():
    def losses(done):
        present = {"a": 0.9**done, "b": 50 * 0.9**done, "liar": 10.0**done}
        return present | ({"c": 0.001 * 0.9**done} if done < 3 else {})

    assert run(losses)[0].progress.rounds == rounds.MOST_ROUNDS


def test_small_entities_vote_together_and_many_voters_take_turns(fleet, monkeypatch):
    fit = [label for label in fleet["bank"] if label.fold == "fit" and not label.authorised]
    labels = {f"large{n}": fit[:200] for n in range(4)} | {f"s{n}": fit[:90] for n in range(7)}
    monkeypatch.setattr(voters, "MOST_PER_ROUND", 4)
    prepared = Voters(Climber(), labels, 0).prepared({})
    first, second = (prepared.vote({"w": np.zeros(1, "f")}, number)[0] for number in (1, 2))
    assert len(first) == len(second) == 4
    assert {voter: update.labels for voter, update in (first | second).items()} == {
        **{f"large{n}": 200 for n in range(4)},
        "small entities 1": 270,
        "small entities 2": 360,
    }


def test_only_the_fit_fold_teaches_and_no_authorised_label_does(fleet):
    own = fleet["bank"][:400]
    own[:50] = [structs.replace(label, authorised=True) for label in own[:50]]
    teaching = sum(label.fold == "fit" and not label.authorised for label in own)
    assert Voters(Climber(), {"bank": own}, 0).statistics()["bank"].labels == teaching < 350


def test_a_large_voter_has_no_more_validation_labels_than_the_median_one(fleet):
    class Counter(Climber):
        def measure(self, weights, examples):
            return [label.alert.entity for label in examples]

    labels = {"bank": fleet["bank"][:400], "shop": fleet["shop"][:600], "college": fleet["college"]}
    entities = Voters(Counter(), labels, 0).prepared({}).validate({})
    assert entities.count("college") == entities.count("shop") > entities.count("bank") > 0


def test_an_entity_that_flips_its_labels_is_named_and_outvoted(fleet, monkeypatch):
    monkeypatch.setattr(rounds, "MOST_ROUNDS", 5)
    labels = {entity: own[:500] for entity, own in fleet.items()} | {
        "more": fleet["bank"][500:1000]
    }
    labels["hostile"] = [structs.replace(x, attack=not x.attack) for x in fleet["shop"][500:]]
    reports = []
    draft = local.train(learner_for("payload", KEY, shipped()), labels, 0, reports.append)
    assert [v.voter for v in reports[-1].votes if v.trust < DISTRUSTED_BELOW] == ["hostile"]
    unseen = fleet["bank"][1000:]
    readout = opened(seal(draft, KEY, SIGNING_KEY, NOW)).read([label.alert for label in unseen])
    assert np.mean((readout.logits > 0) == [x.attack for x in unseen]) > 0.9


def test_the_largest_entity_is_trusted_though_it_alone_has_attack_labels(fleet, monkeypatch):
    monkeypatch.setattr(rounds, "MOST_ROUNDS", 5)
    benign = [label for label in fleet["college"] if not label.attack]
    labels = {f"small{n}": benign[n::3][:260] for n in range(3)} | {"bank": fleet["bank"]}
    reports = []
    local.train(learner_for("payload", KEY, shipped()), labels, 0, reports.append)
    assert len(reports[0].votes) == 4
    assert min(vote.trust for report in reports for vote in report.votes) > 0.8


def test_a_member_refuses_a_request_that_does_not_fit_its_model(fleet):
    learner = learner_for("payload", KEY, shipped())
    voter = HomeVoter(learner, {"bank": fleet["bank"][:50]}, 0, "robust")
    statistics = voter.answer(RoundRequest(RoundId(1, 0, "payload", KEY.fingerprint), 0, shipped()))
    weights = rounds.begin(learner, "robust", 0, {"bank": statistics}).weights
    sound = RoundRequest(
        RoundId(1, 1, "payload", KEY.fingerprint), 0, shipped(), statistics, weights
    )
    assert voter.answer(sound).tensors.keys() == weights.keys()
    short = {name: tensor[:-1] for name, tensor in weights.items()}
    for unfit in (replace(sound, weights=short), replace(sound, statistics=Update(5, short))):
        with pytest.raises(UnfitError):
            voter.answer(unfit)
