"""A trained policy as its user calls it: NumPy in, NumPy out, in the environment's units."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from fleetlearn.errors import FleetlearnError
from fleetlearn.policies.recall import Ids, Recall
from fleetlearn.policies.version import PolicyVersion, noise_for
from fleetlearn.robots.spaces import Spaces
from fleetlearn.seeding import Stream, derive_seed


@dataclass(frozen=True)
class Decision:
    """One entry for each observation."""

    action: np.ndarray
    uncertainty: Float[np.ndarray, " robots"]
    wants_help: Bool[np.ndarray, " robots"]


class DeployedPolicy:
    """Remembers each robot's last steps, so call `reset` when an episode begins."""

    def __init__(self, version: PolicyVersion, spaces: Spaces, seed: int = 0) -> None:
        self.spaces, self.threshold, self.version = spaces, version.threshold, version.number
        self._version, self._seed = version, seed
        self._numbers: dict[Hashable, int] = {}
        counts = [(name, "i8") for name in ("episodes", "episode_seed", "step")]
        self._robots = np.zeros(0, [*counts, ("previous_action", "f4", (spaces.action_size,))])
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
        self._begin_episodes(self._number(self._numbers if robots is None else robots))

    def interrupt(self, *, robots: Iterable[Hashable] | None = None) -> None:
        """Drop the rest of these robots' chunks, or else of all, as when someone has taken over."""
        self._recall.cancel(self._number(self._numbers if robots is None else robots))

    def next_noise(self, robots: Iterable[Hashable]) -> Int[np.ndarray, "robots 2"]:
        """Return the `noise` with which an ONNX export repeats these robots' next decision."""
        numbers = self._number(robots)
        known = self._robots[numbers]
        return noise_for(known["episode_seed"], known["step"]).astype(np.int64)

    def _step(
        self, observations: Any, names: Iterable[Hashable] | None, *, with_uncertainty: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        try:
            flat = self.spaces.flatten_observations(observations)
        except ValueError as error:
            raise FleetlearnError(
                f"An observation {error}. `act` takes one observation, and `decide` a batch."
            ) from None
        numbers = self._number(range(len(flat)) if names is None else names)
        if len(numbers) != len(flat) or (np.diff(np.sort(numbers)) == 0).any():
            raise FleetlearnError(f"`robots` must name {len(flat)} different robots, one a row.")
        known = self._robots
        steps, previous = known["step"][numbers], known["previous_action"][numbers]
        if not len(numbers):
            return self.spaces.native_actions(previous), np.zeros(0, np.float32)
        # `decide` may be asked for the uncertainty of a chunk that `act` began.
        with_uncertainty |= self._version.span.chunk > 1
        noise = noise_for(known["episode_seed"][numbers], steps)
        ask = partial(self._version.decide, noise=noise, with_uncertainty=with_uncertainty)
        actions, uncertainty = self._recall.decide(
            ask, self.version, numbers, steps, flat, previous
        )
        self._recall.advance(numbers, steps, flat, followed=True)
        known["previous_action"][numbers], known["step"][numbers] = actions, steps + 1
        return self.spaces.native_actions(actions), np.array(uncertainty)

    def _number(self, names: Iterable[Hashable]) -> Ids:
        """Return each robot's row. A robot not seen before gets the next, and begins an episode."""
        numbers, names = self._numbers, _several(names)
        return np.array([numbers[n] if n in numbers else self._enrol(n) for n in names], int)

    def _enrol(self, name: Hashable) -> int:
        number = self._numbers[name] = len(self._numbers)
        if number == len(self._robots):
            self._robots = np.append(self._robots, np.zeros(number + 1, self._robots.dtype))
        self._begin_episodes([number])
        return number

    def _begin_episodes(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            episode = self._robots["episodes"][number]
            seed = derive_seed(self._seed, Stream.DEPLOYMENT, number, episode)
            self._robots[number] = episode + 1, seed, 0, np.nan


def _several(names: Any) -> Iterable[Hashable]:
    """A lone name is one robot, and not one for each of its letters."""
    return names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
