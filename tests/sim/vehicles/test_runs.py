import numba
import numpy as np
import pytest
from scipy.stats import poisson

from sim.network.assignment import Assignment
from sim.network.roads import Link, RoadNetwork
from sim.network.routes import find_routes
from sim.network.town import generate_town
from sim.vehicles.demand import Conditions, Demand
from sim.vehicles.queues import NOWHERE, Roads, draw_zones, drive, new_cars
from sim.vehicles.runs import simulate
from tests.support.networks import random_network

TOWN = generate_town(6, 6)


def run(network, conditions, **options):
    return simulate(network, network.open_except(), Demand.of(network), conditions, **options)


@pytest.mark.parametrize("seed", range(12))
def test_vehicles_are_conserved_exactly_and_keep_off_closed_roads(seed):
    rng, network = np.random.default_rng(seed), random_network(seed)
    is_open = rng.random(len(network)) < 0.8
    runs = simulate(network, is_open, Demand.of(network), [Conditions.draw(rng)], 300, 600, seed)
    flows, nodes = runs.flows[0], len(network.node_ids)
    surplus = np.bincount(network.tail, flows, nodes) - np.bincount(network.head, flows, nodes)
    assert flows.sum() > 0
    assert not flows[~is_open].any()
    np.testing.assert_array_equal(surplus, runs.net_departures[0])


def test_no_road_ever_holds_more_than_its_room():
    network, rng = random_network(1), np.random.default_rng(0)
    is_open, shares = network.open_except(), Demand.even(network).shares(Conditions())
    roads, routes = Roads.of(network, is_open, Conditions(weather=3)), find_routes(network, is_open)
    cars = new_cars(np.zeros(900, int), draw_zones(shares, 900, rng), draw_zones(shares, 900, rng))
    filled = False
    for _ in range(60):
        drive(roads, routes, cars, shares, 5, rng, roam=True)
        held = np.bincount(cars["segment"][cars["segment"] != NOWHERE], minlength=len(network))
        assert (held <= roads.room).all()
        filled |= (held == roads.room).sum() > 3
    assert filled


@pytest.mark.parametrize(("bypass_m", "taken"), [(400, True), (4000, False)])
def test_cars_go_round_a_full_road_unless_it_is_far(bypass_m, taken):
    links = [
        Link("short", "a", "b", 7.0),
        Link("out", "a", "c", bypass_m),
        Link("in", "c", "b", 99),
    ]
    network = RoadNetwork.from_links(links, {})
    is_open, shares = network.open_except(), np.array([0.0, 1.0, 0.0])
    cars = new_cars(np.zeros(20, int), np.zeros(20, int), np.ones(20, int))
    roads, routes = Roads.of(network, is_open, Conditions()), find_routes(network, is_open)
    flows, _ = drive(roads, routes, cars, shares, 900, np.random.default_rng(0), roam=False)
    assert (cars["node"] == 1).all()
    assert flows[0] + flows[2] == 20
    assert (flows[1] > 10) if taken else (flows[1] == 0)


@pytest.mark.parametrize("seconds", [0.3, 1, 4, 40])
def test_time_on_a_segment_is_poisson_and_at_least_a_second(seconds):
    network = RoadNetwork.from_links([Link("road", "a", "b", 10 * seconds, 36, lanes=1e5)], {})
    is_open, count = network.open_except(), 20_000
    cars = new_cars(np.zeros(count, int), np.zeros(count, int), np.ones(count, int))
    roads, routes = Roads.of(network, is_open, Conditions()), find_routes(network, is_open)
    drive(roads, routes, cars, np.array([0.0, 1.0]), 1, np.random.default_rng(0), roam=False)
    waits = np.arange(1, 100)
    drawn = (cars["due"][:, None] + 1 <= waits).mean(axis=0)
    np.testing.assert_allclose(drawn, poisson.cdf(waits, seconds), atol=0.02)


def test_light_traffic_follows_shortest_paths_at_free_speed():
    is_open, conditions = TOWN.open_except(), Conditions()
    loads = Assignment(TOWN, is_open).loads(Demand.of(TOWN).shares(conditions)[None], TOWN, is_open)
    expected = loads[0] * 100 * 40_000 / (loads[0] @ TOWN.seconds)
    flows = run(TOWN, [conditions], cars=100, steps=40_000).flows[0]
    assert np.abs(flows - expected).sum() < 0.05 * expected.sum()


def test_frost_slows_traffic_and_storms_crowd_it():
    conditions = [Conditions(), Conditions(temperature=0), Conditions(weather=3)]
    fair, frost, _ = run(TOWN, conditions, cars=300, steps=3000).flows.sum(axis=1)
    assert frost / fair == pytest.approx(0.75, abs=0.02)
    fair, _, storm = run(TOWN, conditions, cars=3500, steps=1000).flows.sum(axis=1)
    assert storm < 0.9 * fair


@pytest.mark.parametrize("change", [{"hour": 17}, {"weekday": 5}, {"month": 11}])
def test_destinations_follow_the_calendar(change):
    demand = Demand.of(TOWN)
    moved = demand.shares(Conditions(**change)) - demand.shares(Conditions())
    assert (moved.sum(), moved.clip(0).sum()) == pytest.approx((0, 0.2))


def test_runs_depend_on_the_seed_and_not_on_the_threads(monkeypatch):
    def flows(seed, threads):
        with monkeypatch.context() as patch:
            patch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
            return run(TOWN, [Conditions()] * 6, cars=500, steps=500, seed=seed).flows

    run(TOWN, [Conditions()], cars=1, steps=1)  # Compiling resets Numba's configuration.
    assert np.array_equal(flows(1, 1), flows(1, 3))
    assert not np.array_equal(flows(1, 1), flows(2, 1))
