"""Some of a fleet's robots, in a process of their own."""

import os
import pickle
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import reduce
from multiprocessing.connection import Connection
from typing import Any, Literal, NamedTuple

import cloudpickle
import gymnasium as gym

from fleetlearn.errors import FleetlearnError, blame, blaming
from fleetlearn.robots.batch import Batch, Robots

Way = Sequence[Callable[[Any], Any]]
"""Leads from a simulator to something in it: each function takes what the last returned."""


class Recipe(NamedTuple):
    """How a worker builds its robots."""

    batch: Batch
    make_env: Callable[[], gym.Env]
    reveal: Callable[[Any], Any]
    """Turns a simulator into what is sent along for supervisors."""

    def pack(self) -> bytes:
        try:
            return cloudpickle.dumps(self)
        except Exception as error:
            raise FleetlearnError(
                f"The task's factory cannot be sent to a worker process ({error}). Make it a "
                "function that creates all that it needs when called."
            ) from error


class Request(NamedTuple):
    method: Literal["open", "reset", "step", "picture", "read"]
    robots: Sequence[int]
    """By their numbers in the fleet."""
    argument: Any = None


class Reply(NamedTuple):
    """The answer to a reset or a step."""

    robots: Sequence[int]
    result: Any
    """What the batch returned."""
    shown: list[tuple[Any, Any]]
    """Each robot's observation as it came, and what is revealed of its simulator."""


class Host:
    """Gives one pickled answer to each request. The first opens its robots, from a recipe."""

    def __init__(self) -> None:
        self._robots: Robots | None = None
        self._first = 0

    def answer(self, request: Request) -> bytes:
        try:
            return cloudpickle.dumps(self._serve(request))
        except FleetlearnError as error:
            return pickle.dumps(FleetlearnError(self._renumber(str(error))))
        except Exception as error:
            return pickle.dumps(blame(f"The worker of {name_robots(request.robots)}", error))

    def close(self) -> None:
        if self._robots:
            self._robots.close()

    def _serve(self, request: Request) -> Any:
        if request.method == "open":
            return self._open(request.robots, request.argument)
        assert self._robots
        own = [robot - self._first for robot in request.robots]
        if request.method == "picture":
            return self._robots.picture(*own)
        if request.method == "read":
            return self._read(self._robots.show(*own)[1], request.argument)
        result = getattr(self._robots, request.method)(own, request.argument)
        shown = [self._robots.show(robot) for robot in own]
        with blaming(f"The true_state of {name_robots(own)}"):
            shown = [(seen, self._reveal(simulator)) for seen, simulator in shown]
        return Reply(request.robots, result, shown)

    def _open(self, robots: Sequence[int], recipe: bytes) -> Any:
        with blaming("Loading the task's factory in a worker process"):
            batch, make_env, self._reveal = pickle.loads(recipe)
        self._first, self._robots = robots[0], batch(make_env, len(robots))
        return self._robots.spaces, self._robots.step_seconds

    def _read(self, simulator: Any, way: Way) -> tuple[Any, Exception | None, bool]:
        """Return what is found or raised, and whether the simulator is the whole batch."""
        try:
            found = reduce(lambda thing, follow: follow(thing), way, simulator)
        except Exception as error:
            return None, error, False
        return self._reveal(found), None, simulator is self._robots

    def _renumber(self, message: str) -> str:
        """The batch counts its robots from 0."""
        subject = r"^(Robot|The \w+ of robot) (\d+)\b"
        return re.sub(subject, lambda found: f"{found[1]} {int(found[2]) + self._first}", message)


def serve(pipe: Connection) -> None:
    # Every process that computes on a GPU takes some of its memory, and there is one a robot.
    os.environ["JAX_PLATFORMS"] = "cpu"
    with closing(Host()) as host:
        while True:
            pipe.send_bytes(host.answer(pipe.recv()))


def name_robots(robots: Sequence[int]) -> str:
    return f"robot {robots[0]}" if len(robots) == 1 else f"robots {min(robots)} to {max(robots)}"
