"""The shipped supervisors, and the training that rebuilds them."""

import json
from dataclasses import replace

import numpy as np
import pytest

import fleetlearn as fl
from fleetlearn.data.files import pack_arrays
from fleetlearn.experiment.practise import plain_arrays, practise
from fleetlearn.learners.rounds import FreshRounds, Rounds
from fleetlearn.policies.stochastic import GaussianPolicy
from fleetlearn.policies.version import noise_for
from fleetlearn.progress import Progress
from fleetlearn.tasks.mujoco.recipes import RECIPES
from fleetlearn.tasks.mujoco.supervisor import Trained
from fleetlearn.tasks.mujoco.worlds import WORLDS

BALL = RECIPES["ball-balance"]
TINY = replace(
    BALL,
    rounds=3,
    robots=16,
    policy=GaussianPolicy(width=8),
    rule=replace(BALL.rule, width=8, batch=16),
)


@pytest.mark.parametrize(
    ("task", "episodes", "gauge", "low", "high"),
    [
        ("ball-balance", 50, "distance", 0, 0.25),
        ("ant", 8, "speed", 2, np.inf),
        ("anymal", 30, "velocity_error", 0, 0.4),
    ],
)
def test_the_supervisors_do_the_task_and_each_in_their_own_way(
    task, episodes, gauge, low, high, monkeypatch
):
    # Most falls come early, so many short episodes say more than a few whole ones.
    monkeypatch.setitem(WORLDS, task, replace(WORLDS[task], episode_steps=200))

    figures = fl.measure_supervisors(task, episodes=episodes, quiet=True)

    scores = figures["supervisors"].values()
    # A guard against broken weights or physics. The rates themselves take hundreds of episodes.
    assert np.mean([score["failure_rate"].mean for score in scores]) < 0.12
    assert all(low < score[gauge].mean < high for score in scores)
    assert 0.05 < figures["distance_between"] / figures["distance_to_random"] < 1


def test_numpy_acts_as_the_trained_policy_does(tmp_path):
    policy, _ = practise(TINY, 10, Progress(quiet=True))
    supervisor = Trained("ball-balance", 10, tmp_path)
    supervisor.path.write_bytes(pack_arrays(plain_arrays(policy)))
    observations = np.random.default_rng(0).normal(0, 5, (16, 24)).astype(np.float32)

    expected, _ = policy.decide(
        observations, np.zeros((16, 3), np.float32), noise_for(range(16), range(16))
    )

    np.testing.assert_allclose([supervisor(one) for one in observations], expected, atol=1e-5)


def test_forgetting_old_rounds_changes_nothing_for_ppo(monkeypatch):
    monkeypatch.setattr(FreshRounds, "paces", Rounds.paces)
    forgetful = plain_arrays(practise(TINY, 10, Progress(quiet=True))[0])
    monkeypatch.setattr(FreshRounds, "forgets", False)

    np.testing.assert_equal(plain_arrays(practise(TINY, 10, Progress(quiet=True))[0]), forgetful)


def test_the_command_rebuilds_what_is_missing_and_measures_it(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(RECIPES, "ball-balance", TINY)
    kept = Trained("ball-balance", 100).path
    (tmp_path / kept.name).write_bytes(kept.read_bytes())

    result = cli("supervisors", "ball-balance", "--rebuild", "--json", weights=tmp_path, episodes=3)

    returns = {s: one["return"][0] for s, one in json.loads(result.out)["supervisors"].items()}
    assert returns["100"] > max(returns["10"], returns["1000"])
    assert "distance to random" in cli("supervisors", "ball-balance", episodes=2).out


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["maze"], "Choose from ball-balance"),
        (["ant", "--rebuild"], "--weights"),
        (["ant", "--weights", "empty"], "Add --rebuild"),
        (["ant", "--episodes", "0"], "--episodes must be"),
    ],
)
def test_bad_options_end_with_advice(cli, words, advice):
    result = cli("supervisors", *words)

    assert result.code == 1
    assert advice in result.error
