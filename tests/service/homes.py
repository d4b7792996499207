"""Small homes to test the service in."""

import functools
import math
from dataclasses import replace
from datetime import timedelta

import msgspec

from alerts.labels.export import native_record
from service.access import tokens
from service.demo.fleet import history
from service.entities import policy
from service.labels.imports import import_labels
from service.models import publish
from service.results.record import record
from service.results.summary import ScoredSummary
from service.runtime.context import open_context
from service.runtime.live import Live
from tests.fleet import KEY, NOW, SIGNER, SIGNING_KEY, invented
from triage.verdicts import Verdicts

KEYS = {"TRIAGE_KEY": KEY.secret.hex(), "TRIAGE_SIGNING_KEY": SIGNING_KEY.private_bytes_raw().hex()}


@functools.cache
def few_labels():
    """Quick to fit, and enough to earn closing on a miss budget of 10%."""
    return history(NOW, per_entity=300)


def opened(path, **settings):
    return open_context(path, KEYS | {f"TRIAGE_{k.upper()}": str(v) for k, v in settings.items()})


def furnish(context, bundle_bytes):
    """Labels, a live model, and every entity closing."""
    import_labels(context, few_labels(), "test")
    publish.admit(context, bundle_bytes, [SIGNER], "import", "test")
    change(context, None, closing=True, miss_budget=0.1, audit_rate=0.0)
    return context


def change(context, entity, **fields):
    return policy.update(context, entity and [entity], policy.Change.of(**fields), "test")


def later(context, **span):
    """The same home, seen from the future."""
    return replace(context, now=lambda: context.now() + timedelta(**span))


def alerts(entity="bank", traffic="search", count=40, seed=1):
    return [label.alert for label in invented(entity, traffic, count, seed)]


class _Unhurried(Live):
    """Nothing polls for it, so its policies would lapse whenever a test is slow."""

    @property
    def confirmed(self):
        return math.isfinite(self._confirmed_at)


def synced(context):
    live = _Unhurried(context)
    live.sync()
    return live


def scored(context, batch):
    """Score and record, as REST and the worker do."""
    verdicts = synced(context).score(batch)
    with context.database.write() as connection:
        record(context, connection, ScoredSummary.of(Verdicts.of(batch, verdicts)), context.now())
    return verdicts


def closes(live, entity="bank"):
    return any(verdict.action == "close" for verdict in live.score(alerts(entity)))


def bearer(context, role="admin", *entities):
    secret = tokens.create(context, role, "test", entities or None)[1]
    return {"Authorization": f"Bearer {secret}"}


def as_lines(labels):
    return b"\n".join(msgspec.json.encode(native_record(label)) for label in labels)
