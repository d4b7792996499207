"""Bursts, new rules and incidents, as the engine finds them with no model and no labels."""

import random
from datetime import datetime
from itertools import pairwise

import numpy as np
import pytest
from msgspec.structs import replace

from filters.rules import Rule
from tests.fleet import KEY, NOW
from tests.flows import flows
from tests.noise import DAY, HOUR, MINUTE, alert, series
from triage.context import table
from triage.context.entity import EntityContext, events_from_bytes, events_to_bytes
from triage.context.events import events_of
from triage.context.findings import LocalContext
from triage.context.rows import USUAL
from triage.engine import Engine, EntityState
from triage.policy import Policy

RULES = (
    Rule("r1", "escalate", rule_id="exploit"),
    Rule("r2", "close", src_net="192.0.2.99/32", scanner=True),
)
THIEF = "203.0.113.5"


def scorer(context=None):
    context = context or LocalContext()

    def score(alerts, released=()):
        state = EntityState(Policy(closing=True, rules=RULES), released=frozenset(released))
        engine = Engine(KEY, {}, {"acme": state, "other": state}, ())
        return engine.score(alerts, NOW, True, context=context)

    return score


def incidents(verdicts):
    return [verdict.incident for verdict in verdicts]


def test_an_incident_gathers_by_source_host_and_user_for_four_hours():
    score = scorer()
    [first] = score([alert(0, "exploit", src_ip=THIEF, dest_ip="10.0.0.1", host="Web", user="Ann")])
    assert first.trigger == "escalation"
    related = [
        alert(10, src_ip=THIEF, dest_ip="10.0.0.2"),
        alert(20, host="web"),
        alert(30, host="mail", user="ann"),
        alert(40, src_ip="10.0.0.1", dest_ip="10.0.0.3"),
        alert(4 * HOUR - 1, dest_ip="10.0.0.1"),
    ]
    assert incidents(score(related)) == [first.incident] * 5
    unrelated = [
        alert(50, dest_ip="10.0.0.2"),
        alert(50, host="mail"),
        alert(50, host="ann"),
        alert(50, src_ip=THIEF, entity="other"),
        alert(-1, src_ip=THIEF),
        alert(4 * HOUR, src_ip=THIEF),
    ]
    assert incidents(score(unrelated)) == [None] * 6


def test_each_trigger_prolongs_its_incident_even_out_of_order():
    hours = [3, 2.5, 6, 9, 14]
    found = incidents(scorer()([alert(at * HOUR, "exploit", src_ip=THIEF) for at in hours]))
    assert len(set(found[:4])) == 1
    assert found[4] not in (None, found[0])


def test_a_released_incident_holds_nothing_and_a_new_trigger_opens_another():
    score = scorer()
    [first] = incidents(score([alert(0, "exploit", src_ip=THIEF)]))
    later = [alert(1, src_ip=THIEF), alert(2, "exploit", src_ip=THIEF), alert(3, src_ip=THIEF)]
    free, second, member = incidents(score(later, released={first}))
    assert free is None
    assert member == second != first
    assert incidents(score([alert(4, src_ip=THIEF)], released={second})) == [first]


def test_a_rule_is_new_only_to_a_host_that_is_not():
    verdicts = scorer()(
        [
            alert(0, "login", host="web"),
            alert(HOUR, "update", host="web"),
            alert(DAY + 1, "update", host="web"),
            alert(DAY + 2, "sudo", host="fresh"),
            alert(DAY + 3, "sudo", host="web"),
        ]
    )
    assert [verdict.trigger or None for verdict in verdicts] == [None] * 4 + ["new_rule"]


def test_one_sources_burst_spares_the_others_on_a_busy_server():
    score = scorer()
    score([alert(n, src_ip=f"198.51.100.{n}", dest_ip="10.0.0.1") for n in range(40)])
    flood = score([alert(100, src_ip=THIEF, dest_ip="10.0.0.1") for _ in range(500)])
    assert [verdict.trigger or None for verdict in flood] == [None] * 20 + ["burst"] * 480
    assert len(set(incidents(flood[20:]))) == 1
    visitor, local = (
        alert(101, src_ip="198.51.100.1", dest_ip="10.0.0.1"),
        alert(102, "sudo", dest_ip="10.0.0.1"),
    )
    assert incidents(score([visitor, local])) == [None, flood[-1].incident]


def test_a_crowd_is_one_burst():
    crowd = [alert(0, src_ip=f"10.1.{n // 250}.{n % 250}", dest_ip="10.0.0.1") for n in range(2000)]
    found = incidents(scorer()(crowd))
    assert found.count(None) == 80
    assert len(set(found)) == 2


def test_attacks_on_a_busy_server_are_separate_incidents():
    score = scorer()
    score([alert(n, src_ip=f"198.51.100.{n}", dest_ip="10.0.0.1") for n in range(60)])
    attacks = [alert(99, "exploit", src_ip=f"203.0.113.{n}", dest_ip="10.0.0.1") for n in range(9)]
    assert len(set(incidents(score(attacks)))) == 9


@pytest.mark.parametrize(("every", "expected"), [(5 * MINUTE, 5), (1, 1)], ids=["proxy", "scanner"])
def test_a_proxy_joins_no_incidents_and_a_scanner_does(every, expected):
    score = scorer()
    score([alert(n * every, src_ip=THIEF, dest_ip=f"10.0.0.{n}") for n in range(18)])
    attacks = [alert(2 * HOUR, "exploit", src_ip=THIEF, dest_ip=f"10.0.1.{n}") for n in range(5)]
    assert len(set(incidents(score(attacks)))) == expected


def test_a_regular_sources_sweep_is_one_incident_and_its_other_alerts_stay_out():
    score, hosts = scorer(), [f"10.0.0.{n}" for n in range(30)]
    score([alert(n * 20 * MINUTE, src_ip=THIEF, dest_ip=host) for n, host in enumerate(hosts)])
    sweep = score([alert(2 * DAY, "probe", src_ip=THIEF, dest_ip=host) for host in hosts[:20]])
    assert {(v.trigger, v.incident) for v in sweep} == {("new_rule", sweep[0].incident)}
    assert incidents(score([alert(2 * DAY + 1, src_ip=THIEF, dest_ip=hosts[-1])])) == [None]


def test_an_account_that_every_host_has_joins_no_incidents():
    score = scorer()
    score([alert(n, host=f"h{n}", user="root") for n in range(12)])
    attacks = [alert(60, "exploit", host=f"h{n}", user="root") for n in range(3)]
    assert len(set(incidents(score(attacks)))) == 3


def test_what_a_rule_closes_or_nothing_places_opens_no_incident():
    scan = series(200, 0, rule="scan", src_ip="192.0.2.99", dest_ip="10.0.0.1")
    nameless = [alert(None) for _ in range(200)]
    assert set(incidents(scorer()(scan + nameless))) == {None}


def a_stream(seed, count=3000):
    draw, alerts, flow = random.Random(seed), [], flows("browsing")[0].alert.content
    for number in range(count):
        one = alert(
            number * 40 + draw.randrange(-900, 900)
            if number % 1000 > 200
            else number // 1000 * 40_000,
            draw.choices(["noisy", "exploit", f"rare{draw.randrange(50)}"], [300, 1, 3])[0],
            entity=draw.choice(["acme", "other"]),
            src_ip=draw.choice([None, THIEF, f"10.1.0.{draw.randrange(200)}"]),
            host=f"h{draw.randrange(6)}" if number % 1000 > 200 else "h0",
        )
        alerts.append(replace(one, evidence="flow", content=flow) if number % 7 == 0 else one)
    return alerts


@pytest.mark.parametrize("seed", range(2))
def test_batch_boundaries_and_storage_change_nothing(seed):
    stream, draw, context = a_stream(seed), random.Random(seed), LocalContext()
    whole = scorer()(stream)
    assert {verdict.trigger or None for verdict in whole} == {
        None,
        "burst",
        "new_rule",
        "escalation",
    }
    cuts, parts = [0, *sorted(draw.sample(range(len(stream)), 30)), len(stream)], []
    for start, end in pairwise(cuts):
        parts += scorer(context)(stream[start:end])
        for name, own in context.entities.items():
            context.entities[name] = EntityContext.from_bytes(own.to_bytes())
    assert parts == whole


def test_times_are_read_as_the_calendar_has_them():
    draw = random.Random(1)
    alerts = [alert(draw.randrange(-60 * 365 * DAY, 200 * 365 * DAY)) for _ in range(500)]
    events = events_of(KEY, [*alerts, alert(None)], np.zeros(501, np.uint64), NOW)
    expected = [datetime.fromisoformat(each.time).timestamp() for each in alerts]
    assert events["time"].tolist() == [*expected, int(NOW.timestamp())]
    assert (events_from_bytes(events_to_bytes(events)) == events).all()


def a_million_sources():
    events = events_of(KEY, [alert(dest_ip="10.0.0.1")], np.zeros(1, np.uint64), NOW).repeat(10**6)
    events["source"] = np.random.default_rng(1).integers(1, 2**64, len(events), np.uint64)
    usual = np.zeros(len(events), USUAL)
    usual["source_limit"], usual["pattern_limit"] = 20, 10**7
    return events, usual


def test_a_million_sources_fit_and_hide_no_burst():
    context, (events, usual) = EntityContext(), a_million_sources()
    events["source"][::1000] = events["source"][0]
    assert not context.judge(events, usual, ()).any()
    assert np.flatnonzero(events["trigger"]).tolist() == list(range(20_000, 10**6, 1000))
    assert sum(own.slots.nbytes + own.room.nbytes for own in context.tables[:-1]) < 5 << 20


def test_when_incidents_crowd_each_other_out_all_stays_open():
    context, (events, usual) = EntityContext(), a_million_sources()
    usual["escalated"] = True
    blind = context.judge(events[:100_000], usual[:100_000], ())
    assert len(context.tables.holds.slots) == table.MAX_SLOTS
    assert not blind[:10_000].any()
    assert blind[-1]
    assert context.blind_until == events["time"][0] + 4 * HOUR


def test_a_backfill_beside_live_alerts_keeps_its_incidents():
    score = scorer()
    score([alert(30 * DAY, "exploit", src_ip="192.0.2.1")])
    old = [alert(0, "exploit", src_ip=f"10.1.{n // 250}.{n % 250}") for n in range(600)]
    opened = incidents(score(old))
    score([alert(30 * DAY, "exploit", src_ip=f"10.2.{n // 250}.{n % 250}") for n in range(2000)])
    assert incidents(score([alert(1, src_ip=each.details.src_ip) for each in old])) == opened


def test_an_alert_whose_context_has_expired_is_blind():
    context, (events, usual) = EntityContext(), a_million_sources()
    events["time"][1000:] += 30 * DAY
    assert not context.judge(events[:5000], usual[:5000], ()).any()
    assert context.tables.source_windows.used[0] == 4000
    assert context.judge(events[999:1001], usual[999:1001], ()).tolist() == [True, False]
