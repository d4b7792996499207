"""The database alone gives no destination's secret away, and the home's keys always do."""

from service.destinations import manage
from service.maintenance.backup import back_up
from service.runtime import rotation
from service.runtime.context import open_context
from service.store import destinations
from tests.servers.receivers import KEY
from tests.service.homes import opened

OLD, NEW = "the key before the rotation", "the key after the rotation"


def add(context, stand_in):
    return manage.add(context, "bank", manage.DestinationForm.of(**stand_in.form), "test", False)


def delivers(context, added):
    return manage.send_test(context, added.id, None, "test").delivered


def database_files(home):
    return b"".join(file.read_bytes() for file in home.glob("triage.db*"))


def test_the_database_holds_no_secret_and_a_backup_still_delivers(tmp_path, hook, hive):
    with open_context(tmp_path / "home", {}) as context:
        added = [add(context, hook), add(context, hive)]
        manage.set_secret(context, added[0].id, None, "a replacement secret", "test")
        stored = database_files(context.home.path)
        back_up(context, tmp_path / "copy")
    assert hive.url.encode() in stored
    for secret in (KEY, "token-in-the-path", added[0].secret, "a replacement secret"):
        assert secret.encode() not in stored
    with open_context(tmp_path / "copy", {}) as restored:
        assert all(delivers(restored, each) for each in added)


def test_they_outlast_a_rotation_and_the_retired_key_no_longer_opens_them(
    tmp_path, database_settings, hive
):
    with opened(tmp_path, key=OLD, **database_settings) as context:
        added = add(context, hive)
    with opened(tmp_path, key=f"{NEW},{OLD}", **database_settings) as context:
        assert delivers(context, added)
        rotation.retire(context, "test")
    for key, opens in ((NEW, True), (OLD, False)):
        with opened(tmp_path, key=key, **database_settings) as context:
            assert delivers(context, added) == opens


def test_what_was_stored_plain_is_encrypted_when_the_home_opens(tmp_path, hive):
    with opened(tmp_path) as context:
        added = add(context, hive)
        with context.database.write() as connection:
            destinations.update(connection, added.id, url=hive.url, secret=KEY, encrypted=None)
    assert KEY.encode() in database_files(tmp_path)
    with opened(tmp_path) as context:
        assert KEY.encode() not in database_files(tmp_path)
        assert delivers(context, added)


def test_a_lost_key_shows_as_a_failure_and_the_notice_waits_for_it(desk, hook):
    with opened(desk.context.home.path, key=OLD) as elsewhere:
        add(elsewhere, hook)
    desk.attack()
    desk.wait()
    assert "lacks the hashing key" in desk.listed()[0].failure
    assert hook.bodies == []

    (desk.context.home.path / "hashing.key").write_text(OLD)
    desk.wait()
    desk.wait()
    assert ([body["event"] for body in hook.bodies], desk.listed()[0].failure) == (
        ["incident"],
        None,
    )
