"""A running process follows the database, whatever becomes of Redis."""

import socket

import pytest
from redis import Redis as Client

from alerts.errors import TriageError
from alerts.labels.label import Label
from service.entities import delete, rules
from service.labels.imports import import_labels
from service.maintenance.jobs import background
from service.models import profiles
from service.runtime import live as live_module
from service.runtime.context import open_context
from service.runtime.live import Live
from service.store import bundles, state
from service.store import profiles as stored
from service.store.errors import ConflictError, UnavailableError
from tests.fleet import invented
from tests.servers.fixtures import installed
from tests.servers.redis import Redis
from tests.servers.server import wait_until
from tests.service.homes import alerts, change, closes, later, opened, synced

BANK = "triage:profile:bank:payload"


def teach(context):
    """Call an ordinary search an attack."""
    [alert] = alerts(count=1)
    import_labels(context, [Label(alert, attack=True, origin="analyst")], "test")
    return alert


def profile_of(live, entity="bank"):
    return live.score(alerts(entity, count=1))[0].profile


def test_a_decision_changes_verdicts_by_itself(context):
    live = Live(context)
    with background(context, live):
        untouched = profile_of(live, "shop")
        alert = teach(context)
        wait_until(lambda: live.score([alert])[0].verdict == "attack", "the new profile")
        assert profile_of(live, "shop") == untouched


def test_a_large_entitys_refresh_queues_apart(context, monkeypatch):
    monkeypatch.setattr(profiles, "LARGE", 301)
    import_labels(context, invented("bank", "search", 2) + invented("shop", "search", 1), "test")
    queues = [[due.entity for due in profiles.due(context, large)] for large in (True, False)]
    assert queues == [["bank"], ["shop"]]


def test_a_failed_refresh_keeps_the_last_profile_and_is_tried_again(context, monkeypatch):
    before = profile_of(synced(context))
    teach(context)
    with monkeypatch.context() as patch:
        patch.setattr(profiles, "fit_profile", lambda *_: 1 / 0)
        with pytest.raises(ConflictError):
            profiles.refresh(context, ["bank"])
    [shown] = profiles.show(context, "bank")
    assert (shown.profile, shown.stale) == (before, True)
    assert "ZeroDivisionError" in shown.failure
    assert profiles.due(context) == []
    profiles.refresh_stale(later(context, minutes=6))
    assert profile_of(synced(context)) != before
    assert profiles.show(context, "bank")[0].failure is None


def test_nothing_closes_on_a_policy_that_is_not_confirmed(context, monkeypatch):
    live = Live(context)
    live.sync()
    monkeypatch.setattr(live_module, "CONFIRMED_SECONDS", 3600)
    assert closes(live)
    monkeypatch.setattr(live_module, "CONFIRMED_SECONDS", 0)
    assert not closes(live)


def test_a_change_is_followed_before_it_returns(context):
    live = synced(context)
    change(context, "bank", closing=False)
    assert not closes(live)
    alert = teach(context)
    profiles.refresh(context, ["bank"])
    assert live.score([alert])[0].verdict == "attack"


@pytest.mark.parametrize("damage", [lambda blob: b"junk", lambda blob: blob[:-1] + b"\x55"])
def test_a_damaged_profile_stops_only_its_entity_and_is_refitted(context, damage):
    rules.add(context, "bank", rules.RuleDraft.of(effect="close", src_net="192.0.2.0/24"), "test")
    with context.database.write() as connection:
        [entry] = stored.every(connection, entity="bank")
        blob = damage(stored.blob(connection, entry))
        connection.execute(stored.profiles.update().filter_by(entity="bank").values(blob=blob))
    live = synced(context)
    assert (closes(live, "bank"), closes(live, "shop")) == (False, True)
    profiles.refresh_stale(context)
    assert closes(live, "bank")


def test_a_model_that_will_not_load_leaves_the_last_one_scoring_but_not_closing(context):
    live = synced(context)
    before = profile_of(live)
    with context.database.write() as connection:
        connection.execute(bundles.bundles.update().values(id="other", blob=b"damaged"))
        state.announce(connection)
    assert "cannot be loaded" in live.problem
    assert profile_of(live) == before
    assert not closes(live)


def test_a_model_under_another_key_is_refused(home):
    other = {"TRIAGE_KEY": "another key altogether"}
    with open_context(home, other) as context, pytest.raises(TriageError, match="another hashing"):
        synced(context)


def test_profiles_load_from_redis_unless_its_copy_is_wrong(home, redis_url):
    with opened(home, redis_url=redis_url) as context, Client.from_url(redis_url) as redis:
        profiles.republish(context)
        expected = profile_of(synced(context), "shop"), profile_of(synced(context))
        with context.database.write() as connection:
            connection.execute(stored.profiles.update().filter_by(entity="shop").values(blob=b""))
        redis.hset(BANK, "blob", redis.hget("triage:profile:shop:payload", "blob"))
        live = synced(context)
        assert (profile_of(live, "shop"), profile_of(live)) == expected


def test_an_emptied_redis_is_filled_again_but_not_for_who_has_left(home, redis_url):
    with opened(home, redis_url=redis_url) as context, Client.from_url(redis_url) as redis:
        profiles.republish(context)
        delete.delete(context, "bank", "test")
        assert not redis.exists(BANK)
        redis.flushall()
        with background(context, Live(context)):
            wait_until(lambda: redis.dbsize() == 2, "the profiles to be published again")


def test_closing_stops_and_profiles_change_while_redis_hangs(home):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"redis://127.0.0.1:{mute.getsockname()[1]}"
        with opened(home, redis_url=url) as context, background(context, live := Live(context)):
            assert closes(live)
            alert = teach(context)
            change(context, "bank", closing=False)
            wait_until(lambda: not closes(live), "closing to stop")
            wait_until(lambda: live.score([alert])[0].verdict == "attack", "the new profile")
            assert (
                "Redis, which did not answer" in delete.delete(context, "shop", "test").remains[0]
            )


def test_redis_with_tls_and_a_password(home):
    with installed(), Redis(tls=True, password="open-sesame") as server:
        with opened(home, redis_url=server.url) as context:
            profiles.republish(context)
            with context.database.read() as connection:
                assert all(map(context.cache.fetch, stored.every(connection)))
        for url in (server.url.replace("sesame", "barley"), server.url.partition("?")[0]):
            with opened(home, redis_url=url) as context, pytest.raises(UnavailableError) as raised:
                context.cache.check()
            assert "open-" not in str(raised.value)
