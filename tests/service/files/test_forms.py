"""The same counts, saved in many ways, read the same."""

import bz2
import gzip
import json
import lzma
import random
import zipfile
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter
import zstandard

from service.files import delimited, merge, opening
from tests.support.tables import read, rows_of, stamps, write

IDS = ["0970", "970", "Straße Süd"]
ROWS = [(id, at, 400.0 * n + k) for n, at in enumerate(stamps(5)) for k, id in enumerate(IDS)]
HEADER = "segment_id,timestamp,count"
LINES = [HEADER, *(f"{id},{at},{count:.0f}" for id, at, count in ROWS)]
TEXT = "\n".join(LINES).encode()


@pytest.mark.parametrize(
    "change",
    [
        *(lambda lines, s=s: [line.replace(",", s) for line in lines] for s in ";\t|"),
        lambda lines: [line.replace(",", " , ") for line in lines],
        lambda lines: [", ".join(f'"{cell}"' for cell in line.split(",")) for line in lines],
        lambda lines: ["Segment ID,TIMESTAMP,Count", *lines[1:]],
        lambda lines: ["Counts, March", "Exported,2024-04-01 09:12,by,system", "", *lines],
        lambda lines: ["Counts,,", "From,2024-03-13,", "To,2024-03-14,", ",,", *lines],
        lambda lines: ["sep=;", *(line.replace(",", ";") for line in lines)],
        lambda lines: [lines[0], ",local,vehicles", *lines[1:], "", "Total,,12015", "x" * 300],
        lambda lines: [*lines[:4], "", ",,", lines[0], *lines[4:]],
        lambda lines: [f"{n or ''},{line},," for n, line in enumerate(lines)],
        lambda lines: [",".join(line.split(",")[::-1]) for line in lines],
        lambda lines: [lines[0] + ",speed,note", *(line + ',51,a 12" loop' for line in lines[1:])],
        lambda lines: [lines[0], *random.Random(0).sample(lines[1:] * 2, 30)],
    ],
)
def test_resaved_text_reads_the_same(tmp_path, change):
    assert rows_of(read(write(tmp_path / "a.csv", *change(LINES)))) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, end):
    assert rows_of(read(write(tmp_path / "a.csv", *LINES, encoding=encoding, end=end))) == ROWS


def test_a_named_encoding(tmp_path):
    path = write(tmp_path / "a.csv", HEADER, "国道,2024-03-13 08:00,1", encoding="shift_jis")
    assert read(path, encoding="shift_jis").segment_ids == ["国道"]


def test_text_past_the_sample_is_utf8_or_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_SAMPLE_BYTES", 70)
    assert rows_of(read(write(tmp_path / "a.csv", *LINES))) == ROWS
    with pytest.raises(ValueError, match="--encoding"):
        read(write(tmp_path / "a.csv", *LINES, encoding="cp1252"))


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstandard.compress])
def test_compression_is_told_from_the_content(tmp_path, pack):
    (tmp_path / "a").write_bytes(pack(TEXT))
    assert rows_of(read(tmp_path / "a")) == ROWS


def test_folders_and_archives(tmp_path):
    (tmp_path / "more").mkdir()
    write(tmp_path / "more" / "a.csv", *LINES[:5])
    write(tmp_path / "README.txt", "About these files")
    write(tmp_path / "empty.csv", HEADER)
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("b.csv", "\n".join([HEADER, *LINES[5:9]]))
        archive.writestr("c.csv.gz", gzip.compress("\n".join([HEADER, *LINES[7:]]).encode()))
        archive.writestr("__MACOSX/._b.csv", b"\0\5")
    reading = read(tmp_path)
    assert rows_of(reading) == ROWS
    assert "README.txt" in reading.summary
    assert "empty.csv" in reading.summary


def test_json_lines_and_arrays(tmp_path):
    records = [{"segment_id": id, "timestamp": at, "count": count} for id, at, count in ROWS]
    records[1] |= {"segment_id": 970, "count": "1"}
    reading = read(write(tmp_path / "a.jsonl", "# note", *map(json.dumps, records), "", "{cut"))
    assert rows_of(reading) == ROWS
    assert "rows with no JSON object: 2" in reading.summary
    assert rows_of(read(write(tmp_path / "a.json", json.dumps(records, indent=1)))) == ROWS


@pytest.mark.parametrize(
    "stamp",
    [
        pl.col("at"),
        pl.col("at").dt.cast_time_unit("ns").dt.replace_time_zone("UTC"),
        pl.col("at").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
        pl.col("at").dt.epoch("ms"),
    ],
)
def test_parquet(tmp_path, stamp):
    frame = pl.DataFrame(ROWS, ["site", "at", "volume"], orient="row")
    frame = frame.with_columns(pl.col("at").str.to_datetime(), pl.col("site").cast(pl.Categorical))
    frame.select("site", "volume", time=stamp).write_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.gz").write_bytes(gzip.compress((tmp_path / "a.parquet").read_bytes()))
    assert rows_of(read(tmp_path / "a.parquet")) == rows_of(read(tmp_path / "a.gz")) == ROWS


def write_workbook(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        styles = {date: "dd/mm/yy", time: "hh:mm"}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for y, row in enumerate(rows):
                for x, cell in enumerate(row):
                    style = book.add_format({"num_format": styles.get(type(cell), "General")})
                    sheet.write(y + 1, x + 1, cell, style)
    return path


def test_a_workbook_with_date_and_time_cells(tmp_path):
    moments = [datetime.fromisoformat(at) for _, at, _ in ROWS]
    rows = [(id, at.date(), at.time(), n) for (id, _, n), at in zip(ROWS, moments, strict=True)]
    table = [("Survey",), ("Site", "Date", "Time", "Flow"), *rows]
    about = [("Made", date(2024, 4, 1))]
    assert rows_of(read(write_workbook(tmp_path / "a.xlsx", {"About": about, "A": table}))) == ROWS

    path = write_workbook(tmp_path / "b.xlsx", {"A": table[:8], "B": table[:2] + table[8:]})
    with pytest.raises(ValueError, match="--sheet"):
        read(path)
    assert rows_of(read(path, sheets=("a",))) == ROWS[:6]
    assert rows_of(read(path, sheets=("A", "2"))) == ROWS


def test_a_true_fraction_is_not_taken_for_thousands(tmp_path):
    names, rows = HEADER.split(","), list(zip("aa", stamps(2), (87, 1.125), strict=True))
    records = [dict(zip(names, row, strict=True)) for row in rows]
    for path in (
        write_workbook(tmp_path / "a.xlsx", {"A": [names, *rows]}),
        write(tmp_path / "a.json", json.dumps(records)),
    ):
        with pytest.raises(ValueError, match="--decimal"):
            read(path)
        assert rows_of(read(path, decimal=".")) == rows


def test_a_stray_cell_far_away_is_refused_before_it_is_loaded(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "time")
        sheet.write("XFD1048576", "x")
    with pytest.raises(ValueError, match="spans over"):
        read(tmp_path / "a.xlsx")


def test_small_blocks_and_windows_change_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 3000)
    monkeypatch.setattr(merge, "WINDOW_ROWS", 50)
    ids = ["x^a", "two\nlines"]
    ends = stamps(601, minutes=5)[1:]
    lines = [f'"{id}",{at},{n // 3}' for id in ids for n, at in enumerate(ends)]
    random.Random(0).shuffle(lines)
    reading = read(write(tmp_path / "a.csv", HEADER, *lines), stamp="end")
    expected = [(id, at, 3 * n) for n, at in enumerate(stamps(200)) for id in sorted(ids)]
    assert len(list(reading.batches())) > 10
    assert rows_of(reading) == rows_of(reading) == expected
    assert (reading.size, reading.last - reading.first) == (400, 199)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "no counts"),
        (HEADER.encode(), "no counts"),
        (bytes(range(256)), "not CSV"),
        (gzip.compress(TEXT)[:-20], "cut short"),
        (b"PAR1" + TEXT, "damaged"),
        (b"PK\x03\x04" + TEXT, "damaged"),
        (b"\xd0\xcf\x11\xe0" + TEXT, "not a readable workbook"),
        (TEXT.replace(b"\n970", b'\n"970', 1), "quotes"),
        (TEXT.replace(b"0970", b"9" * 201), "200 characters"),
        (TEXT + b"x" * (5 << 20), "a line of over"),
        (b"name,colour\nfox,red\n", "dates"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_files_are_refused_with_the_cause(tmp_path, content, complaint):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(ValueError, match=complaint) as refusal:
        read(tmp_path / "a.csv")
    assert "a.csv" in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_file_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "FREE_BYTES", 1 << 20)
    (tmp_path / "a.gz").write_bytes(gzip.compress(TEXT + b"\n" * (4 << 20)))
    with pytest.raises(ValueError, match="unpacks to over"):
        read(tmp_path / "a.gz")


def test_damaged_text_is_read_or_refused_and_never_crashes(tmp_path):
    chance = random.Random(0)
    for _ in range(150):
        damaged = bytearray(TEXT)
        for _ in range(chance.randint(1, 8)):
            at = chance.randrange(len(damaged))
            damaged[at : at + chance.randint(0, 9)] = chance.choices(
                b'",;\n\r\t -:.019e\0\xff', k=2
            )
        (tmp_path / "a.csv").write_bytes(damaged)
        try:
            assert read(tmp_path / "a.csv").size <= len(ROWS)
        except ValueError as refusal:
            assert isinstance(refusal.__cause__, ValueError | None)  # noqa: PT017
