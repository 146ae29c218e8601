import pytest

from tests.support.local import LocalService


@pytest.fixture(params=["sqlite", "postgresql"])
def fresh_store(request, tmp_path_factory):
    """Each call gives the keywords of a `LocalService` on a store that nothing has used."""

    def keywords():
        shared = {}
        if request.param == "postgresql":
            shared = request.getfixturevalue("postgres").fresh_settings()
        return {"folder": tmp_path_factory.mktemp("store"), **shared}

    return keywords


@pytest.fixture
def replicas(postgres, tmp_path):
    settings = postgres.fresh_settings()
    with LocalService(tmp_path, **settings) as first, LocalService(tmp_path, **settings) as second:
        yield first, second
