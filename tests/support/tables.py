"""Small files of counts, and what the reader makes of them."""

from datetime import UTC, datetime, timedelta

from service.calendar import moment_of
from service.files import ReadOptions, read_counts


def write(path, *lines, encoding="utf-8", end="\n"):
    path.write_bytes("".join(f"{line}{end}" for line in lines).encode(encoding))
    return path


def read(*paths, **options):
    return read_counts(paths, ReadOptions(**{"timezone": "UTC", **options}))


def rows_of(reading):
    """Each count as (id, "2024-03-13 08:00" in UTC, vehicles), in the order given."""
    return [
        (batch.segment_ids[segment], f"{moment_of(interval):%Y-%m-%d %H:%M}", count)
        for batch in reading.batches()
        for segment, interval, count in zip(
            batch.segments, batch.intervals.tolist(), batch.counts.tolist(), strict=True
        )
    ]


def stamps(number, minutes=15, start="2024-03-13 08:00"):
    first = datetime.fromisoformat(start).replace(tzinfo=UTC)
    return [f"{first + timedelta(minutes=minutes * n):%Y-%m-%d %H:%M}" for n in range(number)]
