import os
import sys
from contextlib import closing
from functools import partial

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest

from fleetlearn.robots.gym_robots import GymRobots
from fleetlearn.robots.workers import WorkerRobots

# Workers cannot import a test module by the name that pytest gives it.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

STEP = np.ones((1, 1), np.float32)


class Counter(gym.Env):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = gym.spaces.Box(0, 100, (1,))
    action_space = gym.spaces.Box(0, 1, (1,))

    def __init__(self, fault=None):
        self.fault, self.renders = fault, 0

    def reset(self, *, seed=None, options=None):
        self.count = seed
        return np.float32([self.count]), {}

    def step(self, action):
        assert self.render_mode is None
        self.count += 1
        return np.float32([self.count]), 0.0, False, False, {}

    def render(self):
        assert self.render_mode == "rgb_array"
        self.renders += 1
        return self.fault() if self.fault else np.full((4, 6, 3), self.count, np.uint8)


class Blind(Counter):
    metadata = {"render_modes": ["human"]}  # noqa: RUF012


def lacks_pygame():
    raise gym.error.DependencyNotInstalled("pygame is not installed")


@pytest.mark.parametrize("batch", [GymRobots, WorkerRobots])
def test_each_robot_is_drawn_as_it_is_now(batch):
    with closing(batch(Counter, 2)) as robots:
        assert robots.picture(0) is None
        robots.reset([0, 1], [10, 20])
        assert robots.picture(1).shape == (4, 6, 3)

        robots.step([1], STEP)

        assert [robots.picture(robot).max() for robot in (0, 1)] == [10, 21]


@pytest.mark.parametrize(
    ("make_env", "tries"),
    [(Blind, 0), (partial(Counter, lacks_pygame), 1), (partial(Counter, lambda: None), 1)],
)
def test_what_cannot_draw_has_no_picture_and_is_not_asked_again(
    make_env, tries, caplog, monkeypatch
):
    monkeypatch.setattr("fleetlearn.robots.camera._UNDRAWABLE", set())
    robots, others = GymRobots(make_env, 1), GymRobots(make_env, 1)
    robots.reset([0], [0])
    others.reset([0], [0])

    assert [robots.picture(0), robots.picture(0), others.picture(0)] == [None] * 3

    assert robots.show(0)[1].renders == len(caplog.records) == tries
    assert robots.step([0], STEP).observation == 1


def test_a_worker_that_dies_while_it_draws_loses_no_episode():
    with closing(WorkerRobots(partial(Counter, partial(os._exit, 3)), 1)) as robots:
        robots.reset([0], [5])
        robots.step([0], STEP)

        assert robots.picture(0) is None

        assert robots.step([0], STEP).observation == 7
        assert robots.picture(0) is None
