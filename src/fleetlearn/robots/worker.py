"""The driver's end of one worker, and what it takes to bring another to the same point."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

import numpy as np
from jaxtyping import Float

from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.batch import Outcome
from fleetlearn.robots.camera import Picture
from fleetlearn.robots.child import ChildLostError
from fleetlearn.robots.spaces import Spaces
from fleetlearn.robots.worker_process import Reply, Request, name_robots

PATIENCE_SECONDS = 120.0
"""How long a worker may take over one answer before it counts as hung."""

_logger = logging.getLogger(__name__)


class Link(Protocol):
    """A line to a process that runs a `Host`, with the manners of `Child`."""

    def send(self, message: Request) -> None: ...

    def receive(self, seconds: float) -> Any: ...

    def dismiss(self) -> None: ...

    def stop(self, grace_seconds: float = 0.0) -> None: ...


@dataclass(slots=True)
class Episode:
    """One robot's episode so far."""

    seed: int
    observation: Float[np.ndarray, " obs"]
    shown: tuple[Any, Any]
    actions: bytearray = field(default_factory=bytearray)
    """As float32, end to end. An array for each would take several times the memory."""
    cut: bool = False
    """Whether it was lost with a worker, and cannot go on."""


class Worker:
    """Has `robots` stepped in a process, and replaces that if it dies or hangs."""

    def __init__(
        self, robots: range, recipe: bytes, connect: Callable[[], Link], patience: float
    ) -> None:
        self.robots = robots
        self.link: Link | None = None
        self.episodes: dict[int, Episode] = {}
        self._opening, self._name = Request("open", robots, recipe), name_robots(robots)
        self._connect, self._patience = connect, patience
        self._pending: Request | None = None
        self._draws = True

    def launch(self) -> None:
        self.link = self._connect()
        self.link.send(self._opening)

    def greet(self) -> tuple[Spaces, float]:
        """Wait until a launched process has built its robots."""
        try:
            return self._await_opening()
        except ChildLostError as loss:
            raise FleetlearnError(
                f"The worker of {self._name} {loss} while it built the environment. Try the "
                "task's factory by itself, and check that memory suffices for all the robots."
            ) from None

    def begin(self, request: Request) -> None:
        if self._pending:
            # Ctrl-C cut the last exchange short, so the process's state is unknown.
            self.stop()
        if request.method == "reset":
            for robot in request.robots:
                self.episodes.pop(robot, None)
        self._pending = request
        if self.link:
            self._send_pending()

    def finish(self) -> Any:
        """Return the answer, without the robots whose episodes were cut. It may be None."""
        try:
            answer = self._obtain()
        except FleetlearnError:
            self._pending = None
            raise
        if isinstance(answer, Reply):
            self._record(answer)
        self._pending = None
        return answer

    def picture(self, robot: int) -> Picture | None:
        if self._pending or not self.link or not self._draws:
            return None
        self.begin(Request("picture", [robot]))
        try:
            picture = self.link.receive(self._patience)
        except ChildLostError as loss:
            # OpenGL can take a process down. The next step replays the episode in a new one.
            _logger.warning("The worker of %s %s while it drew.", self._name, loss)
            self.stop()
            picture, self._draws = None, False
        self._pending = None
        return picture

    def stop(self, grace_seconds: float = 0.0) -> None:
        if self.link:
            self.link.stop(grace_seconds)
        self.link = None

    def _await_opening(self) -> tuple[Spaces, float]:
        assert self.link
        return self.link.receive(max(self._patience, PATIENCE_SECONDS))

    def _send_pending(self) -> None:
        assert self.link
        assert self._pending
        method, robots, actions = self._pending
        if method == "step":
            rows = [row for row, robot in enumerate(robots) if not self.episodes[robot].cut]
            self._pending = Request(method, [robots[row] for row in rows], actions[rows])
        if self._pending.robots:
            self.link.send(self._pending)

    def _obtain(self) -> Any:
        assert self._pending
        for sequel in ("A new one replays its work", "That ends the episodes"):
            try:
                if not self.link:
                    self._replace()
                    self._send_pending()
                assert self.link
                return self.link.receive(self._patience) if self._pending.robots else None
            except ChildLostError as loss:
                self.stop()
                _logger.warning("The worker of %s %s. %s.", self._name, loss, sequel)
        for robot in self.episodes.keys() & self._pending.robots:
            self.episodes[robot].cut = True
        return None

    def _record(self, reply: Reply) -> None:
        assert self._pending
        given = zip(reply.robots, self._pending.argument, reply.shown, strict=True)
        for (robot, argument, shown), seen in zip(given, _observations(reply), strict=True):
            if self._pending.method == "reset":
                self.episodes[robot] = Episode(argument, seen.copy(), shown)
            else:
                episode = self.episodes[robot]
                episode.actions += argument.tobytes()
                episode.observation[:], episode.shown = seen, shown

    def _replace(self) -> None:
        self.launch()
        try:
            self._replay(self._await_opening()[0].action_size)
        except FleetlearnError:
            self.stop()
            raise

    def _replay(self, action_size: int) -> None:
        """Take all the episodes from their seeds to where they were, side by side."""
        assert self.link
        episodes = {robot: one for robot, one in self.episodes.items() if not one.cut}
        actions = {
            robot: np.frombuffer(bytes(episode.actions), np.float32).reshape(-1, action_size)
            for robot, episode in episodes.items()
        }
        request = Request("reset", list(episodes), [one.seed for one in episodes.values()])
        seen: dict[int, np.ndarray] = {}
        for step in count():
            if not request.robots:
                break
            self.link.send(request)
            reply = self.link.receive(self._patience)
            seen.update(zip(reply.robots, _observations(reply), strict=True))
            behind = [robot for robot in request.robots if len(actions[robot]) > step]
            request = Request("step", behind, np.array([actions[robot][step] for robot in behind]))
        for robot, episode in episodes.items():
            if (seen[robot] != episode.observation).any():
                _logger.warning("The episode of robot %d did not repeat, so it ends.", robot)
                episode.cut = True


def _observations(reply: Reply) -> Float[np.ndarray, "robots obs"]:
    return reply.result.observation if isinstance(reply.result, Outcome) else reply.result
