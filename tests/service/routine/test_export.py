import numpy as np
import polars as pl
import pytest

from service import exporting
from service.calendar import moment_of
from tests.support.counts import START, calm_city, stamp
from tests.support.routine import forecast_of, run, run_against


def export(local, path, *arguments):
    run("export", *arguments, "--out", path, data_dir=local.settings.data_dir)
    return pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path)


def test_counts_come_out_with_flags_that_do_not_depend_on_the_period(local, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "ROWS_AT_ONCE", 200)
    _, grid = calm_city(3, 3)
    ids = ["=1+1", "b/c", "東"]
    grid[0, 230:260], grid[1, 10] = 333, np.nan
    local.send(ids, grid)
    period = {"start": stamp(START + 4), "end": stamp(START + 6), "reason": "Works"}
    local.post("/closures", {"segment_id": "東", **period})
    local.http.delete("/segments/東")

    whole = export(local, tmp_path / "all.parquet")
    assert whole["timestamp"].is_sorted()
    for name, counts in zip(ids, grid, strict=True):
        assert whole.filter(segment_id=name)["count"].to_list() == list(counts[~np.isnan(counts)])
    closed = whole.filter(flag="closed").select("segment_id", "timestamp").rows()
    assert closed == [("東", moment_of(START + 4)), ("東", moment_of(START + 5))]

    when = ["--from", stamp(START + 250), "--to", stamp(START + 262)]
    part = export(local, tmp_path / "part.csv", *when, "--segment", "=1+1")
    assert part["segment_id"].unique().to_list() == ["'=1+1"]
    assert part["flag"].to_list() == whole.filter(segment_id="=1+1")["flag"][250:262].to_list()
    assert part["flag"][:10].to_list() == ["stuck"] * 10


def test_forecasts_stay_as_issued_after_their_counts_are_corrected(local, tmp_path):
    ids, grid = calm_city(2, 1)
    local.send(ids, grid[:, :40])
    said = []
    for column in range(40, 44):
        local.send(ids, grid[:, column : column + 1], START + column)
        local.publish()
        said.append(local.predict(ids[1]))
    local.now += 60
    local.send(ids[1:], 2 * grid[1:, 36:44], START + 36)
    local.publish()
    said.append(local.predict(ids[1]))
    assert said[-1]["forecast"] != said[-2]["forecast"]

    assert local.get("/forecasts", segment_id=ids[1])["forecasts"] == said
    wanted = {"segment_id": ids[1], "from": stamp(START + 41), "to": stamp(START + 43)}
    assert local.get("/forecasts", **wanted)["forecasts"] == said[1:3]
    lines = run_against(local, "forecasts", ids[1], "--to", stamp(START + 41)).splitlines()
    assert [float(cell) for cell in lines[1].split()[-8:]] == forecast_of(said[0])[0]

    table = export(local, tmp_path / "said.parquet", "forecasts", "--segment", ids[1])
    values = table.select("count", "lower", "upper").to_numpy().reshape(5, 8, 3)
    np.testing.assert_allclose(values.swapaxes(1, 2), list(map(forecast_of, said)), rtol=1e-6)
    assert table["timestamp"][:8].to_list() == [moment_of(START + at) for at in range(41, 49)]
    assert table["actual"][:8].to_list() == [*(2 * grid[1, 41:44]), *[None] * 5]
    assert table["issued_at"][-1].timestamp() == local.now


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--segment", "b"], "no segment 'b'"),
        (["--from", "2026-01-01"], "no counts for that period"),
        (["--from", "Tuesday"], "is not like 2027-01-04"),
        (["forecasts"], "no forecast is archived"),
    ],
)
def test_an_export_of_nothing_says_why_and_leaves_no_file(local, tmp_path, arguments, complaint):
    local.send(["a"], np.ones((1, 4)))
    with pytest.raises(ValueError, match=complaint):
        export(local, tmp_path / "out.csv", *arguments)
    assert not (tmp_path / "out.csv").exists()


def test_exporting_from_the_wrong_folder_creates_no_store(tmp_path):
    with pytest.raises(ValueError, match="there is no store at"):
        run("export", "--out", tmp_path / "out.csv", data_dir=tmp_path / "typo")
    assert not list(tmp_path.rglob("*.sqlite"))
