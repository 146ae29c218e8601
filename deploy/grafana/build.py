"""Writes the dashboards: `python -m deploy.grafana.build`."""

import re
from pathlib import Path

from grafana_foundation_sdk.builders import bargauge, prometheus, stat, timeseries
from grafana_foundation_sdk.builders.common import ReduceDataOptions
from grafana_foundation_sdk.builders.dashboard import (
    Dashboard,
    DashboardLink,
    QueryVariable,
    Row,
    TextBoxVariable,
)
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import BigValueColorMode, VizOrientation
from grafana_foundation_sdk.models.dashboard import DataSourceRef, VariableRefresh

FOLDER = Path(__file__).parent / "dashboards"
SOURCE = DataSourceRef(type_val="prometheus", uid="prometheus")


def query(expression: str, legend: str = "") -> prometheus.Dataquery:
    """The expression, with each of its metrics narrowed to the chosen deployment."""
    narrowed = re.sub(
        r"\b((?:roadcast|process)_\w+)(?:\{(.*?)\})?",
        lambda metric: (
            f'{metric[1]}{{deployment="$deployment"{f", {metric[2]}" if metric[2] else ""}}}'
        ),
        expression,
    )
    return prometheus.Dataquery().expr(narrowed).legend_format(legend).ref_id("A")


def figure(title: str, expression: str, unit: str = "short") -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .datasource(SOURCE)
        .unit(unit)
        .span(4)
        .height(4)
        .color_mode(BigValueColorMode.NONE)
        .reduce_options(ReduceDataOptions().calcs(["lastNotNull"]))
        .with_target(query(expression).instant())
    )


def graph(title: str, unit: str, lines: dict[str, str]) -> timeseries.Panel:
    panel = timeseries.Panel().title(title).datasource(SOURCE).unit(unit).span(8).height(8)
    for letter, (legend, expression) in zip("ABCD", lines.items(), strict=False):
        panel.with_target(query(expression, legend).ref_id(letter))
    return panel


def segment_list(title: str, metric: str, legend: str = "{{segment_id}}") -> bargauge.Panel:
    link = "${console:raw}/#/segment/${__field.labels.segment_path}"
    expression = f"sort_desc(max without (instance, pod) ({metric}))"
    return (
        bargauge.Panel()
        .title(title)
        .datasource(SOURCE)
        .span(8)
        .height(12)
        .no_value("None")
        .orientation(VizOrientation.HORIZONTAL)
        .reduce_options(ReduceDataOptions().calcs(["lastNotNull"]))
        .data_links([DashboardLink("Open in the console").url(link).target_blank(True)])
        .with_target(query(expression, legend).instant())
    )


def dashboard(name: str) -> Dashboard:
    deployments = (
        QueryVariable("deployment")
        .datasource(SOURCE)
        .query("label_values(roadcast_segments, deployment)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
    )
    return (
        Dashboard(f"Roadcast: {name}")
        .uid(f"roadcast-{name}")
        .tags(["roadcast"])
        .refresh("30s")
        .time("now-6h", "now")
        .with_variable(deployments)
    )


def by_forecaster(title: str, metric: str, unit: str = "short") -> timeseries.Panel:
    return graph(title, unit, {"{{forecaster}}": f"avg by (forecaster) ({metric})"})


def forecasts() -> Dashboard:
    served = '{forecaster="served"}'
    board = dashboard("forecasts").with_variable(
        TextBoxVariable("console").label("Console").default_value("http://localhost:8000")
    )
    board.with_panel(figure("Segments", "max(roadcast_segments)"))
    board.with_panel(
        figure("Faulty sensors", 'sum(max by (state) (roadcast_sensors{state!="ok"}))')
    )
    board.with_panel(figure("Awaiting repair", "max(roadcast_segments_on_fallback)"))
    board.with_panel(figure("Repairs failing", "max(roadcast_segments_escalated)"))
    board.with_panel(
        figure("GEH under 5", f"avg(roadcast_forecast_good_geh_ratio{served})", "percentunit")
    )
    board.with_panel(
        figure("Inside the 90% interval", "avg(roadcast_forecast_coverage_ratio)", "percentunit")
    )

    board.with_row(Row("Error over about the last day, in vehicles per 15 minutes"))
    board.with_panel(by_forecaster("MAE", "roadcast_forecast_mae"))
    board.with_panel(by_forecaster("RMSE", "roadcast_forecast_rmse"))
    board.with_panel(by_forecaster("Bias", "roadcast_forecast_bias"))
    for title, unit, metric in (
        ("MAE by step", "short", f"roadcast_forecast_mae{served}"),
        ("GEH under 5 by step", "percentunit", f"roadcast_forecast_good_geh_ratio{served}"),
        ("Coverage by step", "percentunit", "roadcast_forecast_coverage_ratio"),
    ):
        board.with_panel(graph(title, unit, {"step {{step}}": f"max by (step) ({metric})"}))

    board.with_row(Row("Sensors and models"))
    states = 'max by (state) (roadcast_sensors{state!="ok"})'
    board.with_panel(graph("Faulty sensors by state", "short", {"{{state}}": states}))
    repairs = {
        "{{outcome}}": "max by (outcome) (roadcast_repairs_total)",
        "lasting changes": "max(roadcast_lasting_changes_total)",
    }
    board.with_panel(graph("Repairs so far, by winner", "short", repairs))
    retrains = "max by (outcome) (roadcast_retrains_total)"
    board.with_panel(graph("Daily retrains so far", "short", {"{{outcome}}": retrains}))
    board.with_panel(
        segment_list("Error over the best reference's", "roadcast_segment_error_ratio")
    )
    board.with_panel(
        segment_list(
            "Sensors to visit", "roadcast_segment_sensor_fault", "{{segment_id}}: {{state}}"
        )
    )
    board.with_panel(segment_list("Repairs that keep failing", "roadcast_segment_repair_escalated"))
    return board


def service() -> Dashboard:
    def rate(counter: str, label: str) -> str:
        return f"sum by ({label}) (rate({counter}[$__rate_interval]))"

    board = dashboard("service")
    board.with_panel(figure("Replicas", "count(roadcast_store_up)"))
    board.with_panel(figure("Leader", "max(roadcast_leader)", "bool_yes_no"))
    board.with_panel(figure("Store up", "min(roadcast_store_up)", "bool_yes_no"))
    board.with_panel(
        figure("Kafka up", "min(roadcast_broker_up)", "bool_yes_no").no_value("Unused")
    )
    board.with_panel(
        figure("Stream time", "1000 * max(roadcast_stream_time_seconds)", "dateTimeAsIso")
    )
    board.with_panel(figure("Trainer restarts", "sum(roadcast_trainer_restarts_total)"))

    board.with_row(Row("Feed"))
    for title, counter, label in (
        ("Counts accepted", "roadcast_counts_accepted_total", "source"),
        ("Records rejected", "roadcast_counts_rejected_total", "reason"),
    ):
        board.with_panel(graph(title, "cps", {f"{{{{{label}}}}}": rate(counter, label)}))
    delays = {
        "since the last count": "min(roadcast_feed_silence_seconds)",
        "trainer behind by": "max(roadcast_trainer_lag_seconds)",
    }
    board.with_panel(graph("Freshness", "s", delays))
    lag = {"records": "sum(roadcast_consumer_lag_records)"}
    board.with_panel(graph("Consumer lag", "short", lag))
    published = {"forecasts": rate("roadcast_forecasts_published_total", "deployment")}
    board.with_panel(graph("Forecasts published", "cps", published))
    offsets = {
        "gaps": "sum(roadcast_kafka_offset_gaps_total)",
        "replays": "sum(roadcast_kafka_replays_total)",
    }
    board.with_panel(graph("Lost positions in Kafka", "short", offsets))

    board.with_row(Row("HTTP"))
    requests = rate("roadcast_request_seconds_count", "status")
    board.with_panel(graph("Requests", "reqps", {"{{status}}": requests}))
    slowest = f"histogram_quantile(0.99, {rate('roadcast_request_seconds_bucket', 'route, le')})"
    board.with_panel(graph("Latency, 99th percentile", "s", {"{{route}}": slowest}))
    memory = {"{{instance}}": "process_resident_memory_bytes"}
    board.with_panel(graph("Memory, without the trainer's", "bytes", memory))
    return board


def dashboards() -> dict[Path, str]:
    encoder = JSONEncoder(sort_keys=True, indent=2)
    return {
        FOLDER / f"{make.__name__}.json": encoder.encode(make().build()) + "\n"
        for make in (forecasts, service)
    }


if __name__ == "__main__":
    for path, text in dashboards().items():
        path.write_text(text)
