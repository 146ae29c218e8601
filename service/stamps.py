"""What counts as a timestamp, in files and messages alike."""

EARLIEST = 315_532_800
"""1980-01-01, in seconds since 1970."""
LATEST = 4_102_444_800
"""2100-01-01."""


def epoch_seconds(number: float) -> float | None:
    """Reads seconds, or milli-, micro- or nanoseconds: only one of them can give a likely year."""
    for per_second in (1, 1e3, 1e6, 1e9):
        if EARLIEST <= number / per_second < LATEST:
            return number / per_second
    return None
