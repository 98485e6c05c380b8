import math
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box

from fleetlearn.data.steps import UNREPORTED, Ending
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots import gym_robots
from fleetlearn.robots.gym_robots import GymRobots

USUAL = {"observation": [0, 0], "reward": 1, "terminated": False, "truncated": False, "info": {}}


class Parrot(gym.Env):
    """Returns what it is told to."""

    observation_space = action_space = Box(-1, 1, (2,))
    closed = False

    def __init__(self, **result):
        self.result = USUAL | result

    def reset(self, *, seed=None, options=None):
        return np.zeros(2, np.float32), {}

    def step(self, action):
        return tuple(self.result.values())

    def close(self):
        self.closed = True


def altered(**members):
    return type("Altered", (Parrot,), members)


def step_once(*envs):
    robots, everyone = GymRobots(iter(envs).__next__, len(envs)), range(len(envs))
    robots.reset(everyone, everyone)
    return robots.step(everyone, np.zeros((len(envs), 2), np.float32))


@pytest.mark.parametrize("name", ["Pendulum-v1", "CartPole-v1", "FrozenLake-v1"])
def test_a_robot_does_what_the_bare_environment_does(name):
    with closing(GymRobots(lambda: gym.make(name), 3)) as robots, gym.make(name) as env:
        env.action_space.seed(0)
        observation, over = env.reset(seed=11)[0], False
        first = robots.reset([2, 0], [11, 12])[0]
        np.testing.assert_array_equal(first, gym.spaces.flatten(env.observation_space, observation))
        while not over:
            action = env.action_space.sample()
            observation, reward, terminated, truncated, _ = env.step(action)
            outcome = robots.step([2], robots.spaces.flatten_action(action)[None])
            over = terminated or truncated

            flat = gym.spaces.flatten(env.observation_space, observation)
            np.testing.assert_array_equal(outcome.observation, [flat])
            np.testing.assert_array_equal(robots.show(2)[0], observation)
            assert (outcome.reward[0], outcome.ending[0] != Ending.NONE) == (reward, over)


@pytest.mark.parametrize(
    ("terminated", "truncated", "info", "ending", "success"),
    [
        (False, False, {}, Ending.NONE, UNREPORTED),
        (False, False, {"is_success": False, "needs_reset": False}, Ending.NONE, 0),
        (True, False, {}, Ending.TERMINATED, UNREPORTED),
        (True, True, {"is_success": np.float32(1)}, Ending.TERMINATED, 1),
        (True, False, {"is_success": False}, Ending.FAILED, 0),
        (np.True_, np.False_, {"is_success": np.array([0.0])}, Ending.FAILED, 0),
        (False, True, {"is_success": False}, Ending.TRUNCATED, 0),
        (False, False, {"needs_reset": True}, Ending.FAILED, UNREPORTED),
        (True, False, {"needs_reset": True, "is_success": True}, Ending.FAILED, 1),
    ],
)
def test_how_an_episode_ends(terminated, truncated, info, ending, success):
    outcome = step_once(Parrot(terminated=terminated, truncated=truncated, info=info))

    assert (outcome.ending[0], outcome.success[0]) == (ending, success)


def test_cost_and_the_applied_action_are_each_robots_own():
    telling = Parrot(reward=np.array([2.5]), info={"cost": 3, "applied_action": [0.5, -0.25]})

    outcome = step_once(Parrot(), telling)

    assert (outcome.reward.tolist(), outcome.cost.tolist()) == ([1, 2.5], [0, 3])
    np.testing.assert_array_equal(outcome.applied_action, [[np.nan, np.nan], [0.5, -0.25]])


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"observation": [0, np.nan]}, "observation is not finite"),
        ({"observation": [np.inf, 0]}, "observation is not finite"),
        ({"observation": [0, 0, 0]}, r"observation has shape \(3,\)"),
        ({"observation": None}, "observation is not made of numbers"),
        ({"reward": np.nan}, "reward is nan"),
        ({"reward": np.ones(2)}, "reward is array"),
        ({"reward": None}, "reward is None"),
        ({"terminated": np.ones(2, bool)}, "terminated flag is array"),
        ({"info": None}, "info is None"),
        ({"info": {"cost": math.inf}}, "cost is inf"),
        ({"info": {"applied_action": [0]}}, "applied_action has shape"),
        ({"info": {"is_success": "no"}}, "is_success flag is 'no'"),
        ({"info": {"is_success": math.nan}}, "is_success flag is nan"),
        ({"info": {"needs_reset": [False, False]}}, "needs_reset flag is"),
    ],
)
def test_a_bad_result_names_the_robot_and_the_fault(result, message):
    with pytest.raises(FleetlearnError, match=f"Robot 1, .*{message}"):
        step_once(Parrot(), Parrot(**result), Parrot())


def test_a_first_observation_is_checked_too():
    with pytest.raises(FleetlearnError, match=r"0 steps .* not finite"):
        step_once(altered(reset=lambda self, seed: ([np.nan, 0], {}))())


@pytest.mark.parametrize("method", ["__init__", "reset", "step"])
def test_an_exception_in_the_environment_names_its_line(method):
    def run():
        robots = GymRobots(altered(**{method: lambda *args, **options: 1 / 0}), 1)
        robots.reset([0], [0])
        robots.step([0], np.zeros((1, 2)))

    with pytest.raises(FleetlearnError, match=r"ZeroDivisionError.*test_gym_robots.py, line \d+"):
        run()


@pytest.mark.parametrize(
    "old",
    [
        type("Mine", (type("Env", (), {"__module__": "gym.core"}),), {}),
        altered(reset=lambda self: np.zeros(2)),
        altered(reset=lambda self, **options: np.zeros(2)),
        altered(reset=lambda self, **options: (0.0, 0.0)),
        altered(step=lambda self, action: (np.zeros(2), 0.0, False, {})),
    ],
    ids=["base class", "no seed", "no info", "a pair for an observation", "four values"],
)
def test_the_old_gym_api_is_recognised(old):
    with pytest.raises(FleetlearnError, match="old `gym` API"):
        step_once(old())


def needs_a_package():
    raise gym.error.DependencyNotInstalled('Run `pip install "gymnasium[box2d]"`')


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: None, "returned a NoneType"),
        (lambda: gym.make_vec("CartPole-v1", 2), "nor a vector"),
        (altered(action_space=None), "has no action_space"),
        (needs_a_package, "missing.*pip install"),
        (iter([Parrot()] * 2).__next__, "same environment twice"),
    ],
)
def test_a_bad_factory_is_explained(factory, message):
    with pytest.raises(FleetlearnError, match=message):
        GymRobots(factory, 2)


def test_environments_are_closed_also_when_a_later_one_cannot_be_built():
    envs = [Parrot() for _ in range(4)]

    GymRobots(iter(envs[:2]).__next__, 2).close()
    with pytest.raises(FleetlearnError):
        GymRobots(iter([*envs[2:], None]).__next__, 3)

    assert [env.closed for env in envs] == [True] * 4


def test_an_unsupported_space_is_refused_before_the_whole_fleet_is_built():
    supply = iter([altered(action_space=gym.spaces.MultiBinary(2))() for _ in range(5)])

    with pytest.raises(FleetlearnError, match="not supported"):
        GymRobots(supply.__next__, 5)
    assert len(list(supply)) == 4


@pytest.mark.parametrize(
    ("factory", "length"), [(Parrot, 3), (lambda: gym.wrappers.TimeLimit(Parrot(), 5), 5)]
)
def test_an_episode_is_cut_only_if_it_has_no_time_limit(monkeypatch, factory, length):
    monkeypatch.setattr(gym_robots, "MAX_EPISODE_STEPS", 3)
    robots = GymRobots(factory, 1)

    for _ in range(2):
        robots.reset([0], [0])
        endings = [robots.step([0], np.zeros((1, 2))).ending[0] for _ in range(length)]
        assert endings == [Ending.NONE] * (length - 1) + [Ending.TRUNCATED]


@pytest.mark.parametrize(("dt", "seconds"), [(np.float32(0.25), 0.25), (1, 1), (None, math.nan)])
def test_the_control_period_is_the_environments_dt(dt, seconds):
    np.testing.assert_equal(GymRobots(altered(dt=dt), 1).step_seconds, seconds)
