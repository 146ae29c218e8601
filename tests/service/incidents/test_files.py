import pytest

from service.files import ReadOptions
from service.incidents.files import incidents_frame, read_incident_files, read_links_file


def test_files_are_merged_in_time_order_without_repeats(tmp_path):
    one, other = tmp_path / "one.csv", tmp_path / "other.csv"
    one.write_text("segment_id,kind,timestamp\n007,crash,2025-03-01T10:00Z\nb,,2025-03-01T09:00Z\n")
    other.write_text("timestamp,segment_id\n2025-03-01 11:00,007\n")
    frame = incidents_frame(read_incident_files([one, other], ReadOptions("Europe/Berlin")))
    assert [(name, moment.hour) for name, moment in frame.rows()] == [("b", 9), ("007", 10)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("site,timestamp\na,2025-03-01T10:00Z\n", "no column segment_id"),
        ("segment_id,timestamp\n", "no incidents"),
        (
            "segment_id,timestamp\na,2025-03-01T10:00Z\n,2025-03-01T11:00Z\n",
            "row 2 has no segment_id",
        ),
        ("segment_id,timestamp\na,soon\n", "not a date"),
        ("segment_id,timestamp\na,2025-03-01T10:00\n", "--timezone"),
        (f"segment_id,timestamp\n{'a' * 201},2025-03-01T10:00Z\n", "longer than"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, cause):
    (path := tmp_path / "bad.csv").write_text(text)
    with pytest.raises(ValueError, match=cause) as caught:
        read_incident_files([path], ReadOptions())
    assert "bad.csv" in str(caught.value)


def test_links_keep_their_ids_as_text(tmp_path):
    (path := tmp_path / "links.csv").write_text("to_segment_id,from_segment_id\n01,1.0\n")
    assert read_links_file(path) == [("1.0", "01")]
