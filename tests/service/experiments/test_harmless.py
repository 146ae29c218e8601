import json
import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from service.cli.main import roadcast
from service.experiments.harmless import synthetic
from service.experiments.harmless.methods import METHODS


def run(*arguments):
    arguments = ["experiment", "harmless", *map(str, arguments)]
    return CliRunner().invoke(roadcast, arguments, catch_exceptions=False).stdout


@pytest.fixture
def quick_fits(monkeypatch):
    monkeypatch.setattr("learners.hawkes.risk.COMMUNITY_COUNTS", (2,))
    monkeypatch.setattr("learners.hawkes.harmless.META_STEPS", 1)


@pytest.fixture
def files(tmp_path):
    world = synthetic.draw_world(1.0, 1.0, seed=0)
    moments = np.datetime64("2025-01-01") + (world.sequences.times * 100 * 86_400).astype("m8[s]")
    events = [f"{owner},{at}Z" for owner, at in zip(world.sequences.owners, moments, strict=True)]
    links = [f"{one},{other}" for one, other in np.transpose(world.graph.nonzero())]
    (tmp_path / "events.csv").write_text("\n".join(["segment_id,timestamp", *events]))
    (tmp_path / "links.csv").write_text("\n".join(["from_segment_id,to_segment_id", *links, "0,x"]))
    return "--events", tmp_path / "events.csv", "--links", tmp_path / "links.csv"


def test_every_method_is_scored_on_last_events(files, quick_fits):
    found = json.loads(run(*files, "--json"))
    exact = found["exact"]
    assert list(exact) == list(METHODS)
    assert np.ptp(list(exact.values())) < 0.5
    assert found["over_mle_com"]["maml"] == pytest.approx(exact["maml"] - exact["mle_com"])
    assert 0 < found["over_mle_com_se"]["maml"] < found["exact_se"]["maml"]
    assert found["authors"]["mle_com"] > exact["mle_com"]


def test_a_cut_scores_the_days_after_it_without_links(files):
    arguments = *files[:2], "--cut", "2025-03-01", "--method", "mle_com"
    top = json.loads(run(*arguments, "--json"))["top_tenth"]
    assert top["gamma_poisson"] == top["past_count"] > 0.1
    assert f"{top['past_count']:.3f}" in run(*arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--cut", "2025-04-01"], "run 30 days beyond"),
        (["--cut", "2020-04-01"], "start before the cut"),
        (["--cut", "spring"], "not an ISO"),
        (["--method", "magic"], "no method 'magic'"),
        (["--plot", "a.png"], "synthetic"),
    ],
)
def test_bad_options_are_explained(files, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        run(*files, *arguments)


def test_the_synthetic_study_prints_and_plots(tmp_path, monkeypatch, quick_fits):
    monkeypatch.setattr(synthetic, "cases", lambda *_: [("short", 1.0, 0)])
    monkeypatch.setattr(synthetic, "FITTED_COUNTS", (1, 6))
    output = run("--plot", tmp_path / "study.svg")
    maml = next(line for line in output.splitlines() if line.startswith("maml"))
    assert "Rand K=6" in output
    assert float(maml.split()[-1]) > 0.4
    assert "community recovery" in (tmp_path / "study.svg").read_text()


@pytest.mark.skipif("ROADCAST_REFERENCE_DATA" not in os.environ, reason="needs the reference data")
def test_on_mathoverflow_the_baselines_match_independent_figures_and_are_beaten():
    stem = Path(os.environ["ROADCAST_REFERENCE_DATA"]) / "events" / "mathoverflow"
    files = "--events", f"{stem}.events.csv", "--links", f"{stem}.links.csv"
    found = json.loads(run(*files, "--method", "maml", "--json"))
    assert found["exact"]["mle_com"] == pytest.approx(1.137, abs=0.001)
    assert found["exact"]["gamma_poisson"] == pytest.approx(0.922, abs=0.001)
    assert found["over_mle_com"]["maml"] > 3 * found["over_mle_com_se"]["maml"]
