import json
import threading
from datetime import timedelta

import pytest
import sqlalchemy as sql

from service.destinations import delivery, manage, views
from service.entities import closing, delete
from service.maintenance import retention
from service.store.schema import metadata
from tests.servers.receivers import HANG_UP, StandIn
from tests.servers.server import wait_until
from tests.service.destinations.desk import INCIDENT, Desk
from tests.service.homes import furnish


def events(hook):
    return [body["event"] for body in hook.bodies]


def rows(desk):
    names = ("destinations", "outbox", "tickets", "ticket_subjects")
    with desk.context.database.read() as connection:
        counts = (sql.select(sql.func.count()).select_from(metadata.tables[n]) for n in names)
        return [connection.scalar(count) for count in counts]


@pytest.mark.parametrize("incident", [INCIDENT, None])
def test_an_attack_is_one_notice_and_its_growth_an_update(desk, hook, incident):
    desk.add(hook)
    for _ in range(4):
        case = desk.attack(50, incident)
    desk.attack(entity="shop")
    desk.wait()
    [first] = hook.bodies
    assert (first["event"], first["entity"]) == ("incident" if incident else "escalation", "bank")
    assert (first["alerts"], first["cases"][0]["sources"]) == (200, ["192.0.2.7"])
    assert first["link"].endswith(f"/incidents/{incident}" if incident else f"/cases/{case}")
    desk.attack(200, incident)
    desk.wait()
    assert [(b["event"], b["ticket"], b["alerts"]) for b in hook.bodies[1:]] == [
        ("update", first["ticket"], 400)
    ]


def test_without_a_risk_the_severest_rule_leads(desk, hook):
    desk.add(hook)
    for severity in ("low", "critical", "medium"):
        desk.attack(risk=None, rule_id=severity, severity=severity)
    desk.wait()
    listed = [(case["rule_id"], case["risk"]) for case in hook.bodies[0]["cases"]]
    assert listed == [("critical", None), ("medium", None), ("low", None)]


def test_a_few_more_alerts_are_no_news(desk, hook):
    desk.add(hook)
    for count in (200, 3):
        desk.attack(count)
        desk.wait()
    assert events(hook) == ["incident"]
    assert delivery.pending(desk.context) == []


def test_one_attack_from_many_sources_is_one_ticket_but_a_later_one_is_another(desk, hook):
    desk.add(hook)
    for number in range(30):
        desk.attack(incident=f"{number + 1:016x}", src_ip=f"192.0.2.{number}")
    desk.wait(3600)
    desk.attack(incident="f" * 16)
    desk.wait()
    assert [(b["event"], b["alerts"]) for b in hook.bodies] == [("incident", 30), ("incident", 1)]


def test_a_notice_holds_no_content_or_user_and_no_draw_that_did_not_escalate(desk, hook):
    desk.add(hook)
    desk.attack(3, user="typed-a-password")
    drawn = {"audit": True, "action": "review", "case": "d" * 16, "incident": INCIDENT}
    desk.record(*desk.score(rule_id="drawn"), **drawn)
    desk.wait()
    [notice] = hook.bodies
    assert (notice["alerts"], desk.incident().count) == (3, 4)
    hidden = ("drawn", "typed-a", "HTTP/1", "..%", "../")
    assert not any(word in json.dumps(notice) for word in hidden)


def test_a_decision_here_updates_the_ticket_and_a_return_is_a_new_one(desk, hook):
    desk.add(hook)
    desk.attack()
    desk.wait()
    desk.decide("attack")
    desk.wait()
    desk.attack(rule_id="other")
    desk.wait()
    assert events(hook) == ["incident", "update", "incident"]
    assert hook.bodies[1]["cases"][0]["outcome"] == "attack"


def test_a_suspension_is_one_notice(desk, hook):
    desk.add(hook)
    for why in ("a closed alert was an attack", "and another"):
        with desk.context.database.write() as connection:
            closing.suspend(connection, "bank", why, "test", desk.now)
    desk.wait()
    assert [(b["event"], b["summary"]) for b in hook.bodies] == [
        ("suspension", "bank: closing is suspended: a closed alert was an attack")
    ]


def test_a_storm_becomes_a_digest_that_buries_no_other_rule(desk, hook):
    desk.add(hook)

    def flood(numbers):
        for n in numbers:
            desk.attack(incident=f"{n + 1:016x}", risk=0.5 + n / 1000, dest_ip=f"198.51.100.{n}")
        desk.wait(5)

    flood(range(40))
    assert sorted(events(hook)) == ["digest", *["incident"] * 10]
    assert {b["incident"] for b in hook.bodies} == {None, *(f"{n + 1:016x}" for n in range(30, 40))}
    desk.attack(incident="f" * 16, risk=0.1, rule_id="quiet")
    flood(range(40, 45))
    assert [b["incident"] for b in hook.bodies[11:]] == ["f" * 16]
    desk.wait(600)
    assert [b["alerts"] for b in hook.bodies if b["event"] == "digest"] == [30, 5]


def test_an_outage_loses_nothing_and_shows_in_the_list(desk, system):
    desk.add(system)
    system.stop()
    for _ in range(4):
        desk.attack(50)
        desk.wait(900)
    [down] = desk.listed()
    assert (down.waiting, down.delivered, down.failure[:12]) == (1, None, "cannot reach")
    system.start()
    desk.wait(30)
    [ticket] = system.tickets
    assert "200 alerts" in system.text(ticket)
    assert [(up.waiting, up.failure) for up in desk.listed()] == [(0, None)]


@pytest.mark.parametrize("fault", ["lost answer", "crash"])
def test_a_ticket_that_was_made_but_not_recorded_is_not_made_again(
    desk, system, fault, monkeypatch
):
    desk.add(system)
    desk.attack()
    if fault == "crash":
        with monkeypatch.context() as patch:
            patch.setattr(delivery.Turn, "_record", lambda *_, **__: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                desk.wait()
    else:
        system.faults = [HANG_UP]
        desk.wait()
    assert desk.listed()[0].waiting == len(system.tickets) == 1
    desk.wait()
    assert [t.reference for t in views.latest(desk.context, "bank", 9, None, None)] == [
        *system.tickets
    ]


def test_a_webhook_gets_the_same_notice_again_and_then_what_it_lacked(desk, hook):
    desk.add(hook)
    desk.attack()
    hook.faults = [HANG_UP]
    desk.wait()
    desk.attack(rule_id="other")
    desk.wait()
    desk.wait()
    first, again, update = hook.requests
    assert (first.body, first.headers["webhook-id"]) == (again.body, again.headers["webhook-id"])
    assert (update.json["event"], update.json["case_count"]) == ("update", 2)


def test_a_rate_limit_is_waited_out(desk, hook):
    desk.add(hook)
    desk.attack()
    hook.faults = [(429, None, {"Retry-After": 300})]
    for seconds, requests in ((5, 1), (290, 1), (11, 2)):
        desk.wait(seconds)
        assert len(hook.requests) == requests


def test_a_refused_notice_holds_up_no_other_and_is_tried_again(desk, hook):
    desk.add(hook)
    desk.attack()
    desk.attack(incident="f" * 16, risk=0.6, rule_id="other")
    hook.faults = [(400, None)]
    desk.wait(5)
    assert [(d.waiting, d.failure) for d in desk.listed()] == [(1, "127.0.0.1 answered 400")]
    desk.wait(10)
    assert [body["incident"] for body in hook.bodies] == [INCIDENT, "f" * 16, INCIDENT]


def test_a_broken_search_holds_up_no_notice(desk, hive, monkeypatch):
    desk.add(hive)
    answer = hive.answer
    monkeypatch.setattr(hive, "answer", lambda r: (500, None) if "query" in r.route else answer(r))
    for number in range(3):
        desk.attack(incident=f"{number + 1:016x}", rule_id=str(number))
        desk.wait()
        desk.wait()
    assert len(hive.tickets) == 3


def test_a_receiver_that_hangs_holds_up_neither_scoring_nor_another(desk, hook):
    released = threading.Event()
    with StandIn() as slow:
        slow.answer = lambda _: (204 if released.wait(120) else 500, None)
        desk.add(hook, url=slow.url)
        desk.add(hook)
        desk.attack()
        desk.wait(0)
        desk.now += timedelta(seconds=5)
        delivery.start_turns(desk.context)
        wait_until(lambda: slow.requests and hook.requests, "both to be called")
        desk.attack(100)
        delivery.start_turns(desk.context)
        released.set()
        wait_until(lambda: all(d.delivered for d in desk.listed()), "both turns to end")
    assert len(slow.requests) == 1


def test_only_one_of_two_processes_takes_a_turn(desk, hook):
    desk.add(hook)
    desk.attack()
    desk.wait(0)
    desk.now += timedelta(seconds=5)
    [due] = delivery.pending(desk.context)
    first, second = delivery.Turn(desk.context, due), delivery.Turn(desk.context, due)
    hook.answer = lambda _: (second.take(), (204, None))[1]
    first.take()
    assert len(hook.requests) == 1


def test_a_destination_may_be_removed_in_the_middle_of_a_delivery(desk, hook):
    added = desk.add(hook)
    desk.attack()
    hook.answer = lambda _: (204, manage.remove(desk.context, added.id, "bank", "test"))
    desk.wait()
    assert (len(hook.requests), rows(desk)) == (1, [0, 0, 0, 0])


def test_a_ticket_lives_and_is_dropped_on_either_database(empty, bundle_bytes, hive):
    desk = Desk(furnish(empty, bundle_bytes))
    desk.add(hive)
    desk.attack()
    desk.wait()
    hive.close(*hive.tickets, "FalsePositive")
    desk.wait()
    assert desk.incident().outcome == "false_positive"
    desk.attack(rule_id="other")
    assert all(rows(desk))
    desk.now += timedelta(91)
    retention.prune(desk.context)
    assert rows(desk) == [1, 0, 0, 0]
    desk.attack()
    desk.wait()
    desk.attack()
    assert all(rows(desk))
    delete.delete(desk.context, "bank", "test")
    assert rows(desk) == [0, 0, 0, 0]
