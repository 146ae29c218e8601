import numpy as np
import polars as pl

from tests.support.counts import START, calm_city, stamp
from tests.support.local import LocalService
from tests.support.routine import counts_file, run, run_against


def test_the_routine_on_postgresql(postgres, tmp_path):
    settings, out = postgres.fresh_settings(), tmp_path / "out.parquet"
    (kept, erased), grid = calm_city(2, 2)
    run("import", counts_file(tmp_path / "old.csv", [kept, erased], grid[:, :130]), **settings)
    with LocalService(tmp_path, **settings) as local:
        assert local.predict(kept)["model"]["trained_through"] == "2025-01-06"
        local.send([kept, erased], grid[:, 130:131], START + 130)
        local.publish()
        local.put(f"/segments/{erased}", {"from_node": 1})
        assert local.put(f"/segments/{kept}", {"to_node": 1})["neighbours"] == [erased]
        assert local.put(f"/segments/{kept}", {"to_node": 2})["neighbours"] == []
        when = ["--from", stamp(START + 131), "--to", stamp(START + 200), "--reason", "Works"]
        run_against(local, "closures", "add", "--segment", kept, *when)
        run_against(local, "segments", "swap", kept, "new")
        run_against(local, "segments", "erase", erased, "--yes")
        run_against(local, "retrain")
        local.settle()
        assert not any(step["count"] for step in local.predict("new")["forecast"])

        run("export", "--out", out, **settings)
        np.testing.assert_array_equal(pl.read_parquet(out)["count"], grid[0, :131])
        run("export", "forecasts", "--out", out, **settings)
        assert pl.read_parquet(out)["segment_id"].to_list() == [kept] * 8
