"""The network model that the service and the command line hold."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from learners.arrays import Floats, Ints
from learners.flows.calibration import fit_counts, transfer_change
from learners.flows.shared import SharedModel
from learners.flows.tasks import Scenarios
from service.counts import INTERVAL_SECONDS
from service.whatif.answers import Answer, Calibration, Diversion
from service.whatif.reading import load_network, read_detector_table
from service.whatif.storage import is_model, load_model
from service.whatif.study import Layout, Study
from sim.network.roads import Link, RoadNetwork
from sim.vehicles.demand import Conditions

HOUR = 3600
MORNING_PEAK = Conditions()
DIVERTED = 0.8
"""The share of assignment's change that a diversion expects: some drivers go somewhere nearer."""
MAX_STAGES = 16
"""A diversion follows this many closed segments one by one. The quieter ones go together."""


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
        self._segment_of = detector_table or {}
        self._kinds = np.unique(network.road_class, return_inverse=True)[1]
        self._usual = lru_cache(maxsize=64)(self._predict_usual)
        self._real = lru_cache(maxsize=16)(self._fit_usual)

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
        segments = self._locate(detector_ids)
        used = (segments >= 0) & np.isfinite(counts)
        number = np.bincount(segments[used], minlength=len(self.network))
        total = np.bincount(segments[used], counts[used], len(self.network))
        return Calibration(segments, total / np.where(number, number, np.nan), int(used.sum()))

    def both_ways(self, ids: Iterable[str]) -> list[str]:
        return [self.network.segment_ids[row] for row in self.network.both_ways(self._find(ids))]

    def predict(
        self,
        close: Iterable[str] = (),
        add: Sequence[Link] = (),
        conditions: Conditions = MORNING_PEAK,
        calibration: Calibration | None = None,
    ) -> Answer:
        """The calibration's counts should be those usual at the hour asked about."""
        network = self.network.with_links(add) if add else self.network
        layout = Layout(network, network.open_except(self._find(close)))
        base, usual = self._usual(conditions)
        scenarios = self._study.scenarios(layout, [conditions])
        flows, net_departures = self._unbalanced(scenarios), scenarios.net_departures(self._drift)
        detectors = calibration.detectors if calibration else 0
        if calibration and detectors:
            usual = self._real(calibration, conditions)
            scale = usual.sum() / base.after.sum()
            trip_ends = base.constraints.imbalance(usual - scale * base.after[0])
            net_departures = scenarios.constraints.imbalance(scale * scenarios.after)
            net_departures += scenarios.constraints.attainable(trip_ends)
            real, before = np.pad([usual, self._unbalanced(base)], [(0, 0), (0, len(add))])
            flows = transfer_change(real, before, flows)
        cut_off = self._cut_off(layout)
        return Answer(
            layout,
            HOUR * scenarios.balance(flows[None], net_departures)[0],
            HOUR * np.pad(usual, (0, len(add))),
            HOUR * net_departures[0],
            cut_off,
            self._learned is not None,
            detectors,
            list(self._warnings(cut_off, calibration)),
        )

    def expected_levels(self, ids: Sequence[str], calibration: Calibration) -> Floats:
        """The mean count to expect on each of these roads, or NaN where nothing can be said."""
        segments = self._locate(ids)
        if not calibration.detectors:
            return np.full(len(ids), np.nan)
        return np.where(segments >= 0, self._levels(calibration)[segments], np.nan)

    def diversion(self, close: Iterable[str], calibration: Calibration) -> Diversion:
        """What closing these segments does to the calibration's detectors.

        Segments that are not on the network divert nothing. The segments are closed one after
        another, and what each step moves is put down to that segment's traffic.
        """
        closed = np.setdiff1d(self._locate(list(close)), [-1])
        levels, on = self._levels(calibration), calibration.segments
        closed = closed[np.argsort(-levels[closed], kind="stable")]
        loads = [self._study.usual_loads]
        for count in [*range(1, len(closed))[: MAX_STAGES - 1], len(closed)][: len(closed)]:
            layout = Layout(self.network, self.network.open_except(closed[:count]))
            loads.append(self._study.even_loads(layout))
        sources, before, after = closed[:MAX_STAGES], loads[0], loads[-1]

        gains = after > before
        moved = np.diff(loads, axis=0).T * gains[:, None]
        # A road that the model hardly uses says little about where its real traffic would go.
        gained = DIVERTED * np.minimum(moved / np.maximum(before[sources], 1e-12), 1.0)
        lost = np.maximum(before - after, 0) / np.maximum(before, 1e-12)
        kept = 1 - np.where(after > 0, DIVERTED, 1.0) * lost
        kept[closed] = 0.0
        detector_on = {segment: row for row, segment in enumerate(on.tolist())}
        mean_level = levels[on[on >= 0]].sum() / max((on >= 0).sum(), 1)
        return Diversion(
            np.where(on >= 0, kept[on], 1.0),
            gained[on] * (on >= 0)[:, None],
            np.array([detector_on.get(segment, -1) for segment in sources.tolist()], int),
            levels[sources] / max(mean_level, 1e-12),
        )

    @cached_property
    def _study(self) -> Study:
        return Study.of(self.network)

    def _levels(self, calibration: Calibration) -> Floats:
        rules = self._study.usual.constraints()
        return fit_counts(self._study.usual_loads, calibration.counts, self._kinds, rules)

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

    def _find(self, ids: Iterable[str]) -> Ints:
        return self.network.find(self._segment_of.get(name, name) for name in ids)

    def _locate(self, ids: Sequence[str]) -> Ints:
        index = self.network.segment_index
        return np.array([index.get(self._segment_of.get(name, name), -1) for name in ids], int)

    def _cut_off(self, layout: Layout) -> list[str]:
        """The nodes outside the largest piece of whatever they used to be part of."""
        stranded = np.zeros(len(self.network.node_ids), bool)
        for connection in ("strong", "weak"):
            whole = self.network.components(self.network.open_except(), connection)
            piece = layout.network.components(layout.is_open, connection)
            by_size = np.argsort(np.bincount(piece)[piece], kind="stable")
            largest = np.zeros(whole.max() + 1, int)
            largest[whole[by_size]] = piece[by_size]
            stranded |= piece != largest[whole]
        return [self.network.node_ids[node] for node in np.flatnonzero(stranded)]

    def _warnings(self, cut_off: list[str], calibration: Calibration | None) -> Iterable[str]:
        if cut_off:
            yield (
                f"This closure cuts the network in two: {len(cut_off)} of its "
                f"{len(self.network.node_ids)} nodes are cut off from the rest in one direction or "
                "both. Trips that can no longer be made are left out."
            )
        if calibration and len(calibration.segments) and not calibration.detectors:
            yield (
                "No detector with counts for this time is on the network, so flows are simulated. "
                "If detectors and segments have different ids, give a detector table."
            )
