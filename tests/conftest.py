import pytest

from service.store import leadership
from tests.support import broker as kafka
from tests.support import postgres as postgresql
from tests.support.local import LocalService
from tests.support.processes import require


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    require(kafka.can_run(), "Java 17 and Maven, to run Apache Kafka")
    with kafka.Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    require(postgresql.programs(), "PostgreSQL")
    with postgresql.Postgres() as running:
        yield running


@pytest.fixture(autouse=True)
def patient_leadership(monkeypatch):
    """A `LocalService` has no supervisor to confirm its lead, however slow the machine."""
    monkeypatch.setattr(leadership, "STALL_SECONDS", 3600)


@pytest.fixture
def local(tmp_path):
    with LocalService(tmp_path / "data") as service:
        yield service
