"""What a driver needs of a batch of robots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import gymnasium as gym
import numpy as np
from jaxtyping import Float, Int

from fleetlearn.data.steps import UNREPORTED, Ending
from fleetlearn.robots.camera import Picture
from fleetlearn.robots.spaces import Spaces


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What came of one step, for each of some robots."""

    observation: Float[np.ndarray, "robots obs"]
    """What the robot saw next, before any reset."""
    applied_action: Float[np.ndarray, "robots act"]
    """What it really did, or NaN if it did not say."""
    reward: Float[np.ndarray, " robots"]
    cost: Float[np.ndarray, " robots"]
    ending: Int[np.ndarray, " robots"]
    success: Int[np.ndarray, " robots"]
    route_completion: Float[np.ndarray, " robots"]
    """The share of its route that lies behind it, or NaN if it did not say."""

    @classmethod
    def uneventful(cls, observation: Float[np.ndarray, "robots obs"], action_size: int) -> Self:
        count = len(observation)
        return cls(
            observation=observation,
            applied_action=np.full((count, action_size), np.nan, np.float32),
            reward=np.zeros(count),
            cost=np.zeros(count),
            ending=np.full(count, Ending.NONE, np.int8),
            success=np.full(count, UNREPORTED, np.int8),
            route_completion=np.full(count, np.nan),
        )

    def put(self, rows: np.ndarray, part: Self) -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(part, name)


class Robots(Protocol):
    """Independent copies of one task. None resets by itself."""

    spaces: Spaces
    step_seconds: float
    """The control period, or NaN if it is not known."""

    def reset(self, robots: Sequence[int], seeds: Sequence[int]) -> Float[np.ndarray, "robots obs"]:
        """Start new episodes, and return their first observations."""
        ...

    def step(self, robots: Sequence[int], actions: Float[np.ndarray, "robots act"]) -> Outcome: ...

    def show(self, robot: int) -> tuple[Any, Any]:
        """Return what a supervisor sees: the observation as it came, and the simulator."""
        ...

    def picture(self, robot: int) -> Picture | None:
        """Draw the robot for a person, if that can be done here. It changes no episode."""
        ...

    def close(self) -> None: ...


Batch = Callable[[Callable[[], gym.Env], int], Robots]
"""Makes so many robots from a factory of environments."""
