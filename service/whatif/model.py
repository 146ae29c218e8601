"""The network model that the service and the command line hold."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from learners.arrays import Floats, Ints
from learners.flows.calibration import fit_counts, transfer_change
from learners.flows.constraints import Constraints
from learners.flows.shared import SharedModel
from learners.flows.tasks import Scenarios
from service.counts import HOUR_SECONDS, INTERVAL_SECONDS
from service.whatif.answers import Answer, Calibration
from service.whatif.diversion import find_shifts
from service.whatif.reading import load_network, read_detector_table
from service.whatif.storage import is_model, load_model
from service.whatif.study import Layout, Study
from sim.network.roads import Link, RoadNetwork, look_up
from sim.vehicles.demand import Conditions

MORNING_PEAK = Conditions()


class NetworkModel:
    """Without learned weights it answers by shortest-path assignment, which ignores queues.

    Wherever it takes a segment's id, the id of a detector on that segment does as well.
    """

    def __init__(
        self,
        network: RoadNetwork,
        learned: SharedModel | None = None,
        detector_table: Mapping[str, str] | None = None,
    ) -> None:
        self.network, self._learned = network, learned
        self._drift = learned.drift if learned else np.zeros(len(network.node_ids))
        self._kinds = np.unique(network.road_class, return_inverse=True)[1]
        self._usual = lru_cache(maxsize=64)(self._predict_usual)
        self._shifts = lru_cache(maxsize=64)(lambda closed: find_shifts(self._study, closed))
        table = detector_table or {}
        detectors = {name: network.segment_index[segment] for name, segment in table.items()}
        # Where a detector and another segment share an id, counts come from the one, and a
        # closure means the other, which has no second name.
        self._index = network.segment_index | detectors
        self._closable = detectors | network.segment_index

    @classmethod
    def load(cls, spec: str | Path, detector_table: Path | None = None) -> "NetworkModel":
        """From a trained model's file, or from anything that `load_network` reads."""
        network, learned = (
            load_model(Path(spec)) if is_model(Path(spec)) else (load_network(spec), None)
        )
        table = read_detector_table(detector_table, network) if detector_table else None
        return cls(network, learned, table)

    def warm_up(self) -> None:
        """Find the routes and compile the kernels, which the first question would otherwise do."""
        self._usual(MORNING_PEAK)

    def calibrate(self, detector_ids: Sequence[str], counts: Floats) -> Calibration:
        """`counts` has each detector's mean count in 15 minutes, or NaN."""
        segments = self.locate(detector_ids)
        used = (segments >= 0) & np.isfinite(counts)
        number = np.bincount(segments[used], minlength=len(self.network))
        total = np.bincount(segments[used], counts[used], len(self.network))
        return Calibration(total / np.where(number, number, np.nan), int(used.sum()), len(counts))

    def predict(
        self,
        close: Iterable[str] = (),
        add: Sequence[Link] = (),
        conditions: Conditions = MORNING_PEAK,
        calibration: Calibration | None = None,
        both_ways: bool = False,
    ) -> Answer:
        """The calibration's counts should be those usual at the hour asked about."""
        closed = look_up(self._closable, close, "segment")
        if both_ways:
            closed = self.network.both_ways(closed)
        network = self.network.with_links(add) if add else self.network
        layout = Layout(network, network.open_except(closed))
        base, usual = self._usual(conditions)
        scenarios = self._study.scenarios(layout, [conditions])
        flows, net_departures = self._unbalanced(scenarios), scenarios.net_departures(self._drift)
        detectors = calibration.detectors if calibration else 0
        if calibration and detectors:
            usual = self._fit_usual(calibration, conditions)
            net_departures = _real_net_departures(usual, base, scenarios)
            real, before = np.pad([usual, self._unbalanced(base)], [(0, 0), (0, len(add))])
            flows = transfer_change(real, before, flows)
        stranded = _stranded(base.constraints, scenarios.constraints)
        cut_off = [network.node_ids[node] for node in stranded]
        return Answer(
            layout,
            conditions,
            HOUR_SECONDS * scenarios.balance(flows[None], net_departures)[0],
            HOUR_SECONDS * np.pad(usual, (0, len(add))),
            HOUR_SECONDS * net_departures[0],
            cut_off,
            self._learned is not None,
            detectors,
            list(self._warnings(cut_off, calibration)),
        )

    def expected_levels(self, ids: Sequence[str], levels: Floats) -> Floats:
        """Fill in the mean counts that are NaN from the others, wherever the network allows."""
        calibration, segments = self.calibrate(ids, levels), self.locate(ids)
        if not calibration.detectors:
            return levels
        loads, rules = self._study.usual_loads, self._study.usual.constraints()
        fitted = fit_counts(loads, calibration.counts, self._kinds, rules)
        return np.where(np.isnan(levels) & (segments >= 0), fitted[segments], levels)

    def diversion(self, ids: Sequence[str], close: Sequence[str]) -> Floats:
        """[id, closed]: the share of each closed road's usual traffic that a detector gains.

        It is negative on the roads that led there. Ids off the network neither give nor take.
        """
        segments = self.locate(ids)
        closed, columns = np.unique(self.locate(close), return_index=True)
        closed, columns = closed[closed >= 0], columns[closed >= 0]
        shares = np.zeros((len(ids), len(close)), np.float32)
        if len(closed):
            shares[:, columns] = self._shifts(tuple(closed))[segments] * (segments >= 0)[:, None]
        return shares

    def knows(self, name: str) -> bool:
        return name in self._index

    def known_ids(self) -> Iterable[str]:
        return self._index

    def locate(self, ids: Sequence[str]) -> Ints:
        """The index of each id's segment, or -1."""
        return np.array([self._index.get(name, -1) for name in ids], int)

    @cached_property
    def _study(self) -> Study:
        return Study.of(self.network)

    def _unbalanced(self, scenarios: Scenarios) -> Floats:
        flows = self._learned.unbalanced(scenarios) if self._learned else scenarios.after
        nonnegative: Floats = np.maximum(flows[0], 0)
        return nonnegative

    def _predict_usual(self, conditions: Conditions) -> tuple[Scenarios, Floats]:
        base = self._study.scenarios(self._study.usual, [conditions])
        net_departures = base.net_departures(self._drift)
        return base, base.balance(self._unbalanced(base)[None], net_departures)[0]

    def _fit_usual(self, calibration: Calibration, conditions: Conditions) -> Floats:
        """Counts stand for fair weather. The model says what other weather does to them."""
        base, flows = self._usual(conditions)
        fair = conditions._replace(
            weather=MORNING_PEAK.weather, temperature=MORNING_PEAK.temperature
        )
        _, in_fair = self._usual(fair)
        counts = calibration.counts / INTERVAL_SECONDS
        real = fit_counts(in_fair, counts, self._kinds, base.constraints)
        quiet = 0.01 * in_fair.mean() + 1e-12
        weathered: Floats = real * (flows + quiet) / (in_fair + quiet)
        return weathered

    def _warnings(self, cut_off: list[str], calibration: Calibration | None) -> Iterable[str]:
        if cut_off:
            yield (
                f"This closure cuts the network in two: {len(cut_off)} of its "
                f"{len(self.network.node_ids)} nodes are cut off from the rest in one direction or "
                "both. Trips that can no longer be made are left out."
            )
        if calibration and calibration.offered and not calibration.detectors:
            yield (
                "No detector with recent counts is on the network, so flows are simulated. "
                "If detectors and segments have different ids, give a detector table."
            )


def _real_net_departures(real: Floats, base: Scenarios, changed: Scenarios) -> Floats:
    """The model's at the scale of the real flows, plus the trip ends that only those show."""
    scale = real.sum() / base.after.sum()
    trip_ends = base.constraints.imbalance(real - scale * base.after[0])
    rules = changed.constraints
    return rules.imbalance(scale * changed.after) + rules.attainable(trip_ends)


def _stranded(before: Constraints, after: Constraints) -> Ints:
    """The nodes outside the largest piece of whatever they used to be part of."""
    stranded = np.zeros(before.nodes, bool)
    for whole, piece in [
        (before.strong_components, after.strong_components),
        (before.weak_components, after.weak_components),
    ]:
        by_size = np.argsort(np.bincount(piece)[piece], kind="stable")
        largest = np.zeros(whole.max() + 1, int)
        largest[whole[by_size]] = piece[by_size]
        stranded |= piece != largest[whole]
    return np.flatnonzero(stranded)
