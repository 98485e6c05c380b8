from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import fleetlearn as fl
from fleetlearn.tasks.maze.world import Guide, Maze
from fleetlearn.tasks.two_routes import PassOn, TwoRoutes


def drive(env, pilot, seed):
    path, (observation, _) = [], env.reset(seed=seed)
    while True:
        observation, _, terminated, truncated, info = env.step(np.array(pilot(observation)))
        path.append(observation)
        if terminated or truncated:
            return np.array(path), info["is_success"]


def guide(seed):
    rng = np.random.default_rng(seed)
    return lambda observation: Guide().advise(SimpleNamespace(observation=observation, rng=rng))


@pytest.mark.parametrize("env", [Maze(), TwoRoutes()])
def test_gymnasium_accepts_the_environment(env):
    assert check_env(env, skip_render_check=True) is None


def test_the_guide_takes_each_route_half_the_time_and_arrives_in_wind():
    trips = [drive(Maze(), guide(seed), seed) for seed in range(200)]

    assert all(arrived for _, arrived in trips)
    assert np.mean([path[5, 1] > 0 for path, _ in trips]) == pytest.approx(0.5, abs=0.1)


def test_wind_leaves_a_robot_that_goes_straight_along_the_top_wall():
    ask = guide(0)
    path, arrived = drive(Maze(), lambda cell: (1, 0) if cell[0] > 8 else ask(cell), 0)

    assert not arrived
    assert path[-1].tolist() == [26, 2]


@pytest.mark.parametrize("side", [-1, 1])
def test_each_supervisor_passes_the_obstacle_on_their_side(side):
    path, arrived = drive(TwoRoutes(), PassOn(side), 0)

    assert arrived
    assert np.sign(path[np.abs(path[:, 1]).argmin(), 0]) == side


def test_help_teaches_the_fleet_the_wind_and_then_stops(tmp_path):
    summary = fl.run(task="maze", out=tmp_path, seed=100, quiet=True).summary

    assert summary["learning_curve"][0]["scores"]["success_rate"] < 0.1
    assert summary["autonomous"]["success_rate"] >= 0.98
    assert summary["human_steps"] < 0.8 * 1000
