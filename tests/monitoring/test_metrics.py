import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from monitoring.metrics import WORST_SEGMENTS, FleetStatus, Metrics
from monitoring.sensors import SILENT, Flag
from tests.support.judging import Watched


def status_of(segment_ids, state=Flag.OK, own=100.0, **others):
    size = len(segment_ids)
    watched = Watched(rows=size)
    watched.run(24, own=own)
    nobody = np.zeros(size, bool)
    states = np.full(size, state, np.uint8)
    return FleetStatus(segment_ids, watched.scores, states, nobody, states > 0, **others)


def scrape(metrics, name=None):
    families = text_string_to_metric_families(metrics.render().decode())
    return [s for family in families for s in family.samples if name in (None, s.name)]


def test_series_do_not_grow_with_the_fleet():
    def series(size):
        status = status_of([f"once-{row}" for row in range(size)], Flag.DEAD)
        return len(scrape(Metrics(lambda: status)))

    assert series(10_000) == series(WORST_SEGMENTS) < 300


def test_the_worst_segments_are_the_ones_named():
    status = status_of(list("abcd"), own=[100, 200, 100, 150])
    named = scrape(Metrics(lambda: status, worst_segments=2), "roadcast_segment_error_ratio")
    assert {sample.labels["segment_id"] for sample in named} == {"b", "d"}


def test_broken_sensors_are_named_before_silent_ones_and_spikes_not_at_all():
    status = status_of(list("abcd"), [SILENT, Flag.SPIKE, SILENT, Flag.STUCK])
    named = scrape(Metrics(lambda: status, worst_segments=2), "roadcast_segment_sensor_fault")
    assert [(s.labels["segment_id"], s.labels["state"]) for s in named] == [
        ("d", "stuck"),
        ("a", "silent"),
    ]


def test_any_id_survives_as_a_label_and_as_a_link():
    awkward = 'A1/"N"\n\\ #?Ω'
    status = status_of([awkward], Flag.DEAD)
    (sample,) = scrape(Metrics(lambda: status), "roadcast_segment_sensor_fault")
    assert sample.labels["segment_id"] == awkward
    assert sample.labels["segment_path"] == "A1%2F%22N%22%0A%5C%20%23%3F%CE%A9"


def test_an_empty_service_without_a_broker_reports_nothing_false():
    names = {sample.name for sample in scrape(Metrics(lambda: status_of([])))}
    assert "roadcast_segments" in names
    assert not names & {
        "roadcast_broker_up",
        "roadcast_forecast_mae",
        "roadcast_stream_time_seconds",
    }
