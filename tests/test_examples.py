import json
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import live_robot
import own_method
import own_task
import pytest
from live_fleet import until
from tiny_runs import read_log, shrink

import fleetlearn as fl

pytestmark = pytest.mark.usefixtures("without_report")


def test_own_task_is_learned_with_the_default_method(tmp_path, capsys):
    own_task.main(out=tmp_path, steps=100)

    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["autonomous"]["success_rate"] >= 0.8
    assert "Docked." in capsys.readouterr().out
    shown = read_log(tmp_path, "demonstrations")
    assert shown.success.dropna().tolist() == [True] * 10


def test_own_policy_trains_and_is_evaluated_from_the_command_line(cli):
    # Under another name, so that only the current folder can supply it.
    shutil.copy(own_method.__file__, "mine.py")
    options = {"task": "two-routes", "steps": 100, "eval_episodes": 10, "demonstrations": 2}

    assert cli("run", **options, method="mine:GAUSSIAN", out="run").code == 0

    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["human_steps"] > 0
    scores = cli("eval", "run", "--json", method="mine:GAUSSIAN").out
    assert json.loads(scores) == summary["autonomous"]
    assert "--method MODULE:PRESET" in cli("eval", "run").error
    assert "the method that the run used" in cli("eval", "run", method="iifl").error
    assert fl.load_policy("run", method=own_method.GAUSSIAN).version > 0
    assert cli("report", "run").code == 0


def test_own_gate_resets_failed_robots_before_it_helps_unsure_ones(tmp_path):
    method = shrink(own_method.RESETS_FIRST)
    # A policy that has hardly been trained crashes often.
    method = replace(method, schedule=replace(method.schedule, learning_rate=1e-4))
    options = {"task": "two-routes", "robots": 6, "humans": 1, "steps": 150, "eval_episodes": 1}

    fl.run(**options, takeover_steps=1, method=method, out=tmp_path, quiet=True)

    log = read_log(tmp_path)
    waited, helped, reset = (
        set(log.tick[log["mode"] == mode]) for mode in ("waiting", "human", "resetting")
    )
    assert helped
    assert reset
    assert waited <= reset


def test_the_cart_is_driven_to_its_mark_by_an_operator(rig, monkeypatch):
    rig.serve(frozen=True)
    monkeypatch.setenv("FLEETLEARN_TOKEN", rig.tokens.issue("robot", "cart"))
    cart = threading.Thread(target=live_robot.work, args=[rig.url, 1], daemon=True)
    cart.start()

    operator = rig.operator()
    while cart.is_alive():
        for view in operator.views(timeout=0.5):
            operator.drive(view, -5 * view.observation)

    until(lambda: not operator.fleet["robots"])
    rig.close()
    assert read_log(rig.out).success.dropna().tolist() == [True]
