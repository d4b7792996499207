"""Changes the hashing key. Models made under earlier keys serve until those keys are retired."""

from encoders.key import Key
from service.runtime.context import Context
from service.runtime.encryption import encrypt_under_current_key
from service.store import audit_log, bundles
from service.store.database import lock
from service.store.errors import ConflictError


def rotate(context: Context, actor: str) -> Key:
    key = Key.random()
    context.keys.adopt(key.secret)
    with context.database.write() as connection:
        audit_log.add(connection, context.now(), actor, "rotate key", None, key.fingerprint)
    return key


def retire(context: Context, actor: str) -> list[str]:
    """Forget the earlier keys, and erase the models made under them. Returns their fingerprints."""
    earlier = [key.fingerprint for key in context.keys.ring()[1:]]
    with context.database.write() as connection:
        lock(connection, "models")
        for entry in bundles.every(connection):
            if entry.key not in earlier:
                continue
            if entry.status == "live":
                raise ConflictError(
                    f"the live {entry.kind} model needs the key {entry.key}; train or pull first"
                )
            bundles.mark(connection, entry.id, "retired", context.now(), "its key was retired")
        encrypt_under_current_key(context.keys, connection)
        for fingerprint in earlier:
            audit_log.add(connection, context.now(), actor, "retire key", None, fingerprint)
    context.database.flush()
    context.keys.forget(set(earlier))
    return earlier
