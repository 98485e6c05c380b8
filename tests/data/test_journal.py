import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fleetlearn.data.journal import Journal
from fleetlearn.errors import FleetlearnError


def write(journal, numbers):
    for number in numbers:
        # Arrow's marker of a new record is the bytes of a -1.
        rows = pa.record_batch({"number": [number], "decoys": [[-1, 8, -1, 2**32 - 1]]})
        journal.append(rows, {"last": np.array(number)})


def read(folder, **options):
    return [n for table in Journal(folder).tables(**options) for n in table["number"].to_pylist()]


@pytest.fixture
def crashed(tmp_path):
    """The stream that a killed writer left, its bytes, and where each of its 3 records ends."""
    journal, stream, ends = Journal(tmp_path), tmp_path / "_part-000000.arrows", []
    for number in range(3):
        write(journal, [number])
        ends.append(stream.stat().st_size)
    content = stream.read_bytes()
    journal.seal()
    (tmp_path / "part-000000.parquet").unlink()
    stream.write_bytes(content)
    return stream, content, ends


def test_a_stream_cut_anywhere_gives_its_whole_records_and_their_bookmark(tmp_path, crashed):
    stream, content, ends = crashed
    for size in {*range(0, len(content), 3), *ends, *(end - 1 for end in ends)}:
        stream.write_bytes(content[:size])
        whole = sum(end <= size for end in ends)

        assert read(tmp_path) == list(range(whole))
        assert Journal(tmp_path).bookmark() == ({"last": whole - 1} if whole else None)


@pytest.mark.parametrize("tail", [bytes(4096), b"\xff" * 64, b"not a record"], ids=len)
def test_what_a_power_cut_leaves_after_the_last_record_is_skipped(tmp_path, crashed, tail):
    stream, content, _ = crashed
    stream.write_bytes(content + tail)

    assert read(tmp_path) == [0, 1, 2]


def test_writing_goes_on_after_a_torn_record(tmp_path, crashed):
    stream, content, _ = crashed
    stream.write_bytes(content[:-5])
    journal = Journal(tmp_path)
    write(journal, [2, 3])
    journal.seal()

    assert pd.read_parquet(tmp_path)["number"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("filler", [b"\x00", b"\xab"])
@pytest.mark.parametrize("record", ["schema", "second"])
def test_damage_before_the_last_record_is_reported_and_nothing_is_deleted(
    tmp_path, crashed, record, filler
):
    stream, content, ends = crashed
    start = 0 if record == "schema" else ends[0]
    spoiled = content[:start] + filler * 40 + content[start + 40 :]
    stream.write_bytes(spoiled)

    with pytest.raises(FleetlearnError, match="arrows is damaged"):
        Journal(tmp_path).seal()
    assert stream.read_bytes() == spoiled


def test_a_crash_in_the_middle_of_sealing_repeats_no_row(tmp_path, crashed):
    stream, content, _ = crashed
    Journal(tmp_path).seal()
    stream.write_bytes(content)

    assert read(tmp_path) == [0, 1, 2]
    Journal(tmp_path).seal()
    assert [path.name for path in tmp_path.iterdir()] == ["part-000000.parquet"]


def test_parts_are_sealed_as_the_table_grows_and_a_reader_sees_every_row(tmp_path):
    journal = Journal(tmp_path, seal_bytes=1500)
    for number in range(12):
        write(journal, [number])
        assert read(tmp_path) == list(range(number + 1))
        assert Journal(tmp_path).bookmark() == {"last": number}
    journal.seal()

    assert 2 < len(list(tmp_path.glob("*.parquet"))) < 12
    assert pd.read_parquet(tmp_path)["number"].tolist() == list(range(12))


def test_parts_can_be_read_newest_first(tmp_path):
    write(Journal(tmp_path, seal_bytes=1), range(3))

    assert read(tmp_path, newest_first=True) == [2, 1, 0]


def test_a_missing_part_is_named(tmp_path):
    write(Journal(tmp_path, seal_bytes=1), range(3))
    (tmp_path / "part-000001.parquet").unlink()

    with pytest.raises(FleetlearnError, match=r"part-000001\.parquet is missing"):
        read(tmp_path)


@pytest.mark.parametrize(
    "spoil",
    [lambda part: part[:-20], lambda part: b"", lambda part: part[:30] + b"\xab" * 8 + part[38:]],
    ids=["cut", "emptied", "overwritten"],
)
def test_a_damaged_part_is_named(tmp_path, spoil):
    write(Journal(tmp_path, seal_bytes=1), [0])
    part = tmp_path / "part-000000.parquet"
    part.write_bytes(spoil(part.read_bytes()))

    with pytest.raises(FleetlearnError, match=r"part-000000\.parquet is damaged"):
        read(tmp_path)
