"""Any Gymnasium environment as a batch of robots."""

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from numbers import Real
from typing import Any

import gymnasium as gym
import numpy as np
from jaxtyping import Float

from fleetlearn.data.steps import Ending
from fleetlearn.errors import FleetlearnError, blame, blaming
from fleetlearn.robots.batch import Outcome
from fleetlearn.robots.camera import Camera, Picture
from fleetlearn.robots.spaces import Spaces

MAX_EPISODE_STEPS = 10_000
"""Where an episode is cut if its environment declares no time limit."""

_OLD_API = (
    "It follows the old `gym` API. Port it to Gymnasium (subclass gymnasium.Env; reset takes a "
    "seed and returns observation and info; step returns five values), or wrap it with `shimmy`."
)


class GymRobots:
    """Steps `count` environments one after another, and checks all that they return."""

    def __init__(self, make_env: Callable[[], gym.Env], count: int) -> None:
        with ExitStack() as built:
            # The first is checked alone, so that a slow simulator is not built `count` times.
            first = built.enter_context(closing(_build(make_env)))
            emphasis = getattr(first.unwrapped, "observation_emphasis", 1.0)
            self.spaces = Spaces(first.observation_space, first.action_space, emphasis)
            others = [built.enter_context(closing(_build(make_env))) for _ in range(count - 1)]
            self._envs = [first, *others]
            if len({id(env.unwrapped) for env in self._envs}) < count:
                raise FleetlearnError(
                    "The task's factory returned the same environment twice. Each robot needs its "
                    "own: build a new one in every call."
                )
            self._closer = built.pop_all()
        period = getattr(first.unwrapped, "dt", None)
        self.step_seconds = float(period) if isinstance(period, Real) else math.nan
        self._limit = _time_limit(first)
        self._ages = [0] * count
        self._observations: list[Any] = [None] * count
        self._camera = Camera()

    def reset(self, robots: Sequence[int], seeds: Sequence[int]) -> Float[np.ndarray, "robots obs"]:
        for robot, seed in zip(robots, seeds, strict=True):
            with blaming("The environment's reset"):
                result = self._envs[robot].reset(seed=seed)
            if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
                raise FleetlearnError(f"The environment's reset returned no info. {_OLD_API}")
            self._observations[robot], self._ages[robot] = result[0], 0
        return self._flatten(robots)

    def step(self, robots: Sequence[int], actions: Float[np.ndarray, "robots act"]) -> Outcome:
        native = self.spaces.native_actions(actions)
        commands = native.tolist() if self.spaces.choices else native
        results = [self._step_one(*pair) for pair in zip(robots, commands, strict=True)]
        outcome = Outcome.uneventful(self._flatten(robots), self.spaces.action_size)
        for row, (robot, result) in enumerate(zip(robots, results, strict=True)):
            self._fill(outcome, row, robot, *result)
        return outcome

    def show(self, robot: int) -> tuple[Any, gym.Env]:
        return self._observations[robot], self._envs[robot]

    def picture(self, robot: int) -> Picture | None:
        started = self._observations[robot] is not None
        return self._camera.shoot(self._envs[robot]) if started else None

    def close(self) -> None:
        self._closer.close()

    def _step_one(self, robot: int, action: Any) -> tuple[Any, ...]:
        try:
            result = self._envs[robot].step(action)
        except Exception as error:
            raise blame(f"The environment of robot {robot}", error) from error
        if not (isinstance(result, tuple) and len(result) == 5):
            raise FleetlearnError(f"The environment's step returned no five values. {_OLD_API}")
        self._observations[robot] = result[0]
        self._ages[robot] += 1
        return result[1:]

    def _fill(
        self,
        outcome: Outcome,
        row: int,
        robot: int,
        reward: Any,
        terminated: Any,
        truncated: Any,
        info: dict[str, Any],
    ) -> None:
        if not isinstance(info, dict):
            raise self._complaint(robot, f"info is {info!r:.80}, not a dict")
        outcome.reward[row] = self._number(robot, "reward", reward)
        outcome.cost[row] = self._number(robot, "cost", info.get("cost", 0.0))
        if (completion := info.get("route_completion")) is not None:
            outcome.route_completion[row] = self._number(robot, "route_completion", completion)
        if (applied := info.get("applied_action")) is not None:
            try:
                outcome.applied_action[row] = self.spaces.flatten_action(applied)
            except ValueError as error:
                raise self._complaint(robot, f"applied_action {error}") from None
        terminated = self._flag(robot, "terminated", terminated)
        truncated = self._flag(robot, "truncated", truncated)
        needs_reset = self._flag(robot, "needs_reset", info.get("needs_reset"))
        if (success := self._flag(robot, "is_success", info.get("is_success"))) is not None:
            outcome.success[row] = success
        if needs_reset or (terminated and success is False):
            outcome.ending[row] = Ending.FAILED
        elif terminated:
            outcome.ending[row] = Ending.TERMINATED
        elif truncated or self._ages[robot] >= self._limit:
            outcome.ending[row] = Ending.TRUNCATED

    def _number(self, robot: int, name: str, value: Any) -> float:
        try:
            number = float(value.item() if isinstance(value, np.ndarray) else value)
        except TypeError, ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self._complaint(robot, f"{name} is {value!r:.80}, not one finite number")
        return number

    def _flag(self, robot: int, name: str, value: Any) -> bool | None:
        if value is None or isinstance(value, bool):
            return value
        with suppress(TypeError, ValueError):
            if math.isfinite(number := np.asarray(value).item()):
                return bool(number)
        raise self._complaint(robot, f"{name} flag is {value!r:.80}, not True or False")

    def _flatten(self, robots: Sequence[int]) -> Float[np.ndarray, "robots obs"]:
        try:
            return self.spaces.flatten_observations([self._observations[r] for r in robots])
        except ValueError as error:
            if len(robots) == 1:
                raise self._complaint(robots[0], f"observation {error}") from None
            # One at a time, to name the robot at fault.
            return np.concatenate([self._flatten([robot]) for robot in robots])

    def _complaint(self, robot: int, fault: str) -> FleetlearnError:
        return FleetlearnError(
            f"Robot {robot}, {self._ages[robot]} steps into an episode: the {fault}. "
            "Correct what the environment returns."
        )


def _build(make_env: Callable[[], gym.Env]) -> gym.Env:
    with blaming("The task's factory"):
        try:
            env = make_env()
        except gym.error.DependencyNotInstalled as error:
            raise FleetlearnError(f"The task needs a package that is missing. {error}") from error
    is_gymnasium = isinstance(env, gym.Env)
    if not is_gymnasium and not any(base.__module__ == "gym.core" for base in type(env).__mro__):
        raise FleetlearnError(
            f"The task's factory returned a {type(env).__name__}. It must return one gymnasium.Env "
            "(not an old `gym` environment, nor a vector of environments)."
        )
    if not is_gymnasium or not inspect.signature(env.unwrapped.reset).parameters:
        raise FleetlearnError(f"Cannot run {type(env).__name__}. {_OLD_API}")
    for name in ("observation_space", "action_space"):
        if getattr(env, name, None) is None:
            raise FleetlearnError(f"The environment has no {name}. Set it in its __init__.")
    return env


def _time_limit(env: gym.Env) -> float:
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            return math.inf
        env = env.env
    return MAX_EPISODE_STEPS
