import random
import subprocess
import sys
from dataclasses import replace as replace_field
from datetime import timedelta
from urllib.parse import quote_from_bytes

import msgspec
import pytest
from msgspec.structs import replace

from encoders.alert_columns import AlertColumns
from filters.rules import Rule
from models.concepts.catalogue import catalogue
from service.demo.fleet import ENTITIES, TRAFFIC
from tests.fleet import KEY, NOW, engine_of, invented
from triage.context.findings import LocalContext
from triage.engine import Engine
from triage.reordering import scored_by_entity

PROSE = b"The meeting has moved to Thursday, so please bring the figures for both quarters. "


@pytest.fixture(scope="module")
def engine(bundle, profiles):
    return engine_of(bundle, profiles, closing=True, audit_rate=0)


def alerts(entity, traffic, count=50):
    return [label.alert for label in invented(entity, traffic, count)]


def seen(engine, alerts, field, may_close=True):
    return {getattr(verdict, field) for verdict in engine.score(alerts, NOW, may_close)}


def closed(engine, alerts):
    return [v for v in engine.score(alerts, NOW, True) if v.action == "close"]


def test_attacks_escalate_and_false_alarms_close(engine):
    assert seen(engine, alerts("bank", "sql injection"), "action") == {"escalate"}
    assert len(closed(engine, alerts("bank", "search", 100))) > 90


def test_each_entity_keeps_its_own_view(engine):
    assert seen(engine, alerts("bank", "scan"), "verdict") == {"attack"}
    assert seen(engine, alerts("shop", "scan"), "verdict") == {"benign"}


def test_only_the_entity_with_confusing_labels_abstains_and_keeps_its_scores(engine):
    reasons = [v.reason for v in engine.score(alerts("college", "crawl", 200), NOW, True)]
    assert reasons.count("confusing_cluster") > 190
    assert None not in seen(engine, alerts("college", "crawl"), "risk")
    assert seen(engine, alerts("bank", "crawl"), "verdict") == {"attack"}


def test_a_verdict_does_not_depend_on_its_batch(engine):
    mixed = [alert for e in ENTITIES for traffic in TRAFFIC for alert in alerts(e, traffic, 2)]
    random.Random(0).shuffle(mixed)
    assert engine.score(mixed, NOW, True) == [engine.score([a], NOW, True)[0] for a in mixed]


def test_a_verdict_holds_no_content(engine):
    written = msgspec.json.encode(engine.score(alerts("bank", "traversal"), NOW, True))
    assert b"passwd" not in written
    assert b"Mozilla" not in written


@pytest.mark.parametrize("traffic", ["sql injection", "script injection", "traversal"])
def test_an_attack_stays_an_attack_in_disguise(engine, traffic):
    ordinary = b"".join(alert.content for alert in alerts("bank", "search", 6))
    disguises = [
        lambda content: ordinary + content,
        lambda content: content + ordinary,
        lambda content: PROSE * 40 + content + PROSE * 40,
        lambda content: quote_from_bytes(content).encode(),
        bytes.swapcase,
    ]
    attacks = alerts("bank", traffic, 20)
    disguised = [replace(a, content=disguise(a.content)) for a in attacks for disguise in disguises]
    assert seen(engine, disguised, "verdict") == {"attack"}


def test_no_model_abstains_without_scores():
    [verdict] = Engine(KEY, {}, {}, catalogue()).score(alerts("bank", "search", 1), NOW, True)
    assert (verdict.reason, verdict.p_attack, verdict.zds, verdict.model) == (
        "no_model",
        *[None] * 3,
    )


def test_an_unknown_entity_is_classified_and_nothing_of_it_closes(engine):
    assert seen(engine, alerts("stranger", "traversal"), "action") == {"escalate"}
    assert seen(engine, alerts("stranger", "search"), "action") == {"review"}


def test_a_profile_of_another_model_is_not_used(bundle, profiles):
    mismatched = engine_of(replace_field(bundle, id="other"), profiles, closing=True)
    assert seen(mismatched, alerts("bank", "search"), "profile") == {None}
    assert not closed(mismatched, alerts("bank", "search"))


@pytest.mark.parametrize("policy", [{}, {"closing": True, "suspended": "a miss"}])
def test_closing_that_is_off_or_suspended_only_shadows(bundle, profiles, policy):
    off = engine_of(bundle, profiles, **policy)
    assert "shadow" in seen(off, alerts("bank", "search"), "reason")
    assert not closed(off, alerts("bank", "search"))


def test_an_unconfirmed_policy_closes_nothing(engine):
    assert seen(engine, alerts("bank", "search"), "action", may_close=False) == {"review"}


def test_cut_content_and_unlabelled_rules_go_to_review(engine):
    benign = alerts("bank", "search")
    cut = [replace(alert, partial=True) for alert in benign]
    new_rule = [replace(a, details=replace(a.details, rule_id="1234")) for a in benign]
    assert seen(engine, cut, "reason") == {"partial_content"}
    assert seen(engine, new_rule, "reason") == {"novel"}


def test_the_audit_draws_its_rate_of_all_alerts_each_a_case_alone(bundle, profiles):
    audited = engine_of(bundle, profiles, closing=True, audit_rate=0.1)
    stream = alerts("bank", "search", 1000) + alerts("bank", "traversal", 1000)
    drawn = [verdict for verdict in audited.score(stream, NOW, True) if verdict.audit]
    assert 160 < len(drawn) < 240
    assert {verdict.action for verdict in drawn} == {"review", "escalate"}
    assert len({verdict.case for verdict in drawn}) == len(drawn)


def test_a_flood_is_one_case_that_no_other_entity_shares(engine):
    [alert] = alerts("bank", "traversal", 1)
    flood = [replace(alert, id=str(number)) for number in range(100)]
    assert len(seen(engine, flood, "case")) == 1
    assert len(seen(engine, [alert, replace(alert, entity="shop")], "case")) == 2


def test_never_close_wins_until_it_expires(bundle, profiles):
    rules = (
        Rule("allow", "close", rule_id="9000004", sensor="bank-edge"),
        Rule("hold", "never_close", sensor="bank-edge", expires=NOW + timedelta(hours=1)),
    )
    ruled = engine_of(bundle, profiles, closing=True, audit_rate=0, rules=rules)
    scans = alerts("bank", "scan", 5)
    assert not closed(ruled, scans + alerts("bank", "search"))
    later = ruled.score(scans, NOW + timedelta(hours=2), True)
    assert {(v.verdict, v.action, v.rule) for v in later} == {("attack", "close", "allow")}


def test_scoring_does_not_import_torch():
    check = "import sys, triage.engine; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_scoring_an_entity_at_a_time_changes_no_verdict_and_no_order(engine):
    mixed = [alert for e in ENTITIES for traffic in TRAFFIC for alert in alerts(e, traffic, 150)]
    random.Random(0).shuffle(mixed)
    batches = [AlertColumns.of(mixed[at : at + 700]) for at in range(0, len(mixed), 700)]
    sizes, context = [], LocalContext()

    def score(batch):
        sizes.append(len(batch))
        return engine.score_columns(batch, NOW, True, context=context)

    scored = [verdict for verdicts in scored_by_entity(batches, score) for verdict in verdicts]
    assert scored == engine.score(mixed, NOW, True, context=LocalContext())
    assert len(sizes) < len(batches)
