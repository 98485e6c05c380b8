import errno
import os

import numpy as np
import pytest

from fleetlearn.data.files import pack_arrays, read_arrays, read_json, write_atomically, write_json
from fleetlearn.errors import FleetlearnError


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "new" / "file"
    write_atomically(path, b"old")
    monkeypatch.setattr(os, "fsync", full_disk)

    with pytest.raises(OSError, match="No space"):
        write_atomically(path, b"new")
    assert [(file, file.read_bytes()) for file in path.parent.iterdir()] == [(path, b"old")]


def test_a_file_is_replaced_and_not_rewritten_under_its_reader(tmp_path):
    path = tmp_path / "file"
    write_atomically(path, b"old")

    with path.open("rb") as reader:
        write_atomically(path, b"new")
        assert (reader.read(), path.read_bytes()) == (b"old", b"new")


def test_json_that_other_programs_could_not_read_is_never_written(tmp_path):
    write_json(tmp_path / "file", {"rohe": 1.5})

    with pytest.raises(ValueError, match="JSON"):
        write_json(tmp_path / "file", {"rohe": float("nan")})
    assert read_json(tmp_path / "file") == {"rohe": 1.5}


def test_arrays_come_back_whatever_their_layout_in_memory(tmp_path):
    grid = np.arange(12, dtype=np.float32).reshape(3, 4)
    arrays = {"turned": grid.T, "strided": grid[:, ::2], "flags": grid > 5, "one": np.array(3)}
    write_atomically(tmp_path / "file", pack_arrays(arrays))

    stored = read_arrays(tmp_path / "file")

    assert stored.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(stored[name], array, strict=True)


@pytest.mark.parametrize("read", [read_json, read_arrays])
@pytest.mark.parametrize("content", [b"", b'{"a": ', b"\x80\x04\xff" * 9])
def test_an_unreadable_file_is_named(tmp_path, read, content):
    (tmp_path / "file").write_bytes(content)

    with pytest.raises(FleetlearnError, match="file is damaged"):
        read(tmp_path / "file")
