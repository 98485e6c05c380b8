"""One environment in a process of its own."""

import pickle
import re
from collections.abc import Callable
from contextlib import closing
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle
import gymnasium as gym

from fleetlearn.errors import FleetlearnError, blame, blaming
from fleetlearn.robots.gym_robots import GymRobots


class Reply(NamedTuple):
    """The answer to a reset or a step."""

    result: Any
    """What `GymRobots` returned."""
    observation: Any
    state: Any


def pack_factory(make_env: Callable[[], gym.Env]) -> bytes:
    try:
        return cloudpickle.dumps(make_env)
    except Exception as error:
        raise FleetlearnError(
            f"The task's factory cannot be sent to a worker process ({error}). Make it a function "
            "that creates all that it needs when called."
        ) from error


def serve(pipe: Connection) -> None:
    """The first message is a robot's number and pickled factory. Each message has one answer."""
    robot, factory = pipe.recv()
    try:
        with blaming("Loading the task's factory in a worker process"):
            robots = GymRobots(pickle.loads(factory), 1)
    except FleetlearnError as error:
        pipe.send(FleetlearnError(str(error)))
        return
    with closing(robots):
        pipe.send_bytes(cloudpickle.dumps((robots.spaces, robots.step_seconds)))
        while True:
            pipe.send_bytes(_answer(robots, robot, *pipe.recv()))


def _answer(robots: GymRobots, robot: int, method: str, argument: Any) -> bytes:
    if method == "picture":
        return pickle.dumps(robots.picture(0))
    try:
        result = getattr(robots, method)([0], argument)
        observation, env = robots.show(0)
        with blaming(f"The true_state of robot {robot}"):
            state = getattr(env.unwrapped, "true_state", lambda: None)()
        return cloudpickle.dumps(Reply(result, observation, state))
    except FleetlearnError as error:
        # `GymRobots` knows its only robot as number 0.
        message = re.sub(r"^(Robot|The environment of robot) 0\b", rf"\1 {robot}", str(error))
        return pickle.dumps(FleetlearnError(message))
    except Exception as error:
        return pickle.dumps(blame(f"Sending the observation and state of robot {robot}", error))
