"""What a user may say about a file, where the file does not say it itself."""

from dataclasses import dataclass
from typing import Literal

Stamp = Literal["start", "end"]


@dataclass(frozen=True)
class ReadOptions:
    """Columns go by name or by number from 1. Whatever is left unset is read off the file."""

    timezone: str | None = None
    segment_columns: tuple[str, ...] = ()
    segment_id: str | None = None
    lane_column: str | None = None
    time_columns: tuple[str, ...] = ()
    count_columns: tuple[str, ...] = ()
    day_first: bool | None = None
    stamp: Stamp | None = None
    per_hour: bool = False
    sheets: tuple[str, ...] = ()
    decimal: str | None = None
    encoding: str | None = None
