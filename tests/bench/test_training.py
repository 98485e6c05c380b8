import json
from dataclasses import replace

import numpy as np
import pytest
from tiny_runs import BC

import fleetlearn as fl
from fleetlearn.bench import suites
from fleetlearn.bench.cases import Training
from fleetlearn.tasks import pusht, registry


def test_the_suite_asks_for_its_data(tmp_path):
    with pytest.raises(fl.FleetlearnError, match="--data"):
        fl.benchmark("pusht", out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_target_positions_are_learned_in_chunks_and_scored(tmp_path, monkeypatch):
    brief = replace(pusht.TASK, protocol={"eval_episodes": 2})
    monkeypatch.setitem(registry.BUILT_IN, "pusht", brief)
    suite = replace(suites.PUSHT, cases=[Training("pusht", BC)])
    monkeypatch.setitem(suites.SUITES, "pusht", suite)
    seen, data = np.random.default_rng(0).uniform(50, 450, (400, 5)), tmp_path / "a.npz"
    np.savez(data, obs=seen, action=seen[:, :2] + 5, episode=np.arange(400) // 50)

    (record,) = fl.benchmark("pusht", data=data, seeds=1, out=tmp_path / "out", quiet=True)

    (run,) = (tmp_path / "out/runs/pusht/bc").iterdir()
    settings = json.loads((run / "config.json").read_text())["settings"]
    assert (settings["history"], settings["chunk"]) == (2, 8)
    again = fl.evaluate(run, quiet=True)
    assert again["mean_best_reward"] == record["autonomous"]["mean_best_reward"]
