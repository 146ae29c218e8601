import threading

import numpy as np
import pytest
from click.testing import CliRunner
from sqlalchemy import select

from service.cli.main import roadcast
from service.store.backup import back_up
from service.store.schema import metadata
from service.store.sources import advance_offsets, read_offsets
from tests.support import old_stores
from tests.support.counts import START, stamp
from tests.support.local import LocalService
from tests.support.processes import eventually


def run(*arguments, folder, **settings):
    variables = {f"ROADCAST_{name.upper()}": str(value) for name, value in settings.items()}
    variables["ROADCAST_DATA_DIR"] = str(folder)
    CliRunner().invoke(roadcast, list(map(str, arguments)), env=variables, catch_exceptions=False)


def contents(local):
    with local.service.store.read() as connection:
        return {
            name: sorted(connection.execute(select(table)).all(), key=repr)
            for name, table in metadata.tables.items()
            if name != "head"  # opening a store takes a revision
        }


@pytest.mark.parametrize("onto_postgresql", [False, True])
def test_a_backup_of_either_database_restores_to_either(
    fresh_store, request, tmp_path, onto_postgresql
):
    source, target = fresh_store(), {"folder": tmp_path / "restored"}
    if onto_postgresql:
        target |= request.getfixturevalue("postgres").fresh_settings()
    with LocalService(**source) as original:
        old_stores.fill(original)
        run("backup", tmp_path / "backup", **source)
        assert [path.name for path in tmp_path.iterdir()] == ["backup"]
        run("restore", tmp_path / "backup", **target)
        with LocalService(**target) as restored:
            assert contents(restored) == contents(original)
            assert restored.post("/predict", {}) == original.post("/predict", {})
            # New rows must be numbered on from the restored ones.
            period = {"start": stamp(START), "end": stamp(START + 1), "reason": "parade"}
            assert restored.post("/exclusions", period)["id"] == 2


def test_a_backup_taken_during_ingest_has_the_offsets_of_its_own_counts(fresh_store, tmp_path):
    partition, done = ("counts", 0), threading.Event()

    def ingest(service):
        offset = 0
        while not done.is_set():
            body = b'[{"segment_id": "a", "timestamp": "%b", "count": %d}]'
            decoded = service.decoder.decode_request(body % (stamp(START).encode(), offset + 1))
            with service.store.write() as transaction:
                advance_offsets(transaction, {partition: offset or None}, {partition: offset + 1})
                service.intake.admit(decoded).write(transaction)
            offset += 1

    with LocalService(**fresh_store()) as busy:
        writer = threading.Thread(target=ingest, args=[busy.service])
        writer.start()
        try:
            eventually(lambda: busy.service.store.seen > 5)
            back_up(busy.service.store, tmp_path / "backup")
        finally:
            done.set()
            writer.join()
    run("restore", tmp_path / "backup", folder=tmp_path / "restored")
    with LocalService(tmp_path / "restored") as local, local.service.store.read() as connection:
        (stored,) = local.get("/counts", segment_id="a")["counts"]
        assert read_offsets(connection) == {partition: stored["count"]}


def test_neither_command_replaces_anything(fresh_store, tmp_path):
    keywords = fresh_store()
    with pytest.raises(ValueError, match="no store to back up"):
        run("backup", tmp_path / "backup", **keywords)
    with LocalService(**keywords) as local:
        run("backup", tmp_path / "backup", **keywords)
        local.send(["a"], np.array([[7.0]]))
        with pytest.raises(ValueError, match="exists already"):
            run("backup", tmp_path / "backup", **keywords)
        with pytest.raises(ValueError, match="a store here already"):
            run("restore", tmp_path / "backup", **keywords)
        assert local.get("/counts", segment_id="a")["counts"][0]["count"] == 7


@pytest.mark.parametrize("kept", [0, 10, 20_000, -4096])
def test_a_truncated_backup_is_refused_and_leaves_room_for_a_good_one(local, tmp_path, kept):
    back_up(local.service.store, tmp_path / "whole")
    (tmp_path / "cut").write_bytes((tmp_path / "whole").read_bytes()[:kept])
    with pytest.raises(ValueError, match="cut is"):
        run("restore", tmp_path / "cut", folder=tmp_path / "restored")
    run("restore", tmp_path / "whole", folder=tmp_path / "restored")
