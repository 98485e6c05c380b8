import inspect
import itertools
import json
import re
import subprocess
import sys
from dataclasses import fields
from functools import partial
from pathlib import Path

import pytest
import tiny_runs

import fleetlearn as fl
from fleetlearn import methods
from fleetlearn.cli.evaluate import Evaluate
from fleetlearn.cli.run import Run
from fleetlearn.progress import Progress
from fleetlearn.tasks import maze

OWN_MODULE = """
from tiny_runs import BC, Dials, turn_dials

def make():
    print("Chatter from the simulator")
    return Dials()
"""


def test_help_lists_the_commands_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fleetlearn", "--help"]

    result = subprocess.run(command, capture_output=True, text=True, check=True)

    assert all(name in result.stdout for name in ("demo", "run", "eval", "report", "bench"))
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "tyro" in imported
    assert not imported & {"jax", "numpy", "matplotlib", "gymnasium"}


@pytest.mark.parametrize(("command", "function"), [(Run, "run"), (Evaluate, "evaluate")])
def test_a_command_has_the_options_of_its_function(command, function):
    parameters = inspect.signature(getattr(fl, function)).parameters

    assert {field.name for field in fields(command)} - {"json"} == set(parameters)


def test_a_task_in_the_current_folder_is_run_and_evaluated(cli, without_report):
    Path("mine.py").write_text(OWN_MODULE)
    parts = {"task": "mine:make", "supervisors": "mine:turn_dials", "method": "mine:BC"}

    ran = cli("run", **parts, **tiny_runs.SHORT, out="run")

    assert ran.code == 0
    assert re.search(r"success rate alone +n/a", ran.out)
    assert re.search(r"demonstration steps +80", ran.out)
    scores = json.loads(cli("eval", "run", "--json", task="mine:make").out)
    assert scores == json.loads(Path("run/summary.json").read_text())["autonomous"]
    del parts["supervisors"]
    assert "--supervisors mine:turn_dials" in cli("run", "--resume", **parts, out="run").error


def test_a_module_may_register_a_gymnasium_id(cli, without_report):
    Path("mine.py").write_text(
        OWN_MODULE + "import gymnasium\ngymnasium.register('OwnDials-v0', entry_point=make)"
    )
    parts = {"task": "mine:OwnDials-v0", "supervisors": "mine:turn_dials", "method": "mine:BC"}

    assert cli("run", **parts, **tiny_runs.SHORT, out="run").code == 0
    assert len(tiny_runs.read_log("run")) == 200


def test_opening_a_run_imports_nothing_that_it_names(cli, maze_copy, monkeypatch):
    Path("planted.py").write_text("open('imported', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    config = json.loads((maze_copy / "config.json").read_text())
    config["method"]["policy"]["part"] = "planted:Policy"
    config |= {"task": "planted:make", "supervisors": ["planted:expert"]}
    (maze_copy / "config.json").write_text(json.dumps(config))

    assert "with --task" in cli("eval", maze_copy).error
    assert "with --method" in cli("eval", maze_copy, task="maze").error
    assert "with --task" in cli("run", "--resume", method="iifl", out=maze_copy).error
    assert cli("report", maze_copy).code == 0
    assert not Path("imported").exists()


def test_eval_prints_each_score_with_its_interval(cli, routes_run):
    scores = json.loads(cli("eval", routes_run.path, "--json", episodes=9, seed=1).out)
    table = cli("eval", routes_run.path, episodes=9, seed=1).out

    assert scores["episodes"] == 9
    for name in ("success_rate", "mean_return", "mean_cost"):
        low, high = scores[f"{name}_interval"]
        assert low <= scores[name] <= high
    low, high = scores["success_rate_interval"]
    assert f"[{low:.3g}, {high:.3g}]" in table


def test_progress_shows_the_time_left_unless_quiet(cli, monkeypatch, without_report):
    slow = partial(Progress, clock=itertools.count(step=60).__next__)
    monkeypatch.setattr("fleetlearn.experiment.run.Progress", slow)
    options = tiny_runs.MAZE | {"method": "tiny_runs:CLUMSY", "eval_episodes": 12}

    loud, quiet = cli("run", **options, out="a"), cli("run", "--quiet", **options, out="b")

    for stage in ("Demonstrations", "Training", "Fleet steps", "Evaluating"):
        assert re.search(rf"{stage} \d+/\d+, [\d:]+ left", loud.error)
    assert (quiet.code, quiet.error) == (0, "")


def test_the_demo_compares_three_methods_in_a_new_folder(cli, monkeypatch, without_report):
    for name in ("iifl", "ibc", "bc"):
        monkeypatch.setitem(methods.METHODS, name, tiny_runs.shrink(methods.METHODS[name]))
    for name in ("robots", "steps", "demonstrations", "eval_episodes"):
        monkeypatch.setitem(maze.WINDY.protocol, name, tiny_runs.MAZE[name])
    Path("runs/demo").mkdir(parents=True)

    result = cli("demo")

    page = Path("runs/demo-2/report.html").resolve()
    assert result.out == f"Open {page}\n"
    assert re.findall(r'<a href="#run-\d">(\w+)', page.read_text()) == ["iifl", "ibc", "bc"]
