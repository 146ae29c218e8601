"""What is known about agencies' layouts, and about column names in general. Data, not logic."""

import re
import unicodedata
from dataclasses import dataclass

from service.files.options import Stamp


@dataclass(frozen=True)
class Layout:
    """Applies to a table that has all the columns named here. Options given by the user win."""

    name: str
    time: tuple[str, ...] = ()
    segment: tuple[str, ...] = ()
    lane: tuple[str, ...] = ()
    count: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    """Columns that are not read, but tell this layout from others."""
    id_pattern: str | None = None
    """Finds the id in the title rows or on another sheet. Their cells are joined by tabs."""
    day_first: bool | None = None
    stamp: Stamp | None = None
    per_hour: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.time, *self.segment, *self.lane, *self.count, *self.also)


LAYOUTS = (
    Layout("SCATS", ("Date",), ("SCATS Number", "VR Internal Loc"), also=("V00",)),
    Layout("SCATS", ("QT_INTERVAL_COUNT",), ("NB_SCATS_SITE", "NB_DETECTOR"), also=("V00",)),
    Layout(
        "WebTRIS",
        ("Local Date", "Local Time"),
        count=("Total Carriageway Flow",),
        id_pattern=r"Legacy \w+ ID.*\s+\w*\t(\w+)",
        stamp="end",
    ),
    Layout(
        "WebTRIS",
        ("Report Date", "Time Period Ending"),
        ("Site Name",),
        count=("Total Volume",),
        stamp="end",
    ),
    Layout(
        "PeMS",
        count=("Flow",),
        also=("# Lane Points", "% Observed"),
        id_pattern=r"VDS (\d+)",
        day_first=False,
    ),
    Layout(
        "Wavetronix", ("SENSOR TIME",), lane=("LANE/APPROACH NAME",), count=("VOLUME",), stamp="end"
    ),
    Layout(
        "Austin",
        ("Read Date",),
        ("Detector ID",),
        count=("Volume",),
        also=("KITS ID",),
        day_first=False,
    ),
    *(
        Layout("Madrid", ("fecha",), (id,), count=("intensidad",), also=("carga",), per_hour=True)
        for id in ("idelem", "id")
    ),
)


def plain(name: str) -> str:
    """A column's name without its case, accents, punctuation or bracketed unit."""
    name = re.sub(r"(?<=.)(\(.*\)|\[.*\])", "", name)
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


# The patterns below are matched against whole plain names.

_ID = "(id|no|nr|number|code|name|ref|key)?"
SEGMENT = tuple(
    re.compile(pattern)
    for pattern in (
        "segmentid",
        f"(road)?segment{_ID}",
        f"(detector|sensor|loop|counter|countline|device|vds){_ID}",
        f"(site|station|link|edge|location|countpoint|zahlstelle){_ID}",
        f"id|(road|street|intersection){_ID}",
    )
)
"""The first of these that a table has names its segments. The last may well be something else."""
LANE = re.compile(f"(lane|spur|fahrstreifen|carril|voie){_ID}")
ONE_LANE = re.compile(r"(count|flow|volume)?lane\d+(count|flow|volume)?")
COUNT = re.compile(
    "(total|all|traffic|n|num|numberof|hourly)?(motor)?"
    "((vehicle|veh)?(counts?|volume|vol|flow|flowrate)|vehicles|veh|traffic|vph|intensity"
    "|intensidad|intensiteit|anzahl|kfz|debit)(total|15min|5min|vph|perhour|vehh|vehhr)?"
)
VALUE = re.compile("values?|total|n|y|q")
"""Taken for the count only where nothing else could be."""
NOT_A_COUNT = re.compile(
    "(avg|average|mean|max|min)?(vehicle)?(speed|occupancy|headway|gap|density|length)"
    "(kmh|kph|mph|pct|percent|avg)?|lat|latitude|lon|lng|longitude|temp|temperature|quality|status"
    "|flag|valid|year|month|day|weekday|dayofweek|hour|minute|index|indexlevel0|row|rowid|unnamed\\d*"
    "|notes?|comments?|remarks?|lanes|(period|interval|duration)(seconds|sec|minutes|min)?|"
)
TIME = re.compile(
    "(utc|local|read|count|interval|period|measurement|observation)?(start|end|begin)?"
    "(timestamp|datetime|date|time|ts|datum|zeit|uhrzeit|zeitstempel|fecha|hora|heure|epoch|start"
    "|end|from)(start|end|ending|observed)?(utc|local|ms)?"
)
ZONE = re.compile("tz|timezone")
DATE_PARTS = ("year", "month", "day", "hour", "minute")
END = re.compile(r".*end(ing)?(time|date|datetime|timestamp)?(utc|local)?|to")

# These are searched for in the name as written.

MEASURE = re.compile(r"(?<![a-z])(speed|occ|occupancy|headway|mph|km/?h)(?![a-z])|%", re.I)
PER_HOUR = re.compile(r"/ ?(h|hr|hour)\b|per.?h(ou)?r|vph|veh_?h(r|our)?\b|flow.?rate", re.I)
IN_UTC = re.compile(r"(?<![a-z])(utc|gmt)(?! ?[a-z+-])", re.I)
DAY_FIRST = re.compile(r"dd?[-/.]mm?[-/.]yy", re.I)
MONTH_FIRST = re.compile(r"mm?[-/.]dd?[-/.]yy", re.I)
