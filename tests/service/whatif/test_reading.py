import os
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest

from service.whatif import load_network
from service.whatif.model import NetworkModel
from tests.support.networks import assert_balanced

REFERENCE = Path(os.environ.get("ROADCAST_REFERENCE_DATA", "absent"))
HEADER = "segment_id,from_node,to_node,length_m\n"
NODES = "node_id,x_coord,y_coord\n1,9.0,49.0\n2,9.01,49.0\n"
LINKS = "link_id,from_node_id,to_node_id,directed,length,free_speed,allowed_uses\n"


def gmns(folder, links, nodes=NODES, config="short_length,long_length,speed\nfoot,mile,mph\n"):
    for name, text in {"link": LINKS + links, "node": nodes, "config": config}.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


def graphml(folder, *edges):
    nx.write_graphml(nx.MultiDiGraph(edges), folder / "town.graphml")
    return folder / "town.graphml"


def test_openstreetmap_tags_are_understood(tmp_path):
    path = graphml(
        tmp_path,
        (1, 2, {"length": "90", "maxspeed": "25 mph", "highway": "primary"}),
        (1, 2, {"length": "70", "maxspeed": "['30', '50']", "lanes": "4", "oneway": "False"}),
        (2, 1, {"length": "90", "maxspeed": "signals", "highway": "primary", "lanes": "3"}),
        (2, 1, {"length": "90", "maxspeed": "50 mph", "speed_kph": ""}),
        (2, 3, {"length": "10", "highway": "['residential', 'steps']"}),
        (2, 3, {"length": "10", "highway": "footway"}),
    )
    network = load_network(path)
    assert network.segment_ids == ["1-2-0", "1-2-1", "2-1-0", "2-1-1"]
    assert network.speed_kph == pytest.approx([40.23, 40, 40.23, 80.47], abs=0.01)
    assert network.lanes.tolist() == [1, 2, 3, 1]


@pytest.mark.parametrize("length", [0.5, 2640])
def test_gmns_lengths_may_be_in_either_unit(tmp_path, length):
    folder = gmns(tmp_path, f"a,1,2,false,{length},30,auto\npath,1,2,true,9,3,walk\n")
    network = load_network(folder / "link.csv")
    assert network.segment_ids == ["a", "a:reverse"]
    assert network.length_m == pytest.approx([804.67] * 2, abs=0.01)
    assert network.speed_kph == pytest.approx([48.28] * 2, abs=0.01)


def test_a_missing_length_comes_from_coordinates(tmp_path):
    assert load_network(gmns(tmp_path, "a,1,2,,,,\n")).length_m == pytest.approx([729.5], abs=1)


def test_decimal_commas_are_read(tmp_path):
    (tmp_path / "roads.csv").write_text(HEADER.replace(",", ";") + "a;1;2;12,5\nb;2;1;1250,125\n")
    assert load_network(tmp_path / "roads.csv").length_m.tolist() == [12.5, 1250.125]


def test_ids_stay_text(tmp_path):
    (tmp_path / "roads.csv").write_text(HEADER + "007,01,1,5\nÅ/1 x,1,01,\n", encoding="utf-8")
    network = load_network(tmp_path / "roads.csv")
    assert (network.segment_ids, network.node_ids) == (["007", "Å/1 x"], ["01", "1"])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", HEADER + "a,1,2,5\nb,2,1,far\n", r"row 3 \('b'\): length_m is 'far'"),
        ("t.csv", HEADER + "a,1,2,5\nb,2,1,-4\n", "row 3 .*negative"),
        ("t.csv", HEADER + "a,1,2,5\nb,2,1,inf\n", "row 3 .*not a number"),
        ("t.csv", HEADER + 'a,1,2,"1,250"\n', "row 2 .*thousands or decimals"),
        ("t.csv", HEADER + "a,1,2,5\na,2,1,5\n", "row 3 .*same segment_id"),
        ("t.csv", HEADER + "a,1,,5\n", "row 2 .*to_node is empty"),
        ("t.csv", "segment_id,from_node\na,1\n", "no column to_node"),
        ("t.csv", HEADER, "t.csv"),
        ("t.graphml", "<graphml>\n<graph>\n<node", "not valid GraphML.*line 3"),
        ("t.graphml", "<html/>", "not valid GraphML"),
    ],
)
def test_a_broken_file_names_the_place(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        load_network(tmp_path / name)


def test_broken_gmns_and_graphml_name_the_element(tmp_path):
    with pytest.raises(ValueError, match=r"link.csv row 3 \('b'\): node '9' is not in node.csv"):
        load_network(gmns(tmp_path, "a,1,2,,1,30,\nb,2,9,,1,30,\n"))
    with pytest.raises(ValueError, match=r"node.csv row 4 \('3'\): x_coord"):
        load_network(gmns(tmp_path, "a,1,2,,1,30,\n", NODES + "3,east,1\n"))
    with pytest.raises(ValueError, match="edge from 1 to 2: length is 'long'"):
        load_network(graphml(tmp_path, (1, 2, {"length": "long"})))


def test_an_edge_to_a_node_that_is_not_in_the_file_is_refused(tmp_path):
    graph = nx.MultiDiGraph([(1, 2), (2, 1), (2, 3)])
    nx.set_node_attributes(graph, {1: {"x": 9.0, "y": 49.0}, 2: {"x": 9.1, "y": 49.0}})
    nx.write_graphml(graph, path := tmp_path / "town.graphml")
    path.write_text(path.read_text().replace('<node id="3" />', ""))
    with pytest.raises(ValueError, match="edge from 2 to 3: node 3"):
        load_network(path)


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="needs ROADCAST_REFERENCE_DATA")
@pytest.mark.parametrize(
    ("name", "segments", "median_m"),
    [
        ("networks/gmns-lima", 6095, 400),
        ("networks/gmns-cambridge-intersection", 18, 190),
        ("networks/osm-piedmont-ca/piedmont.graphml", 948, 100),
        ("counts/aarhus.segments.csv", 449, 1000),
    ],
)
def test_real_networks_balance_after_a_closure(name, segments, median_m):
    model = NetworkModel.load(REFERENCE / name)
    network = model.network
    assert len(network) == segments
    assert sorted(network.length_m)[segments // 2] == pytest.approx(median_m, rel=0.3)
    assert_balanced(model.predict([network.segment_ids[model.predict().flows.argmax()]]).as_json())


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="needs ROADCAST_REFERENCE_DATA")
def test_hidden_detectors_in_a_real_city_are_estimated_from_the_others():
    model = NetworkModel.load(REFERENCE / "counts/aarhus.segments.csv")
    counts = pl.read_parquet(REFERENCE / "counts/aarhus.parquet")
    means = (
        counts.group_by("segment_id").agg(pl.col("count").mean()).drop_nulls().sort("segment_id")
    )
    ids, levels = means["segment_id"].cast(str).to_list(), means["count"].to_numpy()
    hidden = np.random.default_rng(0).random(len(ids)) < 0.7
    expected = model.expected_levels(ids, np.where(hidden, np.nan, levels))
    guess = levels[~hidden].mean()
    assert np.abs(expected - levels)[hidden].mean() < 0.65 * np.abs(guess - levels)[hidden].mean()
