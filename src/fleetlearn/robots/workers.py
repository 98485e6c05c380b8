"""A batch of robots with one process each, for simulators that are slow or cannot share one."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from jaxtyping import Float

from fleetlearn.data.steps import Ending
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.batch import Outcome
from fleetlearn.robots.camera import Picture
from fleetlearn.robots.child import Child, ChildLostError
from fleetlearn.robots.spaces import Spaces
from fleetlearn.robots.worker_process import Reply, pack_factory, serve

PATIENCE_SECONDS = 120.0
"""How long a worker may take over one answer before it counts as hung."""

_CLOSING_SECONDS = 5.0
_logger = logging.getLogger(__name__)

_Request = tuple[str, Any]


class WorkerRobots:
    """Steps `count` environments in parallel, and replaces a worker that dies or hangs.

    The new worker replays the episode from its seed and actions, so results do not change. If
    it is lost too, or the replay leads elsewhere, the episode ends as truncated. Replaying moves
    the robot, so this is for simulators only.
    """

    def __init__(
        self,
        make_env: Callable[[], gym.Env],
        count: int,
        *,
        patience_seconds: float = PATIENCE_SECONDS,
    ) -> None:
        factory = pack_factory(make_env)
        self._workers = [_Worker(robot, factory, patience_seconds) for robot in range(count)]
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
        replies = self._ask(robots, [("reset", [seed]) for seed in seeds])
        observations = np.empty((len(robots), self.spaces.observation_size), np.float32)
        for row, (robot, reply) in enumerate(zip(robots, replies, strict=True)):
            if reply is None:
                raise FleetlearnError(
                    f"The worker of robot {robot} was lost twice in a reset with seed "
                    f"{seeds[row]}. Try that reset by itself, and check that memory suffices."
                )
            observations[row] = reply.result[0]
        return observations

    def step(self, robots: Sequence[int], actions: Float[np.ndarray, "robots act"]) -> Outcome:
        replies = self._ask(robots, [("step", np.array([action])) for action in actions])
        observations = np.empty((len(robots), self.spaces.observation_size), np.float32)
        outcome = Outcome.uneventful(observations, self.spaces.action_size)
        for row, (robot, reply) in enumerate(zip(robots, replies, strict=True)):
            if reply is None:
                outcome.observation[row] = _flat_observation(self._workers[robot].latest)
                outcome.ending[row] = Ending.TRUNCATED
            else:
                outcome.put(np.array([row]), reply.result)
        return outcome

    def show(self, robot: int) -> tuple[Any, Any]:
        """Return the observation, and the environment's `true_state()` if it has that method."""
        latest = self._workers[robot].latest
        return latest.observation, latest.state

    def picture(self, robot: int) -> Picture | None:
        return self._workers[robot].picture()

    def close(self) -> None:
        processes = [worker.process for worker in self._workers if worker.process]
        for process in processes:
            process.dismiss()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for process in processes:
            process.stop(max(deadline - time.monotonic(), 0.0))

    def _ask(self, robots: Sequence[int], requests: list[_Request]) -> list[Reply | None]:
        for robot, request in zip(robots, requests, strict=True):
            self._workers[robot].begin(request)
        replies, errors = [], []
        for robot in robots:
            # Collect every answer even so, or it would be taken for that of the next request.
            try:
                replies.append(self._workers[robot].finish())
            except FleetlearnError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return replies


class _Worker:
    """One robot's process, and what it takes to bring another to the same point."""

    def __init__(self, robot: int, factory: bytes, patience: float) -> None:
        self.process: Child | None = None
        self.latest = Reply(None, None, None)
        self._robot, self._factory, self._patience = robot, factory, patience
        self._episode: list[_Request] = []
        self._pending: _Request | None = None
        self._losses = 0
        self._draws = True

    def launch(self) -> None:
        self.process = Child(serve)
        self.process.send((self._robot, self._factory))

    def greet(self) -> tuple[Spaces, float]:
        """Wait until a launched process has built its environment."""
        assert self.process
        try:
            return self.process.receive(max(self._patience, PATIENCE_SECONDS))
        except ChildLostError as loss:
            raise FleetlearnError(
                f"The worker of robot {self._robot} {loss} while it built the environment. Try "
                "the task's factory by itself, and check that memory suffices for all the robots."
            ) from None

    def begin(self, request: _Request) -> None:
        if self._pending:
            # Ctrl-C cut the last exchange short, so the process's state is unknown.
            self._discard()
        if request[0] == "reset":
            self._episode, self._losses = [], 0
        self._pending = request
        if self.process:
            self.process.send(request)

    def finish(self) -> Reply | None:
        """Return the answer to the request, or None if the episode cannot go on."""
        assert self._pending
        try:
            reply = self._obtain(self._pending)
        except FleetlearnError:
            self._pending = None
            raise
        if reply:
            self._episode.append(self._pending)
            self.latest = reply
        self._pending = None
        return reply

    def picture(self) -> Picture | None:
        if self._pending or not self.process or not self._draws:
            return None
        self._pending = ("picture", None)
        self.process.send(self._pending)
        try:
            picture = self.process.receive(self._patience)
        except ChildLostError as loss:
            # OpenGL can take a process down. The next step replays the episode in a new one.
            _logger.warning("The worker of robot %d %s while it drew.", self._robot, loss)
            self._discard()
            picture, self._draws = None, False
        self._pending = None
        return picture

    def _obtain(self, request: _Request) -> Reply | None:
        while self._losses < 2:
            try:
                return self.process.receive(self._patience) if self.process else self._redo(request)
            except ChildLostError as loss:
                self._discard()
                self._losses += 1
                sequel = "A new one replays" if self._losses < 2 else "That ends"
                _logger.warning(
                    "The worker of robot %d %s. %s its episode.", self._robot, loss, sequel
                )
        return None

    def _redo(self, request: _Request) -> Reply | None:
        """Make the request of a new process, once that has caught up."""
        self.launch()
        assert self.process
        self.process.receive(max(self._patience, PATIENCE_SECONDS))
        for past in self._episode:
            self.process.send(past)
            replayed = self.process.receive(self._patience)
        if self._episode and (_flat_observation(replayed) != _flat_observation(self.latest)).any():
            _logger.warning("The episode of robot %d did not repeat, so it ends.", self._robot)
            self._discard()
            self._losses = 2
            return None
        self.process.send(request)
        return self.process.receive(self._patience)

    def _discard(self) -> None:
        if self.process:
            self.process.stop()
        self.process = None


def _flat_observation(reply: Reply) -> Float[np.ndarray, " obs"]:
    return (reply.result.observation if isinstance(reply.result, Outcome) else reply.result)[0]
