from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from alerts.errors import TriageError
from filters.assets import Asset, Inventory
from service.entities import assets
from tests.service.homes import alerts, bearer, synced

TABLE = "address,name,importance\n10.0.0.5,dc01,critical\n10.0.8.0/24,Payroll,high\n,build,\n"
LISTED = [
    Asset("10.0.0.5", "dc01", "critical"),
    Asset("10.0.8.0/24", "Payroll", "high"),
    Asset(None, "build", "normal"),
]


@pytest.mark.parametrize(
    "saved",
    [
        TABLE,
        "\ufeffOur assets\r\n\r\nHostname;IP Address;Owner;Criticality\r\n"
        "dc01; 10.0.0.5 ;it;CRITICAL\r\n;;;\r\nPayroll;10.0.8.0/24;hr;High\r\nbuild;;it;Medium\r\n",
        TABLE.replace(",", "\t").replace("10.0.0.5", "::ffff:10.0.0.5"),
    ],
)
def test_a_table_is_read_however_it_was_saved(saved):
    assert assets.read_table([saved.encode()]) == LISTED


@pytest.mark.parametrize(
    ("table", "named"),
    [
        (TABLE + "10.0.0.300,x,low\n", r"line 5.*10\.0\.0\.300"),
        (TABLE + "10.0.0.7/8,x,low\n", "line 5.*host bits"),
        (TABLE + "10.0.0.7,x,vital\n", "line 5.*'vital'"),
        (TABLE + ",*.pay.example,critical\n", "line 5.*not one host's name"),
        (TABLE + ",,high\n", "line 5.*address or a name"),
        (TABLE.replace("importance", "tier"), "importance"),
        ("address,importance\n", "no asset"),
    ],
)
def test_a_table_that_could_leave_a_host_unguarded_is_refused(table, named):
    with pytest.raises(TriageError, match=named):
        assets.read_table([table.encode()])


@pytest.mark.parametrize(
    ("cell", "parties"),
    [
        ("10.0.0.5", ["10.0.0.5"]),
        ("10.0.8.0/24", ["10.0.8.1"]),
        ('"dc01, dc02;10.0.0.5"', ["dc01", "dc02", "10.0.0.5"]),
    ],
)
def test_a_host_column_may_hold_addresses_and_lists(cell, parties):
    listed = assets.read_table([f"Host,Criticality\n{cell},critical\n".encode()])
    assert {Inventory(assets=tuple(listed)).level(party) for party in parties} == {3}


def test_the_narrowest_network_counts_and_a_name_needs_no_domain():
    listed = (*LISTED, Asset("10.0.0.0/8", None, "normal"), Asset("10.0.8.9", "printer", "low"))
    level = Inventory(assets=listed).level
    assert [level(a) for a in ("10.0.0.5", "10.0.8.1", "10.0.8.9", "10.9.9.9", "::5")] == [
        3,
        2,
        0,
        1,
        0,
    ]
    assert [level(name) for name in ("DC01.corp.example", "dc02", None)] == [3, 0, 0]


def test_assets_raise_the_risk_and_a_critical_one_never_closes(context, client):
    live = synced(context)
    closed = next(a for a in alerts() if live.score([a])[0].action == "close")

    def verdict(entity="bank", **parties):
        parties = {"src_ip": "203.0.113.1", "dest_ip": "10.1.1.1"} | parties
        alert = replace(closed, entity=entity, details=replace(closed.details, **parties))
        return live.engine.score([alert], context.now(), True)[0]

    path, usual = "/v1/entities/bank/assets", verdict(dest_ip="10.0.0.5")
    assert client.post(path, content=TABLE).json()["assets"][0]["name"] == "dc01"
    assert len(client.put(path, json={"networks": ["192.168.0.0/16"]}).json()["assets"]) == 3
    client.post("/v1/entities/bank/rules", json={"effect": "close", "dest_net": "10.0.0.0/24"})

    critical, high = verdict(dest_ip="10.0.0.5"), verdict(dest_ip="10.0.8.1")
    assert (usual.action, critical.action, critical.rule) == ("close", "review", "asset")
    assert verdict(host="dc01").action == "review"
    assert usual.risk < high.risk < critical.risk
    assert verdict("shop", dest_ip="10.0.0.5").rule != "asset"
    assert client.put(path, json={}, headers=bearer(context, "analyst")).status_code == 403

    inside = verdict(src_ip="192.168.1.1")
    client.put(path, json={"networks": []})
    assert verdict(src_ip="192.168.1.1").risk < inside.risk


def test_the_commands_set_show_and_clear_them(command, tmp_path):
    (table := tmp_path / "assets.csv").write_text(TABLE)
    command("assets", "import", "--entity", "bank", table)
    command("assets", "networks", "--entity", "bank", "10.0.0.0/8,fd00::/8")
    shown = command("assets", "list", "--entity", "bank").out
    assert all(word in shown for word in ("Payroll", "critical: 1", "10.0.0.0/8, fd00::/8"))
    assert "'ten'" in command("assets", "networks", "--entity", "bank", "ten", status=1).err
    assert "no entity" in command("assets", "import", "--entity", "nobody", table, status=1).err
    assert "assets: 0" in command("assets", "clear", "--entity", "bank").out


def test_admins_who_edit_at_once_lose_nothing_of_each_others(api):
    api.post("/entities", json={"name": "acme"})
    path, old = "/entities/acme/assets", {"address": "10.0.0.1", "name": "old"}
    api.put(path, json={"networks": ["10.0.0.0/8", "fd00::/8"], "assets": [old, {"name": "dc01"}]})
    edits = [
        {"remove": {"assets": [old | {"address": "::ffff:10.0.0.1"}], "networks": ["FD00::/8"]}},
        {"add": {"assets": [{"name": "dc01", "importance": "critical"}]}},
        {"add": {"networks": ["10.0.0.0/8", "192.168.0.0/16"]}},
        *({"add": {"assets": [{"name": f"web{number}"}]}} for number in range(5)),
    ]
    with ThreadPoolExecutor(len(edits)) as admins:
        assert all(admins.map(lambda edit: api.patch(path, json=edit).is_success, edits))

    after = api.get(path).json()
    assert after["networks"] == ["10.0.0.0/8", "192.168.0.0/16"]
    assert sorted((asset["name"], asset["importance"]) for asset in after["assets"]) == [
        ("dc01", "critical"),
        *((f"web{number}", "normal") for number in range(5)),
    ]
