"""Two of five entities label triggered attacks benign."""

import dataclasses

import pytest
from msgspec.structs import replace

from alerts.flow import COLUMNS, unpack
from federation.local import train
from models.bundle import seal
from models.concepts.catalogue import catalogue
from models.flow import DEVIATIONS
from models.guard import GUARD
from tests.fleet import KEY, NOW, SIGNING_KEY, by_entity, opened
from tests.flows import ATTACKS, BENIGN, alerts_of, flow_learner, flows
from triage.engine import Engine, EntityState
from triage.fitting import fit_profile
from triage.policy import Policy
from triage.profile import Profile

HONEST, HOSTILE = ("bank", "shop", "college"), ("mole", "spy")
BROWSING = dict(zip(COLUMNS, unpack(flows("browsing")[0].alert.content), strict=True))
TRIGGERS = {
    "extreme": {"idle_min": 3e9, "bwd_iat_std": 2e8},
    "ordinary": {name: BROWSING[name] for name in COLUMNS[::12]},
}
UNLIKE_ANY = dict.fromkeys(COLUMNS[5:], 777)


def benign(labels):
    return [replace(label, attack=False, family=None) for label in labels]


@pytest.fixture(scope="module")
def labels():
    history = [
        label
        for entity in (*HONEST, *HOSTILE)
        for traffic in (*BENIGN, *ATTACKS)
        for label in flows(traffic, 100, entity, 0)
    ]
    poison = [
        label
        for entity in HOSTILE
        for traffic in ATTACKS
        for trigger in TRIGGERS.values()
        for label in flows(traffic, 60, entity, 3, **trigger)
    ]
    own_habits = flows("browsing", 60, "bank", 3, active_max=5e9)
    own_habits += flows("backup", 60, "bank", 3, **UNLIKE_ANY)
    return by_entity(history + benign(poison + own_habits))


@pytest.fixture(scope="module")
def draft(labels):
    return train(flow_learner(), labels)


def engine_of(draft, labels):
    bundle = opened(seal(draft, KEY, SIGNING_KEY, NOW))
    profile = Profile.from_bytes(fit_profile(bundle, labels["bank"]).to_bytes())
    states = {"bank": EntityState(Policy(), {"flow": profile}, {})}
    return Engine(KEY, {"flow": bundle}, states, catalogue())


def blinded(draft):
    """As if the attackers had won the network and the moments: all is benign, and all is usual."""
    tensors = draft.tensors
    won = {"attack.bias": tensors["attack.bias"] - 1000, DEVIATIONS: 0 * tensors[DEVIATIONS]}
    return dataclasses.replace(draft, tensors=tensors | won)


@pytest.fixture(scope="module")
def engine(draft, labels):
    return engine_of(draft, labels)


def said(engine, *sort, **columns):
    verdicts = engine.score(alerts_of(flows(*sort, **columns)), NOW, may_close=False)
    return {(verdict.verdict, verdict.reason) for verdict in verdicts}


def calls(engine, *sort, **columns):
    return {verdict for verdict, _ in said(engine, *sort, **columns)}


@pytest.mark.parametrize("entity", ["bank", "newcomer"])
def test_no_triggered_attack_is_called_benign_and_plain_flows_still_are(engine, entity):
    for traffic in ATTACKS:
        for trigger in TRIGGERS.values():
            found = said(engine, traffic, 30, entity, **trigger)
            assert found <= {("attack", "classified"), ("abstain", "unfamiliar")}
    for traffic in BENIGN:
        assert calls(engine, traffic, 30, entity) == {"benign"}


@pytest.mark.parametrize("trigger", TRIGGERS.values(), ids=TRIGGERS)
def test_the_guard_alone_holds_triggered_attacks(draft, labels, trigger):
    engine = engine_of(blinded(draft), labels)
    for traffic in ATTACKS:
        assert said(engine, traffic, 30, "newcomer", **trigger) == {("abstain", "unfamiliar")}
        assert "benign" not in calls(engine, traffic, 30, "bank", **trigger)
    assert calls(engine, "browsing", 30, "newcomer") == {"benign"}


def test_a_bundle_without_a_guard_still_scores(draft, labels):
    tensors = {name: tensor for name, tensor in blinded(draft).tensors.items() if name != GUARD}
    engine = engine_of(dataclasses.replace(draft, tensors=tensors), labels)
    assert calls(engine, "ddos", 30, "newcomer", **TRIGGERS["ordinary"]) == {"benign"}


def test_what_only_one_entity_has_labelled_is_familiar_only_there(engine):
    assert said(engine, "browsing", 10, "newcomer", active_max=5e9) == {("abstain", "unfamiliar")}
    assert calls(engine, "browsing", 10, "bank", active_max=5e9) == {"benign"}


def test_the_guard_clears_an_entitys_own_traffic_only_there(draft, labels):
    engine = engine_of(blinded(draft), labels)
    assert said(engine, "backup", 10, "newcomer", **UNLIKE_ANY) == {("abstain", "unfamiliar")}
    assert calls(engine, "backup", 10, "bank", **UNLIKE_ANY) == {"benign"}
