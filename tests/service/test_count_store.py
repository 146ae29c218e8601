"""The log and the day arrays together behave as a dictionary in which the last write wins."""

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import make_url

from service.store.counts import append_counts, compact, read_counts, read_log, trim_log
from service.store.database import Store, read_head
from service.store.schema import metadata
from tests.support.counts import START


@pytest.fixture
def store(tmp_path):
    store = Store(make_url(f"sqlite:///{tmp_path}/store.sqlite"))
    store.migrate()
    yield store
    store.close()


def test_the_migrations_build_the_schema_that_the_code_uses(store):
    with store.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_writes_and_compactions_reads_back_exactly(store, seed):
    rng, fleet = np.random.default_rng(seed), np.array([0, 1, 1023, 1024, 2500])
    expected = np.full((len(fleet), 300), np.nan, np.float32)
    for _ in range(25):
        rows, columns = rng.integers(len(fleet), size=200), rng.integers(300, size=200)
        counts = np.where(rng.random(200) < 0.1, np.nan, rng.integers(9000, size=200) / 4)
        for row, column, count in zip(rows, columns, counts, strict=True):
            expected[row, column] = count
        with store.write() as transaction:
            append_counts(transaction, fleet[rows], START + 50 + columns, counts, now=1)
        if rng.random() < 0.3:
            with store.write() as transaction:
                done = read_head(transaction.connection).compacted_through
                some = int(rng.integers(done, transaction.revision))
                compact(transaction, *read_log(transaction.connection, done, some))
                trim_log(transaction, written_before=2)
        with store.read() as connection:
            found = read_counts(connection, fleet, START + 50, START + 350)
        np.testing.assert_array_equal(found, expected)
