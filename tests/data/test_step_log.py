import errno
import os
import time

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fleet.scripted_fleet import ScriptedFleet

from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.step_log import StepLog
from fleetlearn.data.steps import Ending, Steps
from fleetlearn.errors import FleetlearnError


@pytest.fixture
def fleet():
    """Robot 0 goes PWWRRRP, robot 1 PHHPPPP, and robot 2 PPPPPPP."""
    fleet = ScriptedFleet(3, 1, takeover_steps=2, reset_steps=3)
    fleet.step(ending=[Ending.FAILED, Ending.NONE, Ending.TRUNCATED]).success[:] = [0, -1, 1]
    fleet.step([0.0, np.inf, 0.0])
    for _ in range(5):
        fleet.step()
    return fleet


@pytest.fixture
def folder(tmp_path, fleet):
    """The fleet's log, written in two sittings, so that the second part has no episode's end."""
    folder = RunFolder(tmp_path)
    with folder.writing():
        for parts in (fleet.parts[:2], fleet.parts[2:]):
            with folder.steps as log:
                for steps in parts:
                    log.append(steps, {"tick": steps.tick})
                    log.flush()
            folder.record_event(0, "resumed")
    return folder


def test_steps_come_back_with_the_same_values_and_types(fleet, folder):
    stored = Steps.concatenate(list(RunFolder(folder.path).steps))

    for name, column in vars(fleet.log).items():
        np.testing.assert_array_equal(getattr(stored, name), column, strict=True, err_msg=name)
    assert folder.steps.bookmark()["tick"].tolist() == [6, 6, 6]


def test_pandas_reads_the_folder_with_words_and_nulls(folder):
    rows = pd.read_parquet(folder.path / "log").set_index(["robot", "tick"])

    assert len(rows) == 21
    assert rows["mode"].value_counts().to_dict() == {
        "policy": 14,
        "resetting": 3,
        "waiting": 2,
        "human": 2,
    }
    assert rows["ending"].dropna().to_dict() == {
        (0, 0): "failed",
        (2, 0): "truncated",
        (0, 5): "reset",
    }
    assert rows["success"].dropna().to_dict() == {(0, 0): False, (2, 0): True}
    assert rows["action"][1, 2].tolist() == [1, 2, 0]
    assert rows["action"].isna().sum() == 5


def test_duckdb_reads_the_parts(folder):
    query = """
        select count(*), count(controller), count(final_observation), sum(reward),
               count(*) filter (mode = 'human' and action[1:2] = observation)
        from read_parquet(?)
    """

    totals = duckdb.connect().execute(query, [f"{folder.path}/log/*.parquet"]).fetchone()

    assert totals == (21, 5, 2, 16, 2)


def test_steps_reach_the_disk_while_the_fleet_is_blocked(tmp_path, fleet):
    with StepLog(tmp_path) as log:
        log.append(fleet.log, {"tick": np.array(7)})
        deadline = time.monotonic() + 60
        while not list(StepLog(tmp_path)) and time.monotonic() < deadline:
            time.sleep(0.02)

        assert [len(steps) for steps in StepLog(tmp_path)] == [21]


def test_an_interrupted_run_keeps_all_that_it_logged(tmp_path, fleet):
    def run():
        with StepLog(tmp_path) as log:
            log.append(fleet.log, {"tick": np.array(7)})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run()
    assert len(pd.read_parquet(tmp_path)) == 21


def test_nothing_is_stored_after_a_failed_write(tmp_path, fleet, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    log = StepLog(tmp_path)
    log.append(fleet.parts[0], {"tick": np.array(0)})
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        with pytest.raises(OSError, match="No space"):
            log.flush()

    with pytest.raises(OSError, match="No space"):
        log.append(fleet.parts[1], {"tick": np.array(1)})
    assert [steps.tick.max() for steps in StepLog(tmp_path)] == [0]


def test_a_log_never_written_is_empty(tmp_path):
    log = StepLog(tmp_path / "log")

    assert (list(log), log.bookmark()) == ([], None)


def test_someone_elses_parquet_is_reported_as_damage(tmp_path):
    pq.write_table(pa.table({"price": [1]}), tmp_path / "part-000000.parquet")

    with pytest.raises(FleetlearnError, match="is damaged"):
        list(StepLog(tmp_path))
    with pytest.raises(FleetlearnError, match="is damaged"):
        StepLog(tmp_path).bookmark()


def test_a_torn_last_record_loses_only_its_own_steps(tmp_path, fleet):
    stream = tmp_path / "_part-000000.arrows"
    with StepLog(tmp_path) as log:
        for number, steps in enumerate(fleet.parts[:2]):
            start = stream.stat().st_size if number else 0
            log.append(steps, {"tick": np.array(number)})
            log.flush()
        content = stream.read_bytes()
    (tmp_path / "part-000000.parquet").unlink()

    for size in range(start, len(content), 29):
        stream.write_bytes(content[:size])
        assert [steps.tick.tolist() for steps in StepLog(tmp_path)] == [[0, 0, 0]]
        assert StepLog(tmp_path).bookmark() == {"tick": 0}
