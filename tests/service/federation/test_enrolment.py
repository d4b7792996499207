import json

import httpx
import pytest
from fastapi.testclient import TestClient

from alerts.errors import TriageError
from service.api.app import create_app
from service.federation import client, enrolment, pull, status
from service.runtime.live import Live
from tests.service.homes import bearer


def test_an_invitation_gives_a_credential_the_key_and_a_pinned_signer_once(federation):
    token, home = enrolment.invite(federation.context, "a", "test"), federation.home("a")
    own_key = home.keys.current()
    joined = client.join(home, federation.url, token, None, "test")
    assert home.keys.ring() == [federation.context.keys.current(), own_key]
    assert federation.context.keys.public() in pull.signers(home)
    assert (home.home.path / client.FILE).stat().st_mode & 0o077 == 0
    stored = b"".join(path.read_bytes() for path in federation.context.home.path.iterdir())
    assert joined.credential.encode() not in stored
    assert token.encode() not in stored
    with pytest.raises(TriageError, match="unknown, used"):
        client.join(federation.home("b"), federation.url, token, None, "test")


def test_an_invitation_expires_and_opens_nothing_but_joining(federation):
    token = enrolment.invite(federation.context, "a", "test")
    keys = httpx.get(
        f"{federation.url}/v1/member/keys", headers={"Authorization": f"Bearer {token}"}
    )
    assert keys.status_code == 401
    federation.wait(days=8)
    with pytest.raises(TriageError, match="expired"):
        client.join(federation.home("a"), federation.url, token, None, "test")


def test_a_coordinator_with_another_key_than_the_invitation_names_is_not_joined(federation):
    token, home = enrolment.invite(federation.context, "a", "test"), federation.home("a")
    federation.context.home.write_secret("signing.key", "5" * 64)
    with pytest.raises(TriageError, match="another key"):
        client.join(home, federation.url, token, None, "test")
    assert client.read(home) is None


def test_a_revoked_member_is_shut_out_and_told_so(federation):
    home = federation.join("a")
    enrolment.revoke(federation.context, "a", "test")
    federation.workers["a"].step()
    assert "revoked" in status.overview(home).problem
    with pytest.raises(TriageError, match="revoked"):
        pull.pull(home, "test")


def test_credentials_and_access_tokens_do_not_stand_in_for_each_other(federation):
    member = {"Authorization": f"Bearer {client.read(federation.join('a')).credential}"}
    admin = bearer(federation.context)
    with httpx.Client(base_url=federation.url) as rest:
        for path, holder, other in (
            ("/v1/member/keys", member, admin),
            ("/v1/federation", admin, member),
        ):
            statuses = [rest.get(path, headers=h).status_code for h in (holder, other, {})]
            assert statuses == [200, 401, 401]


def test_both_sides_insist_on_tls_beyond_loopback(federation, monkeypatch):
    context, home = federation.context, federation.home("a")
    token = enrolment.invite(context, "a", "test")
    monkeypatch.setattr(httpx, "stream", lambda *_, **__: pytest.fail("a request was made"))
    with pytest.raises(TriageError, match="must use https"):
        client.join(home, "http://soc.invalid", token, None, "test")
    app, headers = create_app(context, Live(context)), {"Authorization": f"Bearer {token}"}
    for scheme, expected in (("http", 403), ("https", 200)):
        rest = TestClient(app, f"{scheme}://soc.invalid", client=("192.0.2.1", 1))
        assert rest.post("/v1/member/join", headers=headers).status_code == expected


def test_the_credential_goes_to_no_other_server(federation):
    federation.join("a")
    same = pull.origin(federation.home("a", model_url=federation.url))
    other = pull.origin(federation.home("a", model_url="https://models.invalid/bundle"))
    assert same.token
    assert other.token is None


def test_a_member_whose_key_is_a_setting_is_told_what_to_set(federation):
    token = enrolment.invite(federation.context, "a", "test")
    home = federation.home("a", key="1" * 32)
    with pytest.raises(TriageError, match="federation keys"):
        client.join(home, federation.url, token, None, "test")
    [key] = client.fetch_keys(client.read(home))
    text = home.home.read_secret(client.FILE)
    replica = federation.home("replica", key=key.secret.hex(), membership=text)
    client.follow_keys(replica, client.read(replica))


def test_a_home_is_a_member_or_a_coordinator_and_a_name_is_taken_once(federation):
    home, context = federation.join("a"), federation.context
    for refused, why in (
        (lambda: enrolment.invite(home, "b", "test"), "is a member"),
        (lambda: client.join(context, federation.url, "", None, "test"), "is a coordinator"),
        (lambda: client.join(home, federation.url, "", None, "test"), "leave"),
        (lambda: enrolment.invite(context, "a", "test"), "member already"),
        (lambda: enrolment.invite(context, "coordinator", "test"), "own"),
        (lambda: enrolment.invite(context, "a b", "test"), "no member name"),
    ):
        with pytest.raises(TriageError, match=why):
            refused()


def test_the_commands(federation, command, tmp_path, monkeypatch):
    for name in ("TRIAGE_KEY", "TRIAGE_SIGNING_KEY"):
        monkeypatch.delenv(name)

    def ours(*words, **options):
        return command("federation", *words, home=federation.context.home.path, **options)

    def theirs(*words):
        return command("federation", *words, home=tmp_path / "a").out

    assert "no member has joined" in ours("start", status=1).err
    token = ours("invite", "a").out.strip()
    assert "as a" in theirs("join", federation.url, "--token", token)
    assert federation.url in theirs("status")
    assert "waiting" in ours("start", "--rule", "arc").out
    assert "not finished" in ours("start", status=1).err
    assert ours("cancel").out.count("cancelled") == 2
    ours("revoke", "a")
    assert json.loads(ours("status", "--json").out)["members"][0]["status"] == "revoked"
    theirs("leave")
    assert "no federation" in theirs("status")


def test_the_operators_routes(federation):
    context = federation.context
    with httpx.Client(base_url=f"{federation.url}/v1/federation", headers=bearer(context)) as api:
        token = api.post("/members/a/invitation").json()["token"]
        client.join(federation.home("a"), federation.url, token, None, "test")
        assert api.post("/runs", headers=bearer(context, "analyst")).status_code == 403
        [run] = api.post("/runs", json={"kind": "flow", "rule": "fedavg"}).json()
        assert api.get(f"/runs/{run['id']}").json() == {"run": run, "rounds": []}
        assert api.get("/runs/99").status_code == 404
        assert api.post("/runs/cancel").json()[0]["status"] == "cancelled"
        assert [api.delete(f"/members/{name}").status_code for name in "ab"] == [204, 404]
