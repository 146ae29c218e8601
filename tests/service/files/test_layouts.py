"""Which column means what: agencies' layouts, general shapes, and refusals to guess."""

import json
import os
from datetime import datetime
from pathlib import Path

import pytest
import xlsxwriter

from service.calendar import moment_of
from tests.support.tables import read, rows_of, stamps, write

A, B, C = stamps(3)
DAY = ",".join(map(str, range(96)))
SLOTS = ",".join(f"V{slot:02}" for slot in range(96))


def table(tmp_path, *lines, **options):
    return rows_of(read(write(tmp_path / "site.csv", *lines), **options))


def whole_day(id):
    return [(id, at, n) for n, at in enumerate(stamps(96, start="2024-03-13 00:00"))]


def test_scats(tmp_path):
    title = ",,,Start Time," + ",".join(at[11:] for at in stamps(96, start="2024-01-01 00:00"))
    header = f"SCATS Number,Location,VR Internal Loc,Date,{SLOTS},,"
    assert table(tmp_path, title, header, f"0123,MILL_RD,5,13/3/2024,{DAY},,") == whole_day(
        "0123-5"
    )
    header = f"NB_SCATS_SITE,QT_INTERVAL_COUNT,NB_DETECTOR,{SLOTS},QT_VOLUME_24HOUR"
    assert table(tmp_path, header, f"7,2024-03-13 00:00:00,2,{DAY},4560") == whole_day("7-2")


def test_webtris(tmp_path):
    assert table(
        tmp_path,
        "TMU ID, Legacy TMU ID, Site Name",
        "AB12,30000001,A road; northbound",
        "",
        "Local Date, Local Time, Total Carriageway Flow, Total Flow vehicles less than 5.2m",
        "2024-03-13,08:14:00,30,28",
        "2024-03-13,08:29:00,,",
        "2024-03-13,08:44:00,41,40",
    ) == [("30000001", A, 30), ("30000001", C, 41)]


def test_pems(tmp_path):
    flows = [f"{lane}Flow (Veh/5 Minutes)" for lane in ("Lane 1 ", "Lane 2 ", "")]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "m/d/yy h:mm"}) as book:
        data = book.add_worksheet("Report Data")
        data.write_row(0, 0, ["5 Minutes", *flows, "# Lane Points", "% Observed"])
        for row, at in enumerate(stamps(4, minutes=5), 1):
            data.write_row(row, 0, [datetime.fromisoformat(at), 4, 6, 10, 2, 100])
        book.add_worksheet("Description").write_row(3, 1, ["Segment Name", "Mainline VDS 4001 - X"])
    assert rows_of(read(tmp_path / "a.xlsx")) == [("4001", A, 30)]


def test_wavetronix_lanes_are_segments_unless_one_is_named(tmp_path):
    lines = [
        '"03/04/24 09:00:00","Mill Road"',
        '"LANE/APPROACH NAME","VOLUME","C1","SENSOR TIME (MM/dd/yy  HH:mm:ss)"',
        '"LANE_01","5","--","03/04/24 08:15:00"',
        '"LANE_02","7","--","03/04/24 08:15:00"',
        "",
        "Total Bins:  1",
    ]
    at = "2024-03-04 08:00"
    assert table(tmp_path, *lines) == [("LANE_01", at, 5), ("LANE_02", at, 7)]
    assert table(tmp_path, *lines, segment_id="mill") == [("mill", at, 12)]


def test_austin_and_madrid(tmp_path):
    header = "Row ID,Detector ID,KITS ID,Read Date,Lane,Volume,Speed"
    assert table(tmp_path, header, "a1,4,2,3/4/2024 8:00,NB,9,30") == [("4", "2024-03-04 08:00", 9)]
    header = '"id";"fecha";"intensidad";"ocupacion";"carga"'
    assert table(tmp_path, header, f'31;"{A}:00";402;4;0') == [("31", A, 100.5)]


def test_headerless_tables_need_column_numbers(tmp_path):
    lines = [f"k1\t0042\t{A}\t9\t1", f"k2\t0042\t{B}\t8\t1"]
    with pytest.raises(ValueError, match="no header"):
        table(tmp_path, *lines)
    columns = {"segment_columns": ("2",), "time_columns": ("3",), "count_columns": ("4",)}
    assert table(tmp_path, *lines, **columns) == [("0042", A, 9), ("0042", B, 8)]


@pytest.mark.parametrize("counts", [(), ("4-99",), tuple(map(str, range(4, 100)))])
def test_headerless_days_keep_their_sparse_first_rows(tmp_path, counts):
    lines = ["1,2024-03-12,1,7" + "," * 95, *(f"2,2024-03-13,{n},{DAY}" for n in range(3))]
    rows = table(tmp_path, *lines, segment_columns=("1", "3"), count_columns=counts)
    assert rows[0] == ("1-1", "2024-03-12 00:00", 7)
    assert [row for row in rows if row[0] == "2-2"] == whole_day("2-2")


@pytest.mark.parametrize("first", ["2024-01-01 00:00", "2024-01-01 00:15"])
def test_days_with_clock_times_for_columns(tmp_path, first):
    clocks = ",".join(at[11:] for at in stamps(96, start=first))
    assert table(tmp_path, f"Site,Date,{clocks},Total", f"a,2024-03-13,{DAY},1") == whole_day("a")


@pytest.mark.parametrize(
    ("header", "row", "options", "expected"),
    [
        ("time,0970,970", "{},1,2", {}, {"0970": 1, "970": 2}),
        ("time,1700000001,1700000002", "{},1,2", {}, {"1700000001": 1, "1700000002": 2}),
        ("Zeitpunkt,N,S,Total,N speed", "{},1,2,3,50", {}, {"N": 1, "S": 2}),
        ("time,a,b,c", "{},1,2,3", {"count_columns": ("a", "c")}, {"a": 1, "c": 3}),
        ("Report,Mill Road,North\nZeitpunkt,a,b\n,veh,veh", "{},1,2", {}, {"a": 1, "b": 2}),
        ("Date,13/03/2024,x\ntime,a,b", "{},1,2", {}, {"a": 1, "b": 2}),
        ("id,time,tz,count", "a,{},UTC,4", {"timezone": "Asia/Tokyo"}, {"a": 4}),
        ("id,time,count", '"=""0970""",{},4', {}, {"0970": 4}),
        ("time,a,b,sky", "{},1,2,rain", {"count_columns": ("a", "b")}, {"a": 1, "b": 2}),
        ("time,Lane 1,Lane 2", "{},1,2", {}, {"site": 3}),
        ("time,volume,speed", "{},1,50", {}, {"site": 1}),
        ("time,volume", "{},1", {"segment_id": "x"}, {"x": 1}),
        ("id,time,lane1,lane2,total", "a,{},1,2,3", {}, {"a": 3}),
        ("id,time,cars,vans", "a,{},1,2", {"count_columns": ("cars", "4")}, {"a": 3}),
        ("id,time,Flow (veh/h)", "a,{},100", {}, {"a": 25}),
        ("id,time,q", "a,{},100", {"per_hour": True}, {"a": 25}),
        ("Messort,Zeitpunkt,Menge", "a,{},4", {}, {"a": 4}),
        ("id,timestamp,received,count", "a,{},2024-03-14 01:02,4", {}, {"a": 4}),
        ("id,end_time,start_time,count", "a,2024-03-13 08:15,{},4", {}, {"a": 4}),
        ("id,interval_end,count", "a,2024-03-13 08:15,4", {}, {"a": 4}),
        ("id,time (UTC),count", "a,{},4", {"timezone": "Asia/Tokyo"}, {"a": 4}),
        ("id,Year,Month,Day,Hour,Minute,count", "a,2024,3,13,8,0,4", {}, {"a": 4}),
        ("id,date,time,count", "a,20240313,800,4", {}, {"a": 4}),
    ],
)
def test_general_shapes(tmp_path, header, row, options, expected):
    rows = table(tmp_path, header, row.format(A), **options)
    assert rows == [(id, A, count) for id, count in expected.items()]


@pytest.mark.parametrize(
    ("header", "row", "options", "advice"),
    [
        ("id,time,cars,vans", "a,{},1,2", {}, "--count-column"),
        ("id,time,count,volume", "a,{},1,2", {}, "--count-column"),
        ("id,time,speed", "a,{},50", {}, "--count-column"),
        ("time,a,b", "{},1,ERR", {}, "--segment-column"),
        ("time,Road,Bridge", "{},1,2", {}, "--segment-column"),
        ("time,MQ,count", "{},17,2", {}, "--count-column"),
        ("time,MQ,value", "{},17,2", {}, "--count-column"),
        ("MQ,time,Menge", "17,{},2", {}, "--segment-column"),
        ("time,a,b", "{},1,2", {"segment_id": "x"}, "--count-column"),
        ("id,opened,shut,count", "a,{0},{0},1", {}, "--time-column"),
        ("id,time,count", "a,{},1", {"count_columns": ("flow",)}, "no column 'flow'"),
        ("id,time,count", "a,{},1", {"timezone": None}, "--timezone"),
        ("id,time,count", "a,{},1", {"timezone": "Mars"}, "unknown time zone"),
        ("site,time,count", "a,{0},1\nb,{0},1", {"segment_id": "a"}, "one segment"),
    ],
)
def test_it_stops_and_names_the_option(tmp_path, header, row, options, advice):
    with pytest.raises(ValueError, match=advice):
        table(tmp_path, header, row.format(A), **options)


def test_row_numbers_are_not_taken_for_segments(tmp_path):
    lines = ["id,time,count", *(f"{n},{at},1" for n, at in enumerate(stamps(5)))]
    with pytest.raises(ValueError, match="numbers its rows"):
        table(tmp_path, *lines)
    assert table(tmp_path, *lines, segment_id="a") == [("a", at, 1) for at in stamps(5)]


def test_directions_under_one_id_are_not_taken_for_repeats(tmp_path):
    lines = ["site,direction,time,count"]
    lines += [f"a,{way},{at},{count}" for at in (A, B) for way, count in (("N", 1), ("S", 2))]
    with pytest.raises(ValueError, match="--segment-column"):
        table(tmp_path, *lines)
    assert table(tmp_path, *lines, segment_columns=("1", "2"))[:2] == [("a-N", A, 1), ("a-S", A, 2)]
    assert table(tmp_path, *lines, lane_column="direction") == [("a", A, 3), ("a", B, 3)]


EXPORTS = Path(os.environ.get("ROADCAST_REFERENCE_DATA", "absent"), "exports")
INDEX = json.loads((EXPORTS / "index.json").read_text())["files"] if EXPORTS.is_dir() else []
HEADERLESS = {
    "vicroads_vsdata_headerless.csv": {"segment_columns": ("1", "3")},
    "toronto_headerless.txt": {"segment_columns": ("2",), "count_columns": ("5",)},
}


@pytest.mark.parametrize("entry", INDEX, ids=[entry["file"] for entry in INDEX])
def test_real_exports(entry):
    options = HEADERLESS.get(entry["file"], {})
    reading = read(EXPORTS / entry["file"], timezone=entry["timezone"], **options)
    rows = rows_of(reading)
    found = {
        "segments": len(reading.segment_ids),
        "segment_intervals": reading.size,
        "distinct_intervals": len({at for _, at, _ in rows}),
        "total_vehicles": sum(count for _, _, count in rows),
        "first_interval_start_utc": moment_of(reading.first).isoformat(),
        "last_interval_start_utc": moment_of(reading.last).isoformat(),
    }
    assert found == {fact: entry["expected"][fact] for fact in found}
