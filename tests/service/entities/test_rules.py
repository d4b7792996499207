import json

import pytest
from msgspec.structs import replace

from service.cases.preview import preview
from service.entities import rules
from service.entities.rules import RuleDraft
from tests.service.homes import alerts, bearer, later, scored

RULES = "/v1/entities/bank/rules"
SCANNER = {"effect": "close", "rule_id": "9000004", "sensor": "bank-edge"}


def outcomes(context, traffic, entity="bank"):
    return {(v.verdict, v.action, v.reason) for v in scored(context, alerts(entity, traffic))}


def test_a_close_rule_acts_counts_its_hits_and_is_reported_apart(context, client):
    client.post(RULES, json=SCANNER)
    assert outcomes(context, "scan") == {("attack", "close", "rule")}
    assert outcomes(context, "scan", "college") == {("attack", "escalate", "classified")}
    assert client.get("/v1/entities/bank/coverage").json()["closed_by_rule"] == 40
    [rule] = client.get(RULES).json()
    assert rule["hits"] == 40
    client.delete(f"{RULES}/{rule['id']}")
    assert outcomes(context, "scan") == {("attack", "escalate", "classified")}


def test_a_rule_lapses_at_its_expiry(empty):
    scored(empty, alerts(count=1))
    expires = later(empty, hours=1).now()
    rules.add(empty, "bank", RuleDraft(effect="escalate", rule_id="9000001", expires=expires), "a")
    assert outcomes(empty, "search") == {("abstain", "escalate", "rule")}
    assert outcomes(later(empty, hours=2), "search") == {("abstain", "review", "no_model")}
    assert rules.every(empty, "bank")[0].hits == 40


def test_the_preview_agrees_with_the_hits_that_follow(context, client):
    batch = [*alerts(traffic="scan"), *alerts(traffic="search")]
    scored(context, batch)
    draft = {"effect": "never_close", "rule_id": "9000001", "src_net": "192.0.2.0/25"}
    preview = client.post(f"{RULES}/preview", json=draft).json()
    assert client.get(RULES).json() == []
    client.post(RULES, json=draft)
    scored(context, batch)
    assert 0 < preview["alerts"] == client.get(RULES).json()[0]["hits"] < 40


@pytest.mark.parametrize(
    "draft",
    [
        {"effect": "close", "rule_id": "1"},
        {"effect": "escalate", "family": "sql-injektion"},
        {"effect": "escalate", "rule_id": "1", "source": "10.0.0.0/8"},
        {"effect": "escalate", "rule_id": "1", "expires": "0001-01-01T00:00:00+23:00"},
    ],
)
def test_a_bad_rule_is_refused(client, draft):
    assert client.post(RULES, json=draft).status_code == 422


def test_an_analyst_can_only_make_closing_rarer(context, client):
    analyst = bearer(context, "analyst")
    assert client.post(RULES, json=SCANNER, headers=analyst).status_code == 403
    guard = client.post(RULES, json={"effect": "never_close", "rule_id": 7}, headers=analyst).json()
    assert client.delete(f"{RULES}/{guard['id']}", headers=analyst).status_code == 403
    assert client.delete(f"/v1/entities/shop/rules/{guard['id']}").status_code == 404
    loose = client.post(RULES, json=SCANNER).json()
    assert client.delete(f"{RULES}/{loose['id']}", headers=analyst).status_code == 204


def test_rules_on_the_command_line(context, command):
    scored(context, alerts(traffic="scan"))
    words = ("rules", "add", "never-close", "--entity", "bank", "--rule-id", "9000004")
    assert "up to 40 alerts (40 escalate)" in command(*words, "--preview").out
    rule = command(*words, "--expires", "30d", "--comment", "\x1b[31m[red]").out.strip()
    listed = command("rules", "list").out
    assert rule in listed
    assert r"\x1b[31m[red]" in listed
    command("rules", "remove", rule)
    assert json.loads(command("rules", "list", "--json").out) == []
    assert "no such rule" in command("rules", "remove", rule, status=1).err


def from_scanner(**details):
    return [
        replace(alert, details=replace(alert.details, src_ip="10.1.2.3", **details))
        for alert in alerts(traffic="scan")
    ]


def test_one_expiring_rule_closes_all_that_a_scanner_sends(context, command):
    def actions():
        return {verdict.action for verdict in scored(context, from_scanner())}

    words = ("rules", "add", "close", "--entity", "bank", "--src-net", "10.1.2.3")
    assert "one source address and an expiry" in command(*words).err
    assert actions() == {"escalate"}
    command(*words, "--expires", "30d")
    assert actions() == {"close"}
    assert outcomes(context, "scan") == {("attack", "escalate", "classified")}
    command("entities", "set", "bank", "--closing", "off")
    assert actions() == {"escalate"}


def test_a_rule_by_severity_and_by_a_printed_id_is_previewed_and_acts(empty):
    scored(empty, from_scanner(severity="critical"))
    draft = RuleDraft(effect="escalate", severity="High", rule_id="1:9000004:2", sensor="BANK-EDGE")
    assert preview(empty, "bank", draft).alerts == 40
    rules.add(empty, "bank", draft, "a")
    assert {v.action for v in scored(empty, from_scanner(severity="critical"))} == {"escalate"}
    assert {v.action for v in scored(empty, from_scanner(severity="low"))} == {"review"}


def test_a_repeated_condition_is_refused(context, command):
    words = ("rules", "add", "escalate", "--entity", "bank", "--rule-id", "1", "--rule-id", "2")
    assert "--rule-id is given 2 times" in command(*words, status=1).err
