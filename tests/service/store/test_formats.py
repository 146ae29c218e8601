"""Stores from other versions, and weights that are damaged."""

import gzip

import numpy as np
import pytest
from sqlalchemy import func, select, text

from learners.counts import Shared
from service.settings import Settings
from service.store.arrays import load_arrays, pack, save_arrays
from service.store.backup import restore
from service.store.formats import known_formats
from service.store.opening import store_as_found
from service.store.schema import arrays
from service.store.sources import read_offsets
from tests.support import old_stores
from tests.support.counts import START, calm_city, messages, stamp
from tests.support.local import LocalService

IDS, GRID = calm_city(4, 4)


@pytest.mark.parametrize("version", known_formats())
def test_a_store_written_in_each_format_opens_and_trains_on(fresh_store, tmp_path, version):
    backup, keywords = tmp_path / "backup", fresh_store()
    backup.write_bytes(gzip.decompress((old_stores.FOLDER / f"{version}.sqlite.gz").read_bytes()))
    with store_as_found(Settings(_env_file=None, data_dir=keywords["folder"], **keywords)) as store:
        restore(backup, store)
    with LocalService(**keywords) as local:
        for name, counts in zip(old_stores.IDS, old_stores.COUNTS, strict=True):
            assert [
                each["count"] for each in local.get("/counts", segment_id=name)["counts"]
            ] == counts
        assert local.predict("north")["origin"] == stamp(START + 119)
        assert local.get("/forecasts", segment_id="north")["forecasts"]
        assert "roadworks" in local.http.get("/exclusions").text
        with local.service.store.read() as connection:
            assert read_offsets(connection) == old_stores.OFFSETS
        local.send(old_stores.IDS, np.array(old_stores.COUNTS, float), START + 120)
        local.settle()
        assert local.get("/segments/north")["retrains"] == 2


def test_a_newer_versions_store_takes_no_more_writes_and_is_refused_untouched(fresh_store):
    keywords = fresh_store()

    def state(store):
        with store.read() as connection:
            return connection.execute(text("SELECT * FROM head, alembic_version")).all()

    with LocalService(**keywords) as local:
        local.send(IDS, GRID[:, :4])
        store = local.service.store
        with store.write() as transaction:
            transaction.connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        before = state(store)
        assert local.http.post("/counts", json=messages(IDS, GRID[:, :5])).status_code == 503
        assert local.predict(IDS[0])["origin"] == stamp(START + 3)
    files = {path: path.read_bytes() for path in keywords["folder"].iterdir()}
    with pytest.raises(ValueError, match="format 9999, from a newer Roadcast"):
        LocalService(**keywords)
    assert {path: path.read_bytes() for path in keywords["folder"].iterdir()} == files
    assert state(store) == before
    store.close()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: data[:900] + b"?" * 9 + data[909:],
    ],
    ids=["truncated", "empty", "altered"],
)
def test_damaged_weights_give_way_to_the_last_good_ones(tmp_path, damage):
    with LocalService(tmp_path) as local:
        local.send(IDS, GRID[:, :100])
        local.settle()
        first_day = local.service.fleet.models.shared.to_arrays()
        local.send(IDS, GRID[:, 100:200], START + 100)
        local.settle()
        with local.service.store.write() as transaction:
            execute, shared = transaction.connection.execute, arrays.c.name == "shared"
            newest = execute(select(func.max(arrays.c.revision)).where(shared)).scalar()
            same = shared & (arrays.c.revision == newest)
            payload = execute(select(arrays.c.payload).where(same)).scalar()
            execute(arrays.update().where(same).values(payload=damage(payload)))
    with LocalService(tmp_path) as local:
        np.testing.assert_equal(local.service.fleet.models.shared.to_arrays(), first_day)
        assert local.predict(IDS[0])["forecast"][0]["count"] >= 0


@pytest.mark.parametrize("extra_offsets", [0, 5])
def test_weights_of_an_unknown_shape_give_way_to_the_packaged_ones(tmp_path, extra_offsets):
    with LocalService(tmp_path) as local:
        local.send(IDS, GRID[:, :100])
        local.settle()
        with local.service.store.write() as transaction:
            ((_, shared),) = load_arrays(transaction.connection, "shared")
            records = local.service.fleet.models.table.records
            size = records["own"].shape[1] + extra_offsets
            other = np.ones(
                len(records), [("own", "f4", size), ("version", "i4"), ("retrains", "i4")]
            )
            transaction.connection.execute(arrays.delete().where(arrays.c.name == "shared"))
            save_arrays(transaction, "shared", pack({**shared, "widths": np.ones(1)}))
            save_arrays(transaction, "models", pack({"records": other}))
    with LocalService(tmp_path) as local:
        models = local.service.fleet.models
        assert models.shared is Shared.prior()
        assert not models.table.records["own"].any()
        assert local.predict(IDS[0])["model"]["source"] == "shared"
        local.send(IDS, GRID[:, 100:200], START + 100)
        local.settle()
        assert local.predict(IDS[0])["model"]["source"] == "adapted"
        assert local.get(f"/segments/{IDS[0]}")["retrains"] == 2
