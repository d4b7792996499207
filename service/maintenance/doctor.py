"""Whether each thing that the service depends on is there and answers."""

import asyncio
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from alerts.errors import TriageError
from service.config.kafka import topic_pattern
from service.config.settings import Settings
from service.models.schedule import FIRST_LABELS
from service.runtime import snapshot
from service.runtime.context import Context, open_context
from service.runtime.keys import HASHING, SIGNING
from service.store import bundles, entities, profiles
from service.store.cache import ProfileCache

KAFKA_SECONDS = 5

CheckStatus = Literal["ok", "off", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    part: str
    status: CheckStatus
    detail: str


def check_all(home: Path, settings: Settings) -> Iterator[Finding]:
    """A part that fails does not keep the others from being checked."""
    try:
        context = open_context(home)
    except TriageError as error:
        yield Finding("database", "failed", str(error))
        yield Finding("key", "warning", "not checked without the database")
        yield Finding("model", "warning", "not checked without the database")
    else:
        with context:
            yield _finding("database", lambda: _database(context))
            yield _finding("key", lambda: _key(context))
            yield _finding("model", lambda: _model(context))
    yield _finding("redis", lambda: _redis(settings))
    yield _finding("kafka", lambda: _kafka(settings))


def _finding(part: str, check: Callable[[], tuple[CheckStatus, str]]) -> Finding:
    try:
        return Finding(part, *check())
    except (TriageError, OSError) as error:
        return Finding(part, "failed", str(error))


def _database(context: Context) -> tuple[CheckStatus, str]:
    with context.database.write() as connection:
        return "ok", f"{connection.dialect.name}; entities: {len(entities.every(connection)):,}"


def _key(context: Context) -> tuple[CheckStatus, str]:
    fingerprint = context.keys.current().fingerprint
    for path in (context.home.path / HASHING, context.home.path / SIGNING):
        if path.exists() and path.stat().st_mode & 0o077:
            return "warning", f"others may read {path}; run `chmod 600` on it"
    return "ok", f"fingerprint {fingerprint}"


def _model(context: Context) -> tuple[CheckStatus, str]:
    with context.database.read() as connection:
        live = bundles.live(connection)
        if notice := snapshot.outdated_notice(snapshot.outdated(connection)):
            return "warning", notice
        for entry in live.values():
            snapshot.bundle(context, connection, entry)
        fitted = len(profiles.every(connection))
    if not live:
        return "off", f"none yet; `serve` trains one from {FIRST_LABELS} labels on, or run `train`"
    models = ", ".join(f"{entry.id} ({kind})" for kind, entry in live.items())
    return "ok", f"{models}; profiles: {fitted:,}"


def _redis(settings: Settings) -> tuple[CheckStatus, str]:
    if settings.redis_url is None:
        return "off", "TRIAGE_REDIS_URL is not set; profiles come from the database"
    cache = ProfileCache(settings.redis_url.get_secret_value())
    try:
        cache.check()
    finally:
        cache.close()
    return "ok", "it answers"


def _kafka(settings: Settings) -> tuple[CheckStatus, str]:
    if not settings.kafka_bootstrap:
        return "off", "TRIAGE_KAFKA_BOOTSTRAP is not set"
    brokers, pattern = ",".join(settings.kafka_bootstrap), topic_pattern(settings.kafka_topic)
    topics = sorted(name for name in asyncio.run(_topics(settings)) if re.match(pattern, name))
    if not topics:
        return "warning", f"{brokers} answers, but has no topic like {settings.kafka_topic} yet"
    more = f" and {len(topics) - 5:,} more" if len(topics) > 5 else ""
    return "ok", f"{brokers} has {', '.join(topics[:5])}{more}"


async def _topics(settings: Settings) -> set[str]:
    from aiokafka import AIOKafkaClient
    from aiokafka.errors import KafkaError

    from service.runtime.kafka.login import bootstrap, client_options
    from service.runtime.kafka.topics import topic_ids

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # The finding says it once.
    options = client_options(settings)
    client = AIOKafkaClient(**options)
    try:
        async with asyncio.timeout(KAFKA_SECONDS):
            await bootstrap(client, options)
            await topic_ids(client, ())  # It refuses a broker that is too old.
            return set((await client.fetch_all_metadata()).topics())
    except (KafkaError, TimeoutError, ValueError) as error:
        cause = str(error) or f"no answer within {KAFKA_SECONDS} s"
        raise TriageError(f"{','.join(settings.kafka_bootstrap)}: {cause}") from None
    finally:
        await client.close()
