"""Encrypts destinations' URLs and secrets under the hashing key, which is never in the database.

A dump or a replica of the database then opens none of an entity's other systems.
"""

import json
from base64 import urlsafe_b64encode
from contextlib import suppress
from dataclasses import replace
from hashlib import blake2b
from urllib.parse import urlsplit

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from sqlalchemy import Connection

from alerts.errors import TriageError
from service.runtime.keys import Keys
from service.store import destinations
from service.store.database import Database, lock
from service.store.destinations import Destination


class MissingKeyError(TriageError):
    """No key of this host decrypts a destination."""


def encrypted(keys: Keys, destination: Destination) -> Destination:
    """The form to store: `url` keeps only what cannot be a secret, and `secret` is empty."""
    token = _cipher(keys).encrypt(json.dumps([destination.url, destination.secret]).encode())
    return replace(destination, url=_address(destination), secret="", encrypted=token.decode())


def decrypted(keys: Keys, stored: Destination) -> Destination:
    if stored.encrypted is None:
        return stored
    try:
        url, secret = json.loads(_cipher(keys).decrypt(stored.encrypted))
    except (InvalidToken, TriageError):
        raise MissingKeyError(
            "this host lacks the hashing key that the destination's URL and secret are encrypted "
            "under; restore that key, or remove the destination and add it again"
        ) from None
    return replace(stored, url=url, secret=secret, encrypted=None)


def encrypt_under_current_key(keys: Keys, connection: Connection) -> None:
    """Rewrite every destination, but for those whose key is lost."""
    lock(connection, "destinations")
    for stored in destinations.every(connection):
        with suppress(MissingKeyError):
            destinations.put_secrets(connection, encrypted(keys, decrypted(keys, stored)))


def encrypt_what_is_plain(keys: Keys, database: Database) -> None:
    """Finish the migration that added `encrypted`, since a migration has no keys."""
    with database.read() as connection:
        if not destinations.every(connection, encrypted=None):
            return
    # A host without a hashing key leaves this to one that has it.
    with suppress(TriageError):
        with database.write() as connection:
            encrypt_under_current_key(keys, connection)
        database.flush()


def _cipher(keys: Keys) -> MultiFernet:
    """It encrypts under the current key, and decrypts under any."""
    derived = (blake2b(b"destinations", key=key.secret, digest_size=32) for key in keys.ring())
    return MultiFernet([Fernet(urlsafe_b64encode(each.digest())) for each in derived])


def _address(destination: Destination) -> str:
    scheme = destination.url.partition("://")[0].lower()
    if destination.kind == "apprise":
        # Many of Apprise's URLs have a token where the host would be.
        return f"{scheme[:20]}://"
    return f"{scheme}://{urlsplit(destination.url).netloc.rpartition('@')[2]}"
