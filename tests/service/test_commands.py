import json
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from service.cli.output import plain
from service.labels.imports import import_labels
from tests.fleet import SIGNER, invented
from tests.service.homes import KEYS, bearer, change, closes, opened, synced

PROGRAM = [sys.executable, "-c", "from service.cli.main import main; main()"]


def test_policies_are_set_and_shown(command):
    assert "Closing is off" in command("entities", "add", "new", "--budget", "2%").out
    command("entities", "set", "--all", "--closing", "off", "--pool", "small")
    command("entities", "set", "bank", "--closing", "on", "--pool", "none", "--retention-days", 7)
    shown = {e["name"]: e for e in json.loads(command("entities", "list", "--json").out)}
    assert [shown["bank"][field] for field in ("state", "pool", "retention_days")] == [
        "closing",
        None,
        7,
    ]
    assert [shown["new"][field] for field in ("state", "pool", "miss_budget")] == [
        "off",
        "small",
        0.02,
    ]
    assert "It has earned closing" in command("entities", "show", "bank").out
    command("entities", "stop", "--reason", "drill")
    assert re.search(r"bank +stopped", command("entities", "list").out)
    assert "drill" in command("entities", "trail").out
    assert "Kafka (alerts.shop," in command("entities", "delete", "shop", "--yes").out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("entities set bank --miss-budget 5", "miss_budget"),
        ("entities set bank --audit-rate nan", "audit_rate"),
        ("entities set bnak --closing off", "no entity 'bnak'"),
        ("entities set --closing off", "--all"),
        ("entities add ../x", "no entity name"),
        ("entities delete nobody --yes", "no entity"),
        ("filters refresh nobody", "no entity"),
        ("models promote nothing", "no model"),
        ("models import /no/such/file", "No such file"),
        ("tokens create --role admin --expires soon", "lifetime"),
        ("tokens revoke nothing", "no such token"),
    ],
)
def test_a_mistake_gets_one_line(command, words, cause):
    printed = command(*words.split(), status=1)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err


@pytest.mark.parametrize("traffic", [None, "search", "traversal"])
def test_a_home_with_no_labels_or_one_class_trains_and_closes_nothing(
    command, tmp_path, traffic, monkeypatch
):
    monkeypatch.setattr("federation.rounds.MOST_ROUNDS", 2)
    with opened(tmp_path / "new") as context:
        import_labels(context, invented("bank", traffic, 20) if traffic else [], "test")
        change(context, None, closing=True)
        printed = command("train", home=context.home.path)
        assert "is live" in printed.out if traffic else "Nothing was trained" in printed.err
        assert ("from only 20 labels" in printed.err) == bool(traffic)
        assert not closes(synced(context))


def test_only_the_token_is_printed(command):
    assert re.fullmatch(r"triage_[\w-]{43}\n", command("tokens", "create", "--role", "ingest").out)
    [token] = json.loads(command("tokens", "list", "--json").out)
    command("tokens", "revoke", token["id"])
    assert "revoked" in command("tokens", "list").out


def test_a_model_is_held_back_promoted_and_carried(command, bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("federation.rounds.MOST_ROUNDS", 2)
    command("train", "--no-publish", "--seed", 3)
    new, old = json.loads(command("models", "list", "--json").out)
    assert (new["status"], old["status"], old["id"]) == ("candidate", "live", bundle.id)
    command("models", "promote", new["id"], "--force")
    assert (
        json.loads(command("filters", "refresh", "bank", "--json").out)[0]["filters"][0]["model"]
        == new["id"]
    )
    assert bundle.id in command("models", "rollback").out

    file, other = tmp_path / "model", tmp_path / "other"
    command("models", "export", file)
    monkeypatch.delenv("TRIAGE_SIGNING_KEY")
    assert "not trusted" in command("models", "import", file, home=other, status=1).err
    assert bundle.id in command("models", "import", file, "--signer", SIGNER.hex(), home=other).out


def test_outside_text_cannot_steer_the_terminal():
    assert plain("[red]é\x1b[2J\n") == "[red]é\\x1b[2J\\n"


def test_a_port_in_use_gets_one_line(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        printed = command("serve", "--port", taken.getsockname()[1], status=1)
    assert re.fullmatch(r"error: cannot listen on .* in use\n", printed.err)


def test_serve_scores_without_training_libraries_and_ends_on_sigterm(context, monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    check = (
        "import atexit, sys; atexit.register(lambda: print({'torch', 'sklearn'} & {*sys.modules}))"
    )
    words = [
        *PROGRAM[:2],
        f"{check}; {PROGRAM[2]}",
        "--home",
        context.home.path,
        "serve",
        "--port=0",
    ]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            url = json.loads(server.stderr.readline())["url"]
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, headers=bearer(context), timeout=120) as client:
                assert client.get("/readyz").status_code == 200
                assert client.post("/v1/entities/bank/score", json={"rule_id": "1"}).json()[
                    "verdicts"
                ]
        finally:
            server.send_signal(signal.SIGTERM)
        assert (server.communicate(), server.returncode) == (("set()\n", ""), 0)
