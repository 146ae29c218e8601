"""The commands, each in a process of its own."""

import json
import subprocess
import sys

import polars as pl
import psutil
import pytest

from tests.support.processes import Server, eventually, free_port, roadcast


@pytest.fixture(scope="module")
def counts(tmp_path_factory):
    path = tmp_path_factory.mktemp("simulated") / "counts.csv"
    roadcast("simulate", "--days", 4, "--segments", 6, "--start", "2025-03-03", "--out", path)
    return path


def test_help_loads_no_heavy_library():
    code = "import sys, service.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "click" in loaded.split()
    assert not {"numpy", "torch", "polars", "pydantic", "sqlalchemy"} & set(loaded.split())


def test_backtest_writes_each_forecast_and_prints_the_errors_of_that_file(counts, tmp_path):
    out = tmp_path / "forecasts.parquet"
    done = roadcast("backtest", counts, "--timezone", "UTC", "--forecasts", out, "--json")
    summary, table = json.loads(done.stdout), pl.read_parquet(out)
    names = ["segment_id", "origin", "step", "timestamp", "count", "lower", "upper", "actual"]
    assert (table.columns, len(table)) == (names, 6 * 4 * 96 * 8)
    joined = table.join(pl.read_csv(counts, try_parse_dates=True), on=["segment_id", "timestamp"])
    assert (joined["actual"] == joined["count_right"]).all()
    mae = (joined["count"] - joined["count_right"]).abs().mean()
    assert summary["roadcast"]["mae"] == pytest.approx(mae, abs=1e-3)
    assert summary["roadcast"]["mae"] < summary["last_value"]["mae"]
    assert summary["retrains"] == 3


def test_replayed_counts_survive_a_dead_trainer_and_a_kill(counts, tmp_path):
    with Server(tmp_path) as server:
        roadcast("replay", counts, "--url", server.url)

        def trainers():
            children = psutil.Process(server.process.pid).children()
            alive = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
            return [child for child in alive if "spawn_main" in " ".join(child.cmdline())]

        eventually(trainers)[0].kill()
        assert len(server.post("/predict", {})["predictions"]) == 6
        server.settle()
        restarted = "roadcast_trainer_restarts_total 1.0"
        eventually(lambda: restarted in server.http.get("/metrics").text)
        before, orphan = server.post("/predict", {})["predictions"], eventually(trainers)[0]
        assert {reply["model"]["trained_through"] for reply in before} == {"2025-03-05"}

        server.kill()
        eventually(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)
        after = server.start().post("/predict", {})["predictions"]
        assert [reply["forecast"] for reply in after] == [reply["forecast"] for reply in before]
        assert sum(server.get("/status")["retrains"].values()) == 3


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["serve"], {"timezone": "Mars/Olympus"}, "ROADCAST_TIMEZONE: unknown time zone"),
        (["serve"], {"window_days": "ten"}, "ROADCAST_WINDOW_DAYS"),
        (["simulate", "--days", 1, "--out", "counts.docx"], {}, ".csv or .parquet"),
    ],
)
def test_errors_are_one_line(arguments, settings, message):
    done = roadcast(*arguments, check=False, **settings)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr


def test_replay_says_when_nothing_is_listening(counts):
    done = roadcast("replay", counts, "--url", f"http://127.0.0.1:{free_port()}", check=False)
    assert done.stderr.splitlines()[-1].startswith("Error: cannot reach the service")
