import pytest

from tests.service.stream.rig import FLEET_KEYS, Rig


@pytest.fixture
def rig(kafka, home):
    return Rig(kafka, home, **FLEET_KEYS)
