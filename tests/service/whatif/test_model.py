import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from learners.timeline import Timeline
from service.calendar import Calendar
from service.cli.main import roadcast
from service.experiments.ca_maml import datasets
from service.whatif import load_network, questions, training
from service.whatif.diversion import DIVERTED
from service.whatif.model import NetworkModel
from sim.network.roads import Link, RoadNetwork
from sim.network.town import generate_town
from sim.vehicles.demand import Conditions
from tests.support.networks import assert_balanced, random_network, write_segment_table

TOWN = generate_town(4, 5)
BRIDGES = [name for name in TOWN.segment_ids if "Bridge" in name]


def run(*arguments):
    return CliRunner().invoke(roadcast, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whatif")
    table = write_segment_table(folder / "town.csv", TOWN)
    run("whatif", "train", "--network", table, "--out", folder / "m", "--layouts", 8, "--steps", 20)
    table.unlink()
    return folder / "m"


@pytest.mark.parametrize("seed", range(8))
def test_every_answer_balances_however_untidy_the_network(seed):
    rng, network = np.random.default_rng(seed), random_network(seed, segments=14 + 4 * seed)
    model = NetworkModel(network, training.train(network, 4, 3, seed).model if seed % 2 else None)
    for share in (0, 0.1, 0.1, 0.3, 0.3, 0.6, 1):
        close = [name for name in network.segment_ids if rng.random() < share]
        add = [Link("new", *rng.choice(network.node_ids, 2))] * rng.integers(2)
        counts = np.where(
            rng.random(len(network)) < 0.4, rng.integers(-99, 300, len(network)), np.nan
        )
        for calibration in (None, model.calibrate(network.segment_ids, counts.clip(0))):
            answer = model.predict(close, add, Conditions.draw(rng), calibration)
            assert_balanced(answer.as_json())
            assert not answer.flows[network.find(close)].any()


def test_a_one_way_corridor_diverts_along_its_other_branch():
    ends = [("a", "b", 100), ("b", "d", 100), ("a", "c", 150), ("c", "d", 150)]
    model = NetworkModel(RoadNetwork.from_links([Link(a + b, a, b, m) for a, b, m in ends], {}))
    answer = model.predict(["ab"])
    assert (answer.flows - answer.usual)[2:].min() > 0
    assert answer.net_departures[0] > 0


def test_asking_for_no_change_changes_nothing(trained):
    model = NetworkModel.load(trained)
    calibration = model.calibrate(BRIDGES, np.arange(6.0) * 40 + 10)
    for given in (None, calibration):
        answer = model.predict(conditions=Conditions(weather=2), calibration=given)
        np.testing.assert_allclose(answer.flows, answer.usual, rtol=1e-6)


def test_a_closed_bridges_traffic_crosses_by_the_others(trained):
    reply = json.loads(run("whatif", "predict", trained, "--close", *BRIDGES[:2], "--json").stdout)
    change = {row["segment_id"]: row["change"] for row in reply["flows"]}
    assert_balanced(reply)
    assert (reply["model"], reply["warnings"]) == ("trained", [])
    lost = -sum(change[name] for name in BRIDGES[:2])
    assert sum(change[name] for name in BRIDGES[2:]) == pytest.approx(lost, rel=0.1)


def test_diverted_traffic_is_followed_past_a_second_closure():
    eastbound = ["Town-Bridge-E", "North-Bridge-E", "South-Bridge-E"]
    shares = NetworkModel(TOWN).diversion([*eastbound, "elsewhere"], [*eastbound[:2], "elsewhere"])
    expected = [[-1, 0, 0], [0, -1, 0], [DIVERTED, DIVERTED, 0], [0, 0, 0]]
    np.testing.assert_allclose(shares, expected, atol=1e-6)


@pytest.mark.parametrize("rows", ["a,1,2\n", "a,1,2\nb,2,1\n", "a,1,2\nb,3,4\nloop,4,4\n"])
def test_the_smallest_networks_train(tmp_path, rows):
    (tmp_path / "t.csv").write_text("segment_id,from_node,to_node\n" + rows)
    network = load_network(tmp_path / "t.csv")
    model = NetworkModel(network, training.train(network, 6, 8).model)
    assert model.predict().flows[0] > 0
    assert_balanced(model.predict(["a"]).as_json())


def test_cutting_the_town_in_two_is_answered_and_explained(trained):
    result = run("whatif", "predict", trained, "--json", "--close", *BRIDGES)
    reply = json.loads(result.stdout)
    assert "cuts the network in two" in result.stderr
    assert len(reply["cut_off_nodes"]) == 10
    assert_balanced(reply)


def test_counts_reach_their_segments_through_the_detector_table(trained, tmp_path):
    (tmp_path / "where.csv").write_text("detector_id,segment_id\nloop 7,Town-Bridge-E\n")
    stamps = [f"2025-01-06T08:{minute:02}:00" for minute in range(0, 60, 15)]
    counts = pl.DataFrame({"segment_id": "loop 7", "timestamp": stamps, "count": 250})
    counts.write_csv(tmp_path / "counts.csv")
    options = ["--counts", tmp_path / "counts.csv", "--timezone", "Europe/Berlin", "--json"]
    assert "give a detector table" in run("whatif", "predict", trained, *options).stderr
    options += ["--detectors", tmp_path / "where.csv"]
    table = run("whatif", "predict", trained, *(o for o in options if o != "--json")).stdout
    usual = [int(line.split()[-3].replace(",", "")) for line in table.splitlines() if "+0" in line]
    assert (len(usual), usual) == (20, sorted(usual, reverse=True))
    options += ["--close", "loop 7"]
    reply = json.loads(run("whatif", "predict", trained, *options).stdout)
    bridge = next(row for row in reply["flows"] if row["segment_id"] == "Town-Bridge-E")
    assert (reply["calibrated_on"], bridge["flow"]) == (1, 0)
    assert bridge["change"] == pytest.approx(-1000)


@pytest.mark.parametrize(("name", "closed"), [("loop", ["1", "2"]), ("3", ["3", "4"])])
def test_a_detector_that_shares_a_segments_id_does_not_move_a_closure(name, closed):
    links = [Link(str(number), *ends) for number, ends in enumerate(["ab", "ba", "bc", "cb"], 1)]
    network = RoadNetwork.from_links(links, {})
    model = NetworkModel(network, detector_table={"loop": "1", "2": "4", "3": "1"})
    answer = model.predict([name], both_ways=True)
    assert answer.layout.is_open.tolist() == network.open_except(network.find(closed)).tolist()
    assert model.locate(["3"]) == network.find(["1"])


def test_the_unchanged_network_is_not_among_the_layouts_kept_out_of_training(monkeypatch):
    held = []
    monkeypatch.setattr(training, "rmse", lambda _, tasks: held.extend(tasks) or 0)
    training.train(TOWN, layouts=9, steps=1)
    assert held
    assert not any(np.array_equal(task.scenarios.before, task.scenarios.after) for task in held)


def test_the_map_is_drawn_with_or_without_coordinates(trained, tmp_path):
    (tmp_path / "bare.csv").write_text("segment_id,from_node,to_node\na,1,2\nb,2,3\nc,3,1\n")
    for model, options in [
        (trained, ["--add", "x1y0", "x2y0"]),
        (tmp_path / "bare.csv", ["--close", "a"]),
    ]:
        result = run("whatif", "predict", model, *options, "--map", tmp_path / "map.svg")
        assert "Change in simulated vehicles per hour" in (tmp_path / "map.svg").read_text()
        assert "calibrated on 0 detectors" in result.stdout
        (tmp_path / "map.svg").unlink()


def test_bad_models_and_segments_are_refused_in_a_line(trained, tmp_path):
    with pytest.raises(ValueError, match="no segment 'Atlantis'"):
        run("whatif", "predict", trained, "--close", "Atlantis")
    with pytest.raises(ValueError, match="temperature nan"):
        run("whatif", "predict", trained, "--temperature", "nan")
    whole = trained.read_bytes()
    for broken in (whole[: len(whole) // 2], whole[:900] + bytes(50) + whole[950:]):
        (tmp_path / "broken").write_bytes(broken)
        with pytest.raises(ValueError, match="not a usable model"):
            NetworkModel.load(tmp_path / "broken")


def test_training_never_overwrites_another_kind_of_file(tmp_path):
    table = write_segment_table(tmp_path / "town.csv", TOWN)
    with pytest.raises(ValueError, match="not a model"):
        run("whatif", "train", "--network", table, "--out", table)


def test_a_question_is_put_in_local_time_and_holidays_are_sundays():
    calendar, time = Calendar("Australia/Melbourne", "AU-VIC"), "2026-12-24T21:30+00:00"
    asked = questions.conditions_at(datetime.fromisoformat(time), calendar, "snow", -3)
    assert asked == Conditions(hour=8, weekday=6, month=11, weather=2, temperature=0)


def test_counts_from_other_hours_are_carried_over_on_the_daily_curve():
    counts = np.full((3, 96), np.nan)
    counts[0, 32:36], counts[1, 12:16] = 80, 8
    usual = questions.usual_counts(counts, Timeline.regular(20_095, 1), Conditions(hour=8))
    assert usual[0] == 80
    assert usual[1] > 80
    assert np.isnan(usual[2])


def test_a_town_too_small_for_thirty_bridges_is_refused_before_simulating(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.Workshop, "ten_bridges", lambda _: pytest.fail("it simulated"))
    table = write_segment_table(tmp_path / "town.csv", TOWN)
    with pytest.raises(ValueError, match="30 connected nodes"):
        run("experiment", "ca-maml", "--towns", table, table)


def test_the_experiment_reports_every_scenario(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "QUICK", datasets.Size(3, 8, 200, 400, 1, 2))
    monkeypatch.setattr("learners.flows.maml.INNER_STEPS", 1)
    result = run("experiment", "ca-maml", "--quick", "--json", "--plot", tmp_path / "curves.svg")
    report = json.loads(result.stdout)
    assert len(report["scenarios"]) == len(report["noise_floor"]) == 4
    for scores in report["scenarios"].values():
        assert scores["Shared weights (default)"]["ratio"] < scores["Mean"]["ratio"] == 1
    assert "Algorithm 2" in report["curves"][datasets.SEEN]
    assert "Unseen closures" in (tmp_path / "curves.svg").read_text()
