from itertools import product

import pytest

from filters.rules import REACHES
from triage.decide import EFFECTS, HOLDS, Facts, decide, decide_all

CLOSABLE = Facts(
    modelled=True,
    confusing=False,
    attack=False,
    partial=False,
    novel=False,
    proven=True,
    audit=False,
    closing=True,
)
KNOWN = {"modelled": False, "proven": False, "known": True, "known_noise": True}
EVERY_CASE = [
    Facts(*flags, rule, reach, *noise, hold, unfamiliar)
    for flags in product((False, True), repeat=8)
    for rule in (None, "escalate", "never_close", "close")
    for reach in (REACHES if rule == "close" else REACHES[:1])
    for noise in product((False, True), repeat=2)
    for hold in HOLDS
    for unfamiliar in (False, True)
]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"modelled": False, "confusing": True}, "abstain review no_model"),
        ({"confusing": True, "attack": True}, "abstain review confusing_cluster"),
        ({"unfamiliar": True}, "abstain review unfamiliar"),
        ({"unfamiliar": True, "rule": "close"}, "abstain review unfamiliar"),
        ({"unfamiliar": True, "rule": "close", "reach": "benign"}, "abstain close rule"),
        ({"attack": True, "partial": True}, "attack escalate classified"),
        ({"partial": True, "novel": True}, "benign review partial_content"),
        ({"novel": True, "proven": False}, "benign review novel"),
        ({"proven": False, "audit": True}, "benign review unproven"),
        ({"audit": True, "closing": False}, "benign review audit"),
        ({"closing": False}, "benign review shadow"),
        ({}, "benign close classified"),
        ({"rule": "escalate"}, "benign escalate rule"),
        ({"rule": "never_close"}, "benign review rule"),
        ({"rule": "never_close", "attack": True}, "attack escalate classified"),
        ({"rule": "close", "proven": False}, "benign close rule"),
        ({"rule": "close", "attack": True}, "attack escalate classified"),
        ({"rule": "close", "attack": True, "reach": "any"}, "attack close rule"),
        ({"rule": "close", "attack": True, "reach": "benign"}, "attack escalate classified"),
        ({"rule": "close", "novel": True}, "benign review novel"),
        ({"rule": "close", "novel": True, "reach": "benign"}, "benign close rule"),
        (
            {"rule": "close", "attack": True, "reach": "any", "closing": False},
            "attack escalate classified",
        ),
        ({"rule": "close", "proven": False, "closing": False}, "benign review shadow"),
        ({"known": True}, "benign close classified"),
        ({"known": True, "proven": False}, "benign review known"),
        ({"known": True, "proven": False, "hold": "burst"}, "benign review burst"),
        (KNOWN, "benign close known"),
        (KNOWN | {"modelled": True, "novel": True}, "benign close known"),
        (KNOWN | {"closing": False}, "benign review shadow"),
        (KNOWN | {"audit": True}, "benign review audit"),
        (KNOWN | {"hold": "incident"}, "benign review incident"),
        (KNOWN | {"partial": True}, "abstain review no_model"),
        (KNOWN | {"rule": "never_close"}, "benign review rule"),
        (KNOWN | {"modelled": True, "attack": True}, "attack escalate classified"),
        (KNOWN | {"known_noise": False, "rule": "close"}, "benign review known"),
        ({"hold": "burst"}, "benign review burst"),
        ({"hold": "burst", "proven": False}, "benign review unproven"),
        ({"hold": "burst", "rule": "close"}, "benign close rule"),
    ],
)
def test_the_first_row_that_fits(changes, expected):
    assert " ".join(decide(CLOSABLE._replace(**changes))) == expected


def test_what_never_closes():
    closed = [facts for facts in EVERY_CASE if decide(facts).action == "close"]
    assert closed
    for facts in closed:
        assert facts.closing
        assert not facts.audit
        assert not facts.partial
        assert facts.rule in (None, "close")
        assert facts.rule or not facts.hold
        assert facts.rule or facts.proven or (facts.known and facts.known_noise)
        assert facts.rule or not (facts.modelled and facts.attack)
        assert facts.rule or facts.known or not facts.unfamiliar
        harmless = decide(facts).verdict == "benign" or (facts.unfamiliar and not facts.attack)
        assert harmless or (facts.rule, facts.reach) == ("close", "any")


def test_a_rule_never_changes_the_verdict():
    for facts in EVERY_CASE:
        assert decide(facts).verdict == decide(facts._replace(rule=None)).verdict


def test_a_batch_is_decided_as_each_of_its_alerts():
    numbered = [
        facts._replace(
            rule=EFFECTS.index(facts.rule),
            reach=REACHES.index(facts.reach),
            hold=HOLDS.index(facts.hold),
        )
        for facts in EVERY_CASE
    ]
    decided = decide_all(dict(zip(Facts._fields, zip(*numbered, strict=True), strict=True)))
    assert decided.rows() == list(map(decide, EVERY_CASE))
