import itertools
import json
from dataclasses import replace

import pandas as pd
import pytest
from tiny_runs import (
    BC,
    CLUMSY,
    IIFL,
    MAZE,
    SHORT,
    Dials,
    Lapsing,
    assert_same_run,
    contents,
    read_log,
)

import fleetlearn as fl
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.experiment import operate
from fleetlearn.experiment.lockstep import Lockstep
from fleetlearn.experiment.trials import Trials
from fleetlearn.fleet.gates import AtRandom
from fleetlearn.learners.aggregate import AggregatingLearner

pytestmark = pytest.mark.usefixtures("without_report")


def interrupt(owner, name, call, **options):
    """Start a run, and press Ctrl-C in place of one call of `owner.name`."""
    original, calls = getattr(owner, name), itertools.count(1)

    def interrupting(*arguments, **keywords):
        if next(calls) == call:
            raise KeyboardInterrupt
        return original(*arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, interrupting)
        with pytest.raises(KeyboardInterrupt):
            fl.run(**options)


@pytest.mark.parametrize(
    "moment",
    [
        pytest.param((Lockstep, "act", 1), id="before anything"),
        pytest.param((Lockstep, "act", 45), id="in a demonstration"),
        pytest.param((AggregatingLearner, "train", 1), id="before the first training"),
        pytest.param((operate, "write_atomically", 2), id="between saving policy and learner"),
        pytest.param((Trials, "run", 2), id="in the evaluation"),
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(moment, maze_run, tmp_path):
    interrupt(*moment, **MAZE, method=IIFL, out=tmp_path)

    fl.run(**MAZE, method=IIFL, out=tmp_path, resume=True)

    assert_same_run(tmp_path, maze_run.path)


def test_a_run_resumes_exactly_in_the_middle_of_a_hard_reset(routes_run, tmp_path):
    log = read_log(routes_run.path)
    settings = json.loads((routes_run.path / "config.json").read_text())["settings"]
    call = log.tick[log["mode"] == "resetting"].min() + 3
    interrupt(
        operate.Operation, "_step", call, task="two-routes", method=CLUMSY, **settings, out=tmp_path
    )

    fl.run(method=CLUMSY, out=tmp_path, resume=True)

    assert_same_run(tmp_path, routes_run.path)


def test_a_failure_keeps_the_log_and_an_own_task_goes_on_with_new_episodes(tmp_path):
    options = {"task": Dials, "method": replace(BC, gate=AtRandom()), **SHORT, "out": tmp_path}
    with pytest.raises(fl.FleetlearnError, match="ZeroDivisionError"):
        fl.run(**options, supervisors=[Lapsing(at=80 + 24)])
    kept = read_log(tmp_path)

    fl.run(**options, supervisors=[Lapsing(at=1000)], resume=True)

    log = read_log(tmp_path)
    assert len(kept) == 4 * 23
    pd.testing.assert_frame_equal(log[: len(kept)], kept)
    assert log.tick.tolist() == sorted(list(range(SHORT["steps"])) * 4)
    assert set(log.step[log.tick == 23]) == {0}
    assert {"tick": 23, "kind": "resumed"} in RunFolder(tmp_path).events()


def test_resuming_a_finished_run_changes_nothing(maze_run, maze_copy):
    result = fl.run(method=IIFL, out=maze_copy, resume=True)

    assert result.summary == maze_run.summary
    assert contents(maze_copy) == contents(maze_run.path)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"seed": 5}, "--seed 0, and not 5"),
        ({"task": "maze-calm"}, "--task maze, and not maze-calm"),
        ({"method": BC}, "--method iifl, and not bc"),
        ({"method": "iifl"}, "--method iifl, as it then was"),
        ({"method": None}, "Name it again with --method"),
        ({"supervisors": [abs]}, "--supervisors"),
    ],
)
def test_resuming_with_other_options_is_refused(change, complaint, maze_copy):
    with pytest.raises(fl.FleetlearnError, match=complaint):
        fl.run(**{"method": IIFL} | change, out=maze_copy, resume=True)


def test_a_run_resumes_exactly_in_the_middle_of_a_chunk(tmp_path):
    options = MAZE | {"method": IIFL, "history": 2, "chunk": 3, "steps": 60, "curve_episodes": 0}
    fl.run(**options, out=tmp_path / "whole")
    interrupt(operate.Operation, "_step", 39, **options, out=tmp_path / "broken")

    fl.run(method=IIFL, out=tmp_path / "broken", resume=True)

    assert_same_run(tmp_path / "broken", tmp_path / "whole")
