"""One synthetic fleet, trained once for the whole session."""

import pytest

from service.demo.fleet import history
from tests.fleet import NOW, by_entity, opened, sealed
from triage.fitting import fit_profile

pytest_plugins = ["tests.servers.fixtures"]


@pytest.fixture(scope="session")
def fleet():
    """Placed labels by entity."""
    return by_entity(history(NOW))


@pytest.fixture(scope="session")
def bundle_bytes(fleet):
    return sealed(fleet)


@pytest.fixture(scope="session")
def bundle(bundle_bytes):
    return opened(bundle_bytes)


@pytest.fixture(scope="session")
def profiles(bundle, fleet):
    return {entity: fit_profile(bundle, labels) for entity, labels in fleet.items()}
