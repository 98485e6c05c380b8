"""A trained policy as its user calls it: NumPy in, NumPy out, in the environment's units."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from fleetlearn.errors import FleetlearnError
from fleetlearn.policies.recall import Recall
from fleetlearn.policies.version import PolicyVersion, noise_for
from fleetlearn.robots.spaces import Spaces
from fleetlearn.seeding import Stream, derive_seed


@dataclass(frozen=True)
class Decision:
    """One entry for each observation."""

    action: np.ndarray
    uncertainty: Float[np.ndarray, " robots"]
    wants_help: Bool[np.ndarray, " robots"]


@dataclass
class _Robot:
    """What is remembered of one robot."""

    number: int
    episode: int = -1
    episode_seed: int = 0
    step: int = 0
    previous_action: Any = None


class DeployedPolicy:
    """Remembers each robot's last steps, so call `reset` when an episode begins."""

    def __init__(self, version: PolicyVersion, spaces: Spaces, seed: int = 0) -> None:
        self.spaces, self.threshold, self.version = spaces, version.threshold, version.number
        self._version, self._seed = version, seed
        self._no_action = np.full(spaces.action_size, np.nan, np.float32)
        self._robots: dict[Hashable, _Robot] = {}
        self._recall = Recall(version.span, spaces)

    def act(self, observation: Any, *, robot: Hashable = 0) -> Any:
        """Return the action for one observation."""
        return self._step([observation], [robot], with_uncertainty=False)[0][0]

    def decide(self, observations: Any, *, robots: Iterable[Hashable] | None = None) -> Decision:
        """Decide for a batch, whose rows belong to `robots`, or else to robots 0, 1, 2 and so on.

        Dict observations may come as a list of dicts or as a dict of batches.
        """
        action, uncertainty = self._step(observations, robots, with_uncertainty=True)
        return Decision(action, uncertainty, uncertainty >= self.threshold)

    def reset(self, *, robots: Iterable[Hashable] | None = None) -> None:
        """Begin a new episode for these robots, or else for all."""
        for name in self._robots if robots is None else _several(robots):
            self._begin_episode(self._robot(name))

    def interrupt(self, *, robots: Iterable[Hashable] | None = None) -> None:
        """Drop the rest of these robots' chunks, or else of all, as when someone has taken over."""
        names = self._robots if robots is None else _several(robots)
        self._recall.cancel(np.array([self._robot(name).number for name in names], int))

    def next_noise(self, robots: Iterable[Hashable]) -> Int[np.ndarray, "robots 2"]:
        """Return the `noise` with which an ONNX export repeats these robots' next decision."""
        known = [self._robot(name) for name in _several(robots)]
        return noise_for([r.episode_seed for r in known], [r.step for r in known]).astype(np.int64)

    def _step(
        self, observations: Any, names: Iterable[Hashable] | None, *, with_uncertainty: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        try:
            flat = self.spaces.flatten_observations(observations)
        except ValueError as error:
            raise FleetlearnError(
                f"An observation {error}. `act` takes one observation, and `decide` a batch."
            ) from None
        robots = [
            self._robot(name) for name in (range(len(flat)) if names is None else _several(names))
        ]
        if not len(flat) == len(robots) == len({robot.number for robot in robots}):
            raise FleetlearnError(f"`robots` must name {len(flat)} different robots, one a row.")
        if not robots:
            return self.spaces.native_actions(self._no_action[None][:0]), np.zeros(0, np.float32)
        numbers, steps, seeds = np.array([(r.number, r.step, r.episode_seed) for r in robots]).T
        # `decide` may be asked for the uncertainty of a chunk that `act` began.
        with_uncertainty |= self._version.span.chunk > 1
        ask = partial(
            self._version.decide, noise=noise_for(seeds, steps), with_uncertainty=with_uncertainty
        )
        previous = np.array([robot.previous_action for robot in robots])
        actions, uncertainty = self._recall.decide(
            ask, self.version, numbers, steps, flat, previous
        )
        self._recall.advance(numbers, steps, flat, followed=True)
        for robot, action in zip(robots, actions, strict=True):
            robot.previous_action, robot.step = action, robot.step + 1
        return self.spaces.native_actions(actions), np.array(uncertainty)

    def _robot(self, name: Hashable) -> _Robot:
        if name not in self._robots:
            self._robots[name] = _Robot(number=len(self._robots))
            self._begin_episode(self._robots[name])
        return self._robots[name]

    def _begin_episode(self, robot: _Robot) -> None:
        robot.episode += 1
        robot.episode_seed = derive_seed(self._seed, Stream.DEPLOYMENT, robot.number, robot.episode)
        robot.step, robot.previous_action = 0, self._no_action


def _several(names: Any) -> Iterable[Hashable]:
    """A lone name is one robot, and not one for each of its letters."""
    return names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
