"""What stands in for the task of a policy that is trained on data alone."""

from typing import Any

import gymnasium as gym

from fleetlearn.robots.batch import Robots
from fleetlearn.robots.gym_robots import GymRobots
from fleetlearn.robots.spaces import Spaces
from fleetlearn.tasks.task import Task

NO_TASK = "recorded data"


class _Shell(gym.Env):
    """Has spaces, and is never stepped."""

    def __init__(self, spaces: Spaces) -> None:
        self.observation_space, self.action_space = spaces.observation, spaces.action

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        self.observation_space.seed(0)
        return self.observation_space.sample(), {}


def stand_in(spaces: Spaces) -> Task:
    def open_robots(*_: object) -> Robots:
        robots = GymRobots(lambda: _Shell(spaces), 1)
        robots.spaces = spaces
        return robots

    return Task(name=NO_TASK, make_env=lambda: _Shell(spaces), batch=open_robots)
