"""Batches of robots that are stepped in other processes."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from jaxtyping import Float

from fleetlearn.data.steps import Ending
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.batch import Outcome
from fleetlearn.robots.camera import Picture
from fleetlearn.robots.child import Child
from fleetlearn.robots.gym_robots import GymRobots
from fleetlearn.robots.spaces import Spaces
from fleetlearn.robots.worker import PATIENCE_SECONDS, Link, Worker
from fleetlearn.robots.worker_process import Recipe, Reply, Request, serve

_CLOSING_SECONDS = 5.0


class SpreadRobots:
    """Shares `count` robots among workers that step at once, and replaces one that dies or hangs.

    The new worker replays the episodes from their seeds and actions, so results do not change.
    If it is lost too, or a replay leads elsewhere, the episode ends as truncated. Replaying moves
    the robots, so this is for simulators only.
    """

    def __init__(
        self, recipe: Recipe, count: int, places: Sequence[Callable[[], Link]], patience: float
    ) -> None:
        """Each of `places` starts a process for one worker."""
        packed, edges = recipe.pack(), np.arange(len(places) + 1) * count // len(places)
        shares = [range(*ends) for ends in pairwise(edges)]
        self._workers = [
            Worker(share, packed, place, patience)
            for share, place in zip(shares, places, strict=True)
        ]
        self._worker_of = [self._workers[i] for i, share in enumerate(shares) for _ in share]
        try:
            for worker in self._workers:
                worker.launch()
            greetings = [worker.greet() for worker in self._workers]
        except BaseException:
            self.close()
            raise
        self.spaces: Spaces = greetings[0][0]
        self.step_seconds: float = greetings[0][1]

    def reset(self, robots: Sequence[int], seeds: Sequence[int]) -> Float[np.ndarray, "robots obs"]:
        self._ask("reset", robots, np.array([int(seed) for seed in seeds], object))
        for robot, seed in zip(robots, seeds, strict=True):
            if robot not in self._worker_of[robot].episodes:
                raise FleetlearnError(
                    f"The worker of robot {robot} was lost twice in a reset with seed {seed}. "
                    "Try that reset by itself, and check that memory suffices."
                )
        return self._observations(robots)

    def step(self, robots: Sequence[int], actions: Float[np.ndarray, "robots act"]) -> Outcome:
        replies = self._ask("step", robots, np.asarray(actions, np.float32))
        outcome = Outcome.uneventful(self._observations(robots), self.spaces.action_size)
        outcome.ending[:] = Ending.TRUNCATED  # Stays for those that no worker answers for.
        rows = {robot: row for row, robot in enumerate(robots)}
        for reply in replies:
            outcome.put(np.array([rows[robot] for robot in reply.robots]), reply.result)
        return outcome

    def show(self, robot: int) -> tuple[Any, Any]:
        episode = self._worker_of[robot].episodes.get(robot)
        return episode.shown if episode else (None, None)

    def picture(self, robot: int) -> Picture | None:
        return self._worker_of[robot].picture(robot)

    def close(self) -> None:
        for worker in self._workers:
            if worker.link:
                worker.link.dismiss()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for worker in self._workers:
            worker.stop(max(deadline - time.monotonic(), 0.0))

    def _observations(self, robots: Sequence[int]) -> Float[np.ndarray, "robots obs"]:
        latest = [self._worker_of[robot].episodes[robot].observation for robot in robots]
        return np.array(latest, np.float32).reshape(len(robots), self.spaces.observation_size)

    def _ask(
        self, method: Literal["reset", "step"], robots: Sequence[int], arguments: np.ndarray
    ) -> list[Reply]:
        shares = defaultdict(list)
        for row, robot in enumerate(robots):
            shares[self._worker_of[robot]].append(row)
        for worker, rows in shares.items():
            worker.begin(Request(method, [robots[row] for row in rows], arguments[rows]))
        replies, errors = [], []
        for worker in shares:
            # Collect every answer even so, or it would be taken for that of the next request.
            try:
                replies.append(worker.finish())
            except FleetlearnError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return [reply for reply in replies if reply]


class WorkerRobots(SpreadRobots):
    """One process for each robot, for simulators that are slow or cannot share one.

    Supervisors are shown the environment's `true_state()`, if it has that method.
    """

    def __init__(
        self,
        make_env: Callable[[], gym.Env],
        count: int,
        *,
        patience_seconds: float = PATIENCE_SECONDS,
    ) -> None:
        recipe = Recipe(GymRobots, make_env, _true_state)
        super().__init__(recipe, count, [partial(Child, serve)] * count, patience_seconds)


def _true_state(env: gym.Env) -> Any:
    return getattr(env.unwrapped, "true_state", lambda: None)()
