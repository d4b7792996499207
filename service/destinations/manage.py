"""Adds, lists, tests and removes destinations. Their URLs and secrets are never shown again."""

import secrets
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from alerts.errors import TriageError
from service.destinations import notice
from service.destinations.delivery import console_url
from service.destinations.receivers import webhook
from service.destinations.receivers.kinds import receiver_of
from service.destinations.receivers.receiver import DeliveryError
from service.entities.policy import require_room
from service.runtime.context import Context
from service.runtime.encryption import MissingKeyError, decrypted, encrypted
from service.runtime.form import Form
from service.store import audit_log, destinations, entities, tickets
from service.store.database import lock
from service.store.destinations import Destination, DestinationKind
from service.store.errors import ConflictError
from triage.cases.case import Outcome

MOST_DESTINATIONS = 10
"""Of one entity."""

_Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]{1,200}$")]
_OPTIONS: dict[DestinationKind, set[str]] = {
    "webhook": {"secret", "outcomes"},
    "apprise": set(),
    "thehive": {"secret", "outcomes", "organisation"},
    "jira": {"secret", "outcomes", "user", "project", "issue_type"},
}
_testing: dict[str, threading.Lock] = defaultdict(threading.Lock)


class DestinationForm(Form):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    kind: DestinationKind
    url: str = Field(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=2000, repr=False)
    secret: str | None = Field(None, pattern=r"^[ -~]+$", max_length=2000, repr=False)
    user: _Name | None = Field(None, description="Jira Cloud: the API token's e-mail address.")
    project: str | None = Field(None, pattern=r"^[A-Z][A-Z0-9_]{0,254}$")
    issue_type: _Name | None = None
    organisation: str | None = Field(None, pattern=r"^[ -~]{1,200}$")
    outcomes: dict[_Name, Outcome] | None = Field(
        None, max_length=50, description="What the team's own resolutions mean."
    )


@dataclass(frozen=True)
class DestinationView:
    id: str
    entity: str
    kind: DestinationKind
    address: str
    """As much of the URL as cannot be a secret."""
    options: dict[str, Any]
    public_only: bool
    created: datetime
    waiting: int
    """Notices that it has yet to get, updates aside."""
    delivered: datetime | None
    failure: str | None
    """Why the last call failed, if it did."""


@dataclass(frozen=True)
class AddedDestination(DestinationView):
    secret: str | None
    """A webhook's, if we made it up. It is shown this once."""


@dataclass(frozen=True)
class DeliveryTest:
    delivered: bool
    detail: str


def add(
    context: Context, entity: str, form: DestinationForm, actor: str, public_only: bool
) -> AddedDestination:
    options = form.model_dump(exclude={"kind", "url"}, exclude_none=True)
    if foreign := options.keys() - _OPTIONS[form.kind]:
        raise TriageError(f"{min(foreign)}: a destination of kind {form.kind} takes none")
    made_up = webhook.new_secret() if form.kind == "webhook" and not form.secret else None
    secret, now = options.pop("secret", made_up or ""), context.now()
    new = Destination(
        *(secrets.token_hex(4), entity, form.kind, form.url, secret, options, public_only),
        created=now,
        next_turn=now,
        polled=now,
    )
    receiver_of(new, context.settings).check()
    with context.database.write() as connection:
        require_room(context, connection, [entity])
        lock(connection, "destinations")
        present = destinations.every(connection, entity=entity)
        if len(present) >= MOST_DESTINATIONS:
            raise ConflictError(f"{entity} has {MOST_DESTINATIONS} destinations, which is the most")
        for other in present:
            with suppress(MissingKeyError):
                url = decrypted(context.keys, other).url
                if (other.kind, url, other.options) == (new.kind, new.url, new.options):
                    raise ConflictError(f"{entity} has this destination already: {other.id}")
        stored = encrypted(context.keys, new)
        destinations.add(connection, stored)
        audit_log.add(connection, now, actor, "add destination", entity, _named(stored))
    return AddedDestination(**vars(_view(stored, 0)), secret=made_up)


def every(context: Context, entity: str | None) -> list[DestinationView]:
    with context.database.read() as connection:
        own = {} if entity is None else {"entity": entities.get(connection, entity).name}
        found, waiting = destinations.every(connection, **own), tickets.waiting(connection)
    return [_view(each, waiting.get(each.id, 0)) for each in found]


def set_secret(
    context: Context, destination_id: str, entity: str | None, secret: str, actor: str
) -> None:
    """Replace a key that has expired or leaked. Open tickets and waiting notices stay."""
    with context.database.read() as connection:
        old = destinations.get(connection, destination_id, entity)
    if "secret" not in _OPTIONS[old.kind]:
        raise TriageError("this destination's secret is its URL: add a new one, and remove this")
    checked = DestinationForm.of(kind=old.kind, url=old.url, secret=secret).secret
    new = replace(decrypted(context.keys, old), secret=checked or "")
    receiver_of(new, context.settings).check()
    with context.database.write() as connection:
        lock(connection, "destinations")
        destinations.put_secrets(connection, encrypted(context.keys, new))
        audit_log.add(connection, context.now(), actor, "set secret", old.entity, _named(old))


def send_test(
    context: Context, destination_id: str, entity: str | None, actor: str
) -> DeliveryTest:
    """Send a notice now, past the outbox. A ticket system gets a real ticket."""
    now = context.now()
    with context.database.write() as connection:
        found = destinations.get(connection, destination_id, entity)
        audit_log.add(connection, now, actor, "test destination", found.entity, _named(found))
    # A test holds one of the server's threads while it waits, and one entity must not take all.
    if not (testing := _testing[found.entity]).acquire(blocking=False):
        raise ConflictError(f"a destination of {found.entity} is being tested; wait for that")
    trial = notice.trial(secrets.token_hex(8), found.entity, console_url(context.settings), now)
    try:
        receiver = receiver_of(decrypted(context.keys, found), context.settings)
        receipt = receiver.open(trial, again=False)
    except (DeliveryError, MissingKeyError) as error:
        return DeliveryTest(False, str(error))
    finally:
        testing.release()
    where = f": {receipt.url}" if receipt.url else "."
    return DeliveryTest(True, f"The test notice was delivered{where}")


def remove(context: Context, destination_id: str, entity: str | None, actor: str) -> None:
    """Its waiting notices go with it, and its tickets decide nothing any more."""
    with context.database.write() as connection:
        found = destinations.get(connection, destination_id, entity)
        destinations.remove(connection, found.id)
        now = context.now()
        audit_log.add(connection, now, actor, "remove destination", found.entity, _named(found))
    context.database.flush()


def _view(of: Destination, waiting: int) -> DestinationView:
    return DestinationView(
        *(of.id, of.entity, of.kind, of.url, of.options, of.public_only, of.created),
        *(waiting, of.delivered, of.failure),
    )


def _named(stored: Destination) -> str:
    return f"{stored.id}: {stored.kind} at {stored.url}"
