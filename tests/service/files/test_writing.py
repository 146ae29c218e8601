import csv

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

from service.cli.commands.convert import command
from service.counts import CountBatch
from service.files import ReadOptions, counts_frame, parse_moments, read_table, write_table
from service.files.writing import csv_bytes
from service.metadata import read_metadata
from tests.support.tables import read, write

IDS = st.text("=+-@'\" \t\r\n,;|\xa0a1é", min_size=1, max_size=5).filter(str.strip)


def frame_of(ids):
    return counts_frame(CountBatch.from_grid(ids, 1_900_000, np.ones((len(ids), 3))))


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(IDS, min_size=1, max_size=6, unique=True))
@example(["=1+1", "'=1+1", "-12", "'s-Hertogenbosch", " a ", "NA", "null", "a;b;c;d;e"])
def test_any_ids_are_safe_in_a_spreadsheet_and_come_back(tmp_path_factory, ids):
    folder = tmp_path_factory.mktemp("ids")
    for name in ("a.csv", "a.parquet"):
        write_table(folder / name, [frame_of(ids)])
        assert read(folder / name).segment_ids == sorted(ids)
        assert set(read_table(folder / name)["segment_id"]) == set(ids)
    assert (folder / "a.csv").read_bytes() == csv_bytes(frame_of(ids))
    with (folder / "a.csv").open(newline="") as file:
        assert not any(row[0].startswith(tuple("=+-@\t\r")) for row in csv.reader(file))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_failed_write_leaves_the_old_file(tmp_path, name):
    def failing():
        yield frame_of(["b"])
        raise OSError("disk full")

    write_table(tmp_path / name, [frame_of(["a"])[:0], frame_of(["a"])])
    with pytest.raises(OSError, match="disk full"):
        write_table(tmp_path / name, failing())
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert read(tmp_path / name).segment_ids == ["a"]


def test_convert_prints_what_it_understood_and_writes_clean_columns(tmp_path):
    source = write(tmp_path / "in.csv", "Site;Date;Time;Flow", "007;03/04/2024;08:15;12,5")
    arguments = [str(source), "--day-first", "--stamp", "end", "--out"]
    runner = CliRunner(env={"ROADCAST_TIMEZONE": "Europe/Berlin"})
    printed = runner.invoke(command, [*arguments, str(tmp_path / "out.csv")]).output
    for fact in ("'Site'", "'Flow'", "day first", "Europe/Berlin", "15 minutes", "06:00 UTC"):
        assert fact in printed
    written = (tmp_path / "out.csv").read_text()
    assert written == "segment_id,timestamp,count\n007,2024-04-03T06:00:00Z,12.5\n"
    assert "also being read" in str(runner.invoke(command, [*arguments, str(source)]).exception)
    again = runner.invoke(command, [str(tmp_path), "--out", str(tmp_path / "out.csv")])
    assert "also being read" in str(again.exception)
    assert ".parquet" in str(runner.invoke(command, [*arguments, "out.xlsx"]).exception)


def test_side_tables_are_text_whatever_their_form(tmp_path):
    lines = ["Links", "", "From Segment ID;to_segment_id;", "007; 7;", ";;", "é;;"]
    table = read_table(write(tmp_path / "a.csv", *lines, encoding="cp1252"))
    assert table.to_dict(as_series=False) == {
        "from_segment_id": ["007", "é"],
        "to_segment_id": ["7", None],
    }


def test_coordinates_may_have_decimal_commas(tmp_path):
    path = write(tmp_path / "a.csv", "segment_id;lat;lon;colour", "1,5;52,520;13,4;red")
    described = {"segment_id": "1,5", "latitude": "52.520", "longitude": "13.4"}
    assert read_metadata(path) == ([described], ["colour"])


def test_exact_moments():
    berlin = ReadOptions(timezone="Europe/Berlin")
    texts = pl.Series("at", ["13/03/2024 09:07:31,25", "2024-03-13T08:07:31.25Z", "1710317251250"])
    assert parse_moments(texts, berlin).dt.epoch("ms").to_list() == [1_710_317_251_250] * 3
    with pytest.raises(ValueError, match="--timezone"):
        parse_moments(texts, ReadOptions())
    with pytest.raises(ValueError, match="'soon', in row 1"):
        parse_moments(pl.Series("at", ["soon"]), berlin)
