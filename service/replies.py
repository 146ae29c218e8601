"""A forecast as users receive it: the same JSON from /predict, the archive and Kafka."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache

import msgspec

from learners.arrays import Records
from monitoring.sensors import SENSOR_STATES
from service.calendar import date_of, moment_of
from service.engine.issuing import STALE_AFTER_INTERVALS
from service.engine.models import Source


@dataclass(slots=True)
class Step:
    timestamp: datetime
    count: float
    lower: float
    upper: float


@dataclass(slots=True)
class Model:
    source: str
    trained_through: date | None
    version: int


@dataclass(slots=True)
class Prediction:
    segment_id: str
    origin: datetime
    issued_at: datetime
    last_count_at: datetime | None
    stale: bool
    sensor: str
    model: Model
    forecast: list[Step]


_FIELDS = ["origin", "issued_at", "last_count_at", "sensor", "source", "trained_through", "version"]
_SOURCES = [source.name.lower() for source in Source]
_moment = lru_cache(maxsize=4096)(moment_of)


@lru_cache(maxsize=256)
def _moments_after(origin: int, steps: int) -> list[datetime]:
    return [moment_of(origin + step) for step in range(1, steps + 1)]


@lru_cache(maxsize=4096)
def describe_model(source: int, trained_through: int, version: int) -> Model:
    return Model(_SOURCES[source], date_of(trained_through) if trained_through else None, version)


def encode_predictions(segment_ids: Sequence[str], issued: Records) -> list[bytes]:
    replies = []
    vehicles, steps = (issued["tenths"] / 10).tolist(), issued["tenths"].shape[-1]
    columns = zip(segment_ids, issued[_FIELDS].tolist(), vehicles, strict=True)
    for segment_id, (origin, issued_at, last_count_at, sensor, *model), values in columns:
        prediction = Prediction(
            segment_id,
            _moment(origin),
            datetime.fromtimestamp(issued_at, UTC),
            _moment(last_count_at) if last_count_at else None,
            origin - last_count_at > STALE_AFTER_INTERVALS,
            SENSOR_STATES[sensor],
            describe_model(*model),
            list(map(Step, _moments_after(origin, steps), *values)),
        )
        replies.append(msgspec.json.encode(prediction))
    return replies
