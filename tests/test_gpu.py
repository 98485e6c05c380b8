"""What only a GPU can show. The rest of the suite runs on one too, where there is one."""

import json
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import jax
import numpy as np
import pytest
import tiny_runs
from gymnasium.spaces import Box
from lessons import rows, teach
from live_fleet import IIFL, drive, events, until

import fleetlearn as fl
from fleetlearn.learners.objectives import cloning
from fleetlearn.policies.deployed import DeployedPolicy
from fleetlearn.policies.devices import is_cpu, main_device
from fleetlearn.policies.weights import name_arrays
from fleetlearn.robots.spaces import Spaces
from fleetlearn.robots.workers import WorkerRobots

pytestmark = pytest.mark.skipif(is_cpu(main_device()), reason="needs a GPU and the cuda extra")

ON_A_CPU = """
import sys, jax, numpy as np, fleetlearn as fl
decision = fl.load_policy(sys.argv[1]).decide(np.load("seen.npy"))
assert jax.default_backend() == "cpu"
np.savez("decided.npz", **vars(decision))
"""


def test_a_policy_trained_on_a_gpu_decides_alike_on_a_cpu(maze_run, tmp_path):
    seen = np.random.default_rng(0).uniform(0, 2, (5000, 2))
    np.save(tmp_path / "seen.npy", seen)
    command = [sys.executable, "-c", ON_A_CPU, maze_run.path]

    subprocess.run(command, cwd=tmp_path, env=os.environ | {"JAX_PLATFORMS": "cpu"}, check=True)

    here, there = fl.load_policy(maze_run.path).decide(seen), np.load(tmp_path / "decided.npz")
    # Rounding can tip the choice between two actions that are equally good.
    assert np.isclose(here.action, there["action"], atol=1e-4).all(axis=1).mean() > 0.99
    np.testing.assert_allclose(here.uncertainty, there["uncertainty"], rtol=1e-3, atol=1e-4)


def test_pictures_are_learned_and_decided_on_the_gpu_and_the_same_seed_repeats():
    spaces = Spaces(Box(0, 255, (16, 16, 3), np.uint8), Box(-1, 1, (1,)))
    pictures = np.random.default_rng(0).integers(0, 40, (300, 16, 16, 3), np.uint8)
    pictures[::2, 4:8, 1:4], pictures[1::2, 4:8, 12:15] = 255, 255
    sides = np.resize([-0.8, 0.8], 300)

    first, second = (teach(tiny_runs.IIFL, rows(pictures, sides), spaces).current for _ in range(2))

    assert first.weights.encoders[0].patches.devices() == {first.device_for(1)} == {main_device()}
    actions = DeployedPolicy(first, spaces).decide(pictures).action
    np.testing.assert_allclose(actions[:, 0], sides, atol=0.2)
    np.testing.assert_equal(name_arrays(first.weights), name_arrays(second.weights))


def share_of_the_card():
    memory = main_device().memory_stats()
    return memory["pool_bytes"] / memory["bytes_limit"]


@dataclass(frozen=True)
class Telling:
    """Cloning, which notes how much of the card each process that traces it holds."""

    folder: Path

    def __call__(self, *label):
        (self.folder / f"{os.getpid()}.share").write_text(json.dumps(share_of_the_card()))
        return cloning(*label)


def test_the_server_and_its_learner_each_take_a_little_of_the_card(rig, tmp_path):
    rig.serve(method=replace(tiny_runs.BC, schedule=IIFL.schedule, objective=Telling(tmp_path)))
    arm, operator = rig.arm(hz=40), rig.operator()
    operator.take(0)
    drive(operator, lambda _: [0.6], arm.is_driven(120))
    until(lambda: events(rig.out, "published") and operator.fleet["live"] is not None)
    operator.hand_back()

    assert arm.await_mode("policy").action == pytest.approx(0.6, abs=0.1)
    server, learner = (json.loads(file.read_text()) for file in tmp_path.glob("*.share"))
    assert 0 < server + learner < 0.5


def test_a_simulator_that_uses_jax_in_a_worker_stays_off_the_card():
    class Curious(tiny_runs.Dials):
        observation_space = Box(0, 1, (1,))

        def draw(self):
            return np.float32([jax.default_backend() == "cpu"])

    with closing(WorkerRobots(Curious, 1)) as robots:
        assert robots.reset([0], [0]).all()
