import json
from dataclasses import replace

import duckdb
import numpy as np
import pytest
from tiny_runs import IIFL, MAZE, assert_same_run, read_log

import fleetlearn as fl
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.experiment.operate import Operation
from fleetlearn.learners import aggregate

pytestmark = pytest.mark.usefixtures("without_report")


def test_the_folder_holds_the_documented_files(maze_run):
    names = {path.name for path in maze_run.path.glob("[!.]*")}
    config = json.loads((maze_run.path / "config.json").read_text())

    assert names == {
        *("config.json", "summary.json", "report.html"),
        *("log", "demonstrations", "policies"),
    }
    assert json.loads((maze_run.path / "summary.json").read_text()) == maze_run.summary
    assert (config["format_version"], config["task"]) == (1, "maze")
    assert config["settings"]["steps"] == MAZE["steps"]
    assert config["spaces"]["action"]["shape"] == [2]
    assert config["versions"]["numpy"] == np.__version__


def test_the_summary_agrees_with_a_query_of_the_log(routes_run):
    query = f"""
        select count(*) total_steps, count(controller) human_steps, sum(cost) training_cost,
            count_if(mode = 'waiting') idle_steps, count_if(ending = 'reset') hard_resets,
            2 / 6 * sum(reward) / (1 + count(controller)) rohe
        from '{routes_run.path}/log/*.parquet'
    """
    totals = duckdb.sql(query).df().iloc[0].to_dict()

    assert totals == pytest.approx({name: routes_run.summary[name] for name in totals})
    assert min(totals["hard_resets"], totals["idle_steps"]) > 0
    shown = read_log(routes_run.path, "demonstrations")
    assert routes_run.summary["demonstration_steps"] == len(shown)


def test_each_step_names_the_policy_that_was_last_published(maze_run):
    published = [event["tick"] for event in RunFolder(maze_run.path).events()]
    log = read_log(maze_run.path)

    assert len(published) > 1
    assert (log.policy_version == np.searchsorted(published, log.tick, "right") - 1).all()


def test_a_seed_repeats_a_run_exactly(maze_run, tmp_path):
    fl.run(**MAZE, method=IIFL, seed=0, out=tmp_path)

    assert_same_run(tmp_path, maze_run.path)


def test_another_seed_gives_another_run(maze_run, tmp_path):
    fl.run(**MAZE, method=IIFL, seed=1, out=tmp_path)

    assert (read_log(tmp_path).uncertainty != read_log(maze_run.path).uncertainty).all()


@pytest.mark.parametrize("budget", [0, 20])
def test_the_human_budget_is_a_cap(budget, maze_run, tmp_path):
    summary = fl.run(**MAZE, method=IIFL, human_budget=budget, out=tmp_path).summary

    assert budget / 2 <= summary["human_steps"] <= budget < maze_run.summary["human_steps"]


def test_a_diverged_update_leaves_the_working_policy_in_service(maze_run, tmp_path, monkeypatch):
    step = Operation._step

    def step_and_spoil_training(self, tick):
        monkeypatch.setattr(aggregate, "cosine", lambda _, n: np.full(n, 1e30, np.float32))
        return step(self, tick)

    monkeypatch.setattr(Operation, "_step", step_and_spoil_training)

    summary = fl.run(**MAZE, method=IIFL, out=tmp_path).summary

    assert "diverged" in {event["kind"] for event in RunFolder(tmp_path).events()}
    assert set(read_log(tmp_path).policy_version) == {0}
    assert summary["autonomous"] == maze_run.summary["learning_curve"][0]["scores"]


@pytest.mark.parametrize("priority", [lambda _: [1.0], lambda _: [np.nan] * 4, lambda _: 1 / 0])
def test_a_faulty_gate_is_named(priority, tmp_path):
    gate = type("Faulty", (), {"priority": staticmethod(priority)})()

    with pytest.raises(fl.FleetlearnError, match="The gate Faulty"):
        fl.run(**MAZE, method=replace(IIFL, name="mine", gate=gate), out=tmp_path)
