import json

import numpy as np
from click.testing import CliRunner

from benchmarks.results import LeftOut, Result, load
from benchmarks.running import study, timing


def test_a_timing_that_breaks_off_keeps_its_lines(tmp_path):
    lines = [
        Result("Fitting", 1000, 2.0, "s", "a peer", 6.0),
        Result("Reading", 5, 10.0, "rows/s", "a peer", 40.0, "files"),
        LeftOut("Driving", "it needs sumo"),
    ]

    @timing
    def measure():
        yield from lines
        raise RuntimeError

    path = tmp_path / "lines.json"
    assert CliRunner().invoke(measure, ["--json", path]).exit_code == 1
    assert load(path) == lines
    assert [line.get("ratio") for line in json.loads(path.read_text())] == [3, 0.25, None]


def test_a_study_prints_its_tables_and_saves_plain_numbers(tmp_path):
    @study
    def measure():
        yield "Errors", [{"set": "a", "mae": np.float32(1.5)}, {"set": "b", "mae": np.nan}]

    path = tmp_path / "tables.json"
    assert "1.500" in CliRunner().invoke(measure, ["--json", path]).stdout
    assert json.loads(path.read_text()) == {"Errors": [{"set": "a", "mae": 1.5}, {"set": "b"}]}
