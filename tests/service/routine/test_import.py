import numpy as np
import pytest
from sqlalchemy import select

from service import importing
from service.calendar import Calendar, interval_at
from service.store import schema
from service.store.counts import read_counts
from service.store.sources import earliest_hold, read_reached
from tests.support.counts import MONDAY, START, backtest_forecasts, calm_city, stamp
from tests.support.local import NOW, LocalService
from tests.support.routine import counts_file, forecast_of, run

ZONE = "Australia/Melbourne"


def stored(local, ids, intervals, first=START):
    rows = np.array([local.service.fleet.segments.rows[name] for name in ids])
    with local.service.store.read() as connection:
        return read_counts(connection, rows, first, first + intervals)


def snapshot(local):
    with local.service.store.read() as connection:
        tables = (schema.count_days, schema.arrays, schema.events, schema.requests, schema.segments)
        return [connection.execute(select(table)).all() for table in tables]


def test_an_interrupted_import_resumes_and_then_serves_what_the_backtest_scored(
    tmp_path, monkeypatch
):
    calendar = Calendar(ZONE)
    ids, grid = calm_city(4, 4, calendar=calendar)
    first, grid = calendar.start_of(MONDAY), grid[:, :-40]
    grid[3, :150] = np.nan
    file, data = counts_file(tmp_path / "counts.csv", ids, grid, first), tmp_path / "data"
    monkeypatch.setattr(importing, "COUNTS_AT_ONCE", 170)
    writes, append = iter(range(5)), importing.append_counts

    def append_until_interrupted(*arguments, **keywords):
        append(*arguments, **keywords)
        if next(writes, None) is None:
            raise InterruptedError

    with monkeypatch.context() as patched:
        patched.setattr(importing, "append_counts", append_until_interrupted)
        with pytest.raises(InterruptedError):
            run("import", file, "--timezone", ZONE, data_dir=data)
    assert "Imported 376 counts; 850 were there already." in run("import", file, data_dir=data)

    expected = backtest_forecasts(ids, grid, first, calendar)
    with LocalService(data) as local:
        status = local.get("/status")
        assert (status["caught_up"], status["trained_through"]) == (True, "2025-01-08")
        for name in ids:
            reply = local.predict(name)
            assert reply["origin"] == stamp(first + grid.shape[1] - 1)
            np.testing.assert_allclose(forecast_of(reply), expected[name][-1], atol=0.06, rtol=1e-3)
        before = snapshot(local)
    assert "Imported 0 counts; 1,226 were there already." in run("import", file, data_dir=data)
    with LocalService(data) as local:
        assert snapshot(local) == before


def test_history_enriches_a_live_service_and_overwrites_nothing(local, tmp_path):
    ids, grid = calm_city(3, 4)
    live = 3 * 96
    local.send(ids, grid[:, live : live + 32], START + live)
    corrections = [
        {"segment_id": ids[0], "timestamp": stamp(START + live + at), "count": count}
        for at, count in ((5, 7), (6, None))
    ]
    never_counted = {"segment_id": ids[1], "timestamp": stamp(START + live - 1), "count": None}
    local.post("/counts", [*corrections, never_counted])
    local.settle()
    heard_at = local.service.fleet.clock.state.heard_at

    file = counts_file(tmp_path / "counts.csv", ids, grid[:, : live + 20])
    other = counts_file(tmp_path / "other.csv", ["not in the feed"], grid[:1, :4], START + live)
    said = run("import", file, other, data_dir=local.settings.data_dir)
    assert "Imported 868 counts; 60 were there already." in said
    local.settle()

    grid[0, live + 5 : live + 7] = 7, np.nan
    np.testing.assert_array_equal(stored(local, ids, live + 32), grid[:, : live + 32])
    assert local.predict(ids[2])["model"]["trained_through"] == "2025-01-08"
    assert local.service.fleet.clock.state.heard_at == heard_at
    assert local.predict("not in the feed")["sensor"] == "silent"
    assert not local.service.status().sensor_states.any()


def test_only_history_ahead_of_the_trainer_holds_it_back(local, tmp_path, monkeypatch):
    ids, grid = calm_city(2, 3)
    holds, finish = [], importing.Import._finish_writing

    def note_hold_and_finish(self):
        with local.service.store.read() as connection:
            holds.append(earliest_hold(connection))
        finish(self)

    monkeypatch.setattr(importing.Import, "_finish_writing", note_hold_and_finish)
    for part, first in ((grid[:, 96:200], START + 96), (grid[:, :96], START)):
        file = counts_file(tmp_path / "counts.csv", ids, part, first)
        run("import", file, data_dir=local.settings.data_dir)
        local.settle()
    assert holds == [START + 192, None]
    with local.service.store.read() as connection:
        assert read_reached(connection) == {}
    assert local.get("/status")["caught_up"]


def test_imported_history_is_not_published_and_raises_no_alert(tmp_path):
    ids, grid = calm_city(4, 2)
    grid[0, -30:] = 77
    grid[1, -30:] = np.nan
    long_gone = counts_file(tmp_path / "old.csv", ["gone"], grid[2:3, :8], START - 20 * 96)
    data = tmp_path / "data"
    run("import", counts_file(tmp_path / "counts.csv", ids, grid), long_gone, data_dir=data)
    with LocalService(data) as local:
        repairs = local.service.fleet.repairs.records
        repairs["failures"], repairs["raced_at"] = 5, START + 180
        local.now += 3600
        local.publish()
        metrics = local.http.get("/metrics").text
        assert "roadcast_segment_sensor_fault{" not in metrics
        assert "roadcast_segment_repair_escalated{" not in metrics
        assert 'roadcast_retrains_total{outcome="refused"} 0.0' in metrics
        assert "roadcast_feed_silence_seconds 3600.0" in metrics
        assert local.predict(ids[0])["sensor"] == "stuck"
        assert local.get("/forecasts", segment_id=ids[2])["forecasts"] == []

        local.send([ids[0], *ids[2:]], np.array([[77.0], [20], [20]]), START + 192)
        local.publish()
        status = local.service.status()
        faulty = [status.segment_ids[at] for at in np.flatnonzero(status.sensor_states)]
        assert ids[0] in faulty
        assert ids[1] in faulty
        assert "gone" not in faulty
        assert not status.escalated.any()
        assert len(local.get("/forecasts", segment_id=ids[2])["forecasts"]) == 1


def test_counts_in_the_future_or_past_retention_are_named(local, tmp_path):
    ids, grid = calm_city(1, 1)
    local.send(ids, grid[:, :8])
    local.settle()
    settings = {"data_dir": local.settings.data_dir, "count_retention_days": 64}
    future = counts_file(tmp_path / "future.csv", ids, grid, interval_at(NOW) + 96 * 365 * 50)
    old = counts_file(tmp_path / "old.csv", ids, grid, START - 65 * 96 + 6)
    with pytest.raises(ValueError, match=r"nothing was imported.* 96 counts are over an hour ahe"):
        run("import", future, **settings)
    said = run("import", old, future, **settings)
    assert "Imported 6 counts" in said
    assert "Counts before 2024-11-03 are past retention, so 90 were left out" in said
    local.settle()
    assert local.get("/status")["stream_time"] == stamp(START + 7)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [({"max_segments": 1}, "ROADCAST_MAX_SEGMENTS"), ({"timezone": ZONE}, "its days in UTC")],
)
def test_an_import_that_does_not_fit_the_service_writes_nothing(
    local, tmp_path, settings, complaint
):
    file, before = counts_file(tmp_path / "counts.csv", *calm_city(2, 1)), snapshot(local)
    with pytest.raises(ValueError, match=complaint):
        run("import", file, data_dir=local.settings.data_dir, **settings)
    assert snapshot(local) == before
