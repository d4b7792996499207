import random
from dataclasses import replace

import pytest

from service.entities import delete
from service.maintenance import retention
from service.store import cases, incidents, labels, links
from tests.cases import file, judged
from tests.service.homes import later

E = "/entities/e"
ONE, TWO = "1" * 16, "2" * 16
ATTACKER = {"src_ip": "203.0.113.9", "host": "web"}
CLOSED = {"action": "close", "reason": "classified"}


def shown(api, incident=ONE):
    return api.get(f"{E}/incidents/{incident}").json()


def queue(api, **params):
    page = api.get("/queue", params=params).json()
    return [each["id"] for each in page["incidents"]] + [each["rule_id"] for each in page["cases"]]


def decide(api, outcome, incident=ONE, status=201, **more):
    answer = api.post(f"{E}/incidents/{incident}/decisions", json={"outcome": outcome, **more})
    assert answer.status_code == status, answer.text
    return answer.json()


def labelled(context):
    with context.database.read() as connection:
        return sorted(label.alert.content for label in labels.read(connection))


def released(context):
    with context.database.read() as connection:
        return incidents.released(connection)


def intrusion():
    """A closed probe, a scan, an exploit that opens the incident, and what follows on the host."""
    return [
        judged(b"long ago", "probe", -70, **ATTACKER, **CLOSED),
        judged(b"probe", "probe", -50, **ATTACKER, **CLOSED),
        judged(b"scan", "scan", -5, **ATTACKER),
        judged(b"unrelated", "other", -5, src_ip="10.0.0.1", host="mail"),
        judged(b"exploit", "exploit", 0, **ATTACKER, action="escalate", incident=ONE),
        judged(b"sudo", "sudo", 30, src_ip=None, host="web", user="www", incident=ONE),
        judged(b"cron", "cron", 31, src_ip=None, host="web", reason="incident", incident=ONE),
    ]


@pytest.mark.parametrize("together", [True, False])
def test_a_timeline_joins_rules_and_reaches_back_an_hour(empty, api, together):
    for batch in [intrusion()] if together else [[pair] for pair in intrusion()]:
        file(empty, *batch)
    incident = shown(api)
    assert [(entry["preview"], entry["earlier"]) for entry in incident["timeline"]] == [
        *(("probe", True), ("scan", True)),
        *(("exploit", False), ("sudo", False), ("cron", False)),
    ]
    assert [incident[name] for name in ("cause", "title", "source", "host", "count", "cases")] == [
        *("escalation", "exploit", "203.0.113.9", "web", 5, 5)
    ]
    assert queue(api) == [ONE, "other"]
    assert (queue(api, limit=1), queue(api, offset=1)) == ([ONE], ["other"])
    assert api.get(f"/cases?incident={ONE}").json()["total"] == 5
    for query, total in {
        "address=203.0.113.0/24": 1,
        "address=mail": 0,
        "since=2026-03-02T10:00": 0,
        "until=2026-03-02T08:30": 1,
    }.items():
        assert api.get(f"{E}/incidents?{query}").json()["total"] == total


def test_a_busy_server_or_a_proxy_does_not_glue_others_to_an_incident(empty, api):
    visitors = [judged(minute=-9, src_ip=f"10.0.0.{n}", host="web") for n in range(30)]
    staff = [judged(rule=str(n % 5), minute=-9, src_ip="proxy", user=f"u{n}") for n in range(30)]
    file(empty, *visitors, *staff)
    file(empty, judged(src_ip="proxy", host="web", user="u3", action="escalate", incident=ONE))
    assert [entry["user"] for entry in shown(api)["timeline"]] == ["u3", "u3"]


def test_a_burst_is_counted_in_full_beyond_what_a_timeline_holds(empty, api):
    burst = {"trigger": "burst", "reason": "burst", "incident": ONE}
    file(empty, *(judged(user=f"u{n}", **burst) for n in range(1200)))
    incident = shown(api)
    assert (incident["cause"], incident["count"], len(incident["examples"])) == ("burst", 1200, 1)
    assert incident["omitted"] > 0


def test_more_rules_rank_an_incident_higher(empty, api):
    file(empty, judged(risk=0.5, src_ip="a", incident=ONE))
    file(empty, *(judged(rule=str(n), risk=0.3, src_ip="b", incident=TWO) for n in range(5)))
    assert queue(api) == [TWO, ONE]


def test_deciding_it_labels_what_was_shown_and_undoing_brings_all_back(empty, api):
    file(empty, *intrusion())
    version = shown(api)["version"]
    decided = decide(api, "attack", version=version, id="0123456789ab")
    assert (labelled(empty), queue(api)) == ([b"exploit", b"scan", b"sudo"], ["other"])
    assert decided["suspended"] is None
    assert decide(api, "attack", version=version, id="0123456789ab") == decided
    assert "last decided it" in decide(api, "authorised", status=409, version=version)["detail"]
    assert (shown(api)["outcome"], released(empty)) == ("attack", {})

    assert api.delete(f"{E}/decisions/{decided['id']}").status_code == 200
    assert (labelled(empty), queue(api), shown(api)["outcome"]) == ([], [ONE, "other"], None)


def test_what_is_left_out_gets_no_label_and_stays_in_the_queue(empty, api):
    file(empty, *intrusion())
    entries = {
        e["preview"]: {"case": e["case"], "number": e["example"]} for e in shown(api)["timeline"]
    }
    decide(api, "attack", examples=[entries["exploit"] | {"number": 99}], status=409)
    decided = decide(api, "attack", examples=[entries["exploit"], entries["probe"]])
    assert labelled(empty) == [b"exploit", b"probe"]
    assert sorted(queue(api)) == ["other", "scan", "sudo"]
    assert decided["misses"] == [entries["probe"]["case"]]
    api.delete(f"{E}/decisions/{decided['id']}")
    assert queue(api) == [ONE, "other"]


def test_a_case_of_two_incidents_labels_each_ones_own_alert(empty, api):
    case = file(
        empty, *(judged(s.encode(), src_ip=s, incident=i) for s, i in (("a", ONE), ("b", TWO)))
    )
    decide(api, "false_positive", TWO)
    assert (labelled(empty), queue(api), released(empty)) == ([b"b"], [ONE], {"e": {TWO}})
    assert api.get(f"{E}/cases/{case}").json()["status"] == "open"
    decide(api, "attack")
    assert api.get(f"{E}/cases/{case}").json()["status"] == "decided"


def test_it_leaves_with_its_last_case_and_comes_back_only_for_something_new(empty, api):
    ids = [file(empty, judged(rule=rule, incident=ONE)) for rule in "ab"]
    for case, outcome, left in zip(ids, ("attack", "false_positive"), ([ONE], []), strict=True):
        api.post(f"{E}/decisions", json={"cases": [case], "outcome": outcome})
        assert queue(api) == left
    file(empty, judged(rule="a", incident=ONE))
    assert (queue(api), shown(api)["outcome"], shown(api)["count"]) == ([], "attack", 3)
    file(empty, judged(b"new", rule="c", incident=ONE))
    assert (queue(api), [e["case"] in ids for e in shown(api)["examples"]]) == ([ONE], [False])


def test_an_audit_draw_in_it_stays_blind_and_is_decided_by_itself(empty, api):
    draw = file(empty, judged(action="escalate", audit=True, family="xss", incident=ONE))
    incident = shown(api)
    assert (incident["examples"], incident["family"], incident["timeline"][0]["risk"]) == (
        [],
        None,
        None,
    )
    decide(api, "attack")
    blind = api.get(f"{E}/cases/{draw}").json()
    assert (blind["verdict"], blind["incident"], blind["decisions"]) == (None, None, [])
    assert (labelled(empty), queue(api)) == ([], ["1"])


def test_an_incident_is_assigned_and_discussed(empty, api):
    file(empty, *intrusion())
    api.patch(f"{E}/incidents/{ONE}", json={"assignee": "ana"})
    api.post(f"{E}/incidents/{ONE}/comments", json={"text": "isolating the host"})
    file(empty, judged(incident=ONE))
    assert (queue(api, assignee="ana"), queue(api, assignee="")) == ([ONE], ["other"])
    assert shown(api)["comments"][0]["text"] == "isolating the host"
    assert api.get(f"/entities/x/incidents/{ONE}").status_code == 404


def test_a_case_whose_incident_found_no_room_or_was_dropped_shows_by_itself(empty, api):
    def limited(**limits):
        settings = empty.settings.model_copy(update=limits)
        return replace(empty, settings=settings)

    pairs = [judged(src_ip=s, risk=r, incident=i) for s, r, i in (("a", 0.1, ONE), ("b", 0.2, TWO))]
    file(limited(cases_per_hour=1), *pairs)
    assert queue(api) == [TWO, "1"]
    delete.delete(empty, "e", "test")
    assert queue(api) == []

    for name in (ONE, TWO):
        file(empty, judged(entity="f", src_ip=name, incident=name))
    retention.prune(limited(max_cases=1))
    assert queue(api) == [TWO, "1"]
    retention.prune(later(empty, days=91))
    assert (queue(api), api.get("/incidents").json()["total"]) == ([], 0)


@pytest.mark.parametrize("seed", range(3))
def test_whatever_happens_every_open_case_is_reachable_from_the_queue(empty, api, seed):
    draw, made, names = random.Random(seed), [], [str(n) * 16 for n in range(1, 5)]
    for minute in range(40):
        step = draw.choice(("file", "file", "case", "incident", "undo")) if minute else "file"
        said = {"outcome": draw.choice(("attack", "false_positive", "duplicate"))}
        listed = api.get("/cases").json()["cases"]
        if step == "file":
            for _ in range(3):
                traits = {"src_ip": draw.choice("abcdef"), "incident": draw.choice([None, *names])}
                file(empty, judged(b"%d" % draw.randrange(5), draw.choice("xyz"), minute, **traits))
        elif step == "case":
            made.append(
                api.post(f"{E}/decisions", json=said | {"cases": [draw.choice(listed)["id"]]})
            )
        elif step == "incident":
            some = draw.choice([{}, {"examples": []}])
            made.append(api.post(f"{E}/incidents/{draw.choice(names)}/decisions", json=said | some))
        elif made and (last := made.pop()).status_code == 201:
            assert api.delete(f"{E}/decisions/{last.json()['id']}").status_code == 200
        with empty.database.read() as connection:
            linked = links.of_incidents(connection, "e", names)
            held = cases.load(connection, [each["id"] for each in listed])
        leading = {each["id"] for each in api.get("/queue").json()["incidents"]}
        assert leading == {link.incident for link in linked if link.pending}
        for case in held.values():
            assert case.open_incidents == sum(x.pending for x in linked if x.case_id == case.id)
