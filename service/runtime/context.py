"""What every operation works with."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from sqlalchemy import URL

from service.config.home import DATABASE, Home
from service.config.settings import Settings, load_settings
from service.runtime.encryption import encrypt_what_is_plain
from service.runtime.keys import Keys
from service.store.cache import ProfileCache
from service.store.database import Database
from service.store.migrate import migrate


def _utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Context:
    settings: Settings
    home: Home
    database: Database
    cache: ProfileCache
    keys: Keys
    now: Callable[[], datetime] = _utc_now

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cache.close()
        self.database.close()


def open_context(path: Path, environment: Mapping[str, str] = os.environ) -> Context:
    """Make the home, its secrets and its tables, as far as they are missing."""
    home = Home.make(path)
    return context_of(home, load_settings(home.path, environment))


def context_of(home: Home, settings: Settings) -> Context:
    cache = ProfileCache(settings.redis_url.get_secret_value() if settings.redis_url else None)
    local = URL.create("sqlite", database=str(home.path / DATABASE))
    database = Database(
        settings.database_url.get_secret_value() if settings.database_url else local
    )
    migrate(database)
    keys = Keys(settings, home, database)
    keys.establish()
    encrypt_what_is_plain(keys, database)
    return Context(settings, home, database, cache, keys)
