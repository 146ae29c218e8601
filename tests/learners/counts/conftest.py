import pytest

from tests.support.fleets import simulate


@pytest.fixture(scope="session")
def counts():
    return simulate(24, 17)
