"""Real servers as fixtures. One of each serves the session: a test that stops one restarts it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from tests.servers.kafka import Kafka
from tests.servers.postgres import Postgres
from tests.servers.redis import Redis
from tests.servers.server import NotInstalledError


@contextmanager
def installed() -> Iterator[None]:
    """Skip the test if a program is missing. CI installs them all, so there it is a failure."""
    try:
        yield
    except NotInstalledError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def kafka():
    with installed(), Kafka() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with installed(), Redis() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with installed(), Postgres() as server:
        yield server


@pytest.fixture
def redis_url(redis):
    """An empty Redis."""
    redis.empty()
    return redis.url


@pytest.fixture
def postgres_url(postgres):
    """An empty database."""
    return postgres.new_database()
