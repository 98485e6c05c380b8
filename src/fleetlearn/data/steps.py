"""Rows of the log: one for each step of each robot, held as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

NOBODY = -1
"""The `controller` or `watcher` of a step that had none."""

NO_POLICY = -1
"""The `policy_version` of a step on which no policy was consulted."""

UNREPORTED = -1
"""The `success` of a step on which the environment gave no verdict."""


class Mode(IntEnum):
    """Who or what drove a step."""

    POLICY = 0
    HUMAN = 1
    HOLDING = 2
    """A supervisor was assigned but had given no input, so the robot stood still."""
    WAITING = 3
    """The robot had failed and nobody was resetting it: idle time."""
    RESETTING = 4


class Ending(IntEnum):
    """What a step brought to an end."""

    NONE = 0
    TERMINATED = 1
    TRUNCATED = 2
    FAILED = 3
    """The episode is over, and the robot needs a hard reset."""
    RESET = 4
    """The last step of a hard reset."""


@dataclass(frozen=True, kw_only=True)
class Steps:
    """Observations and actions are flat and in the environment's units. NaN means none."""

    robot: Int[np.ndarray, " rows"]
    episode: Int[np.ndarray, " rows"]
    step: Int[np.ndarray, " rows"]
    """Counts from the start of the episode."""
    tick: Int[np.ndarray, " rows"]
    """Counts this robot's steps from the start of the run."""
    time: Float[np.ndarray, " rows"]
    observation: Float[np.ndarray, "rows obs"]
    action: Float[np.ndarray, "rows act"]
    proposed_action: Float[np.ndarray, "rows act"]
    mode: Int[np.ndarray, " rows"]
    controller: Int[np.ndarray, " rows"]
    watcher: Int[np.ndarray, " rows"]
    uncertainty: Float[np.ndarray, " rows"]
    threshold: Float[np.ndarray, " rows"]
    policy_version: Int[np.ndarray, " rows"]
    reward: Float[np.ndarray, " rows"]
    cost: Float[np.ndarray, " rows"]
    ending: Int[np.ndarray, " rows"]
    success: Int[np.ndarray, " rows"]
    final_observation: Float[np.ndarray, "rows obs"]
    """What the robot saw after an episode's last step, before any reset."""

    def __len__(self) -> int:
        return len(self.robot)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(**{n: np.concatenate([getattr(part, n) for part in parts]) for n in names})

    @classmethod
    def of_one_robot(cls, observation: ArrayLike, action: ArrayLike, **given: ArrayLike) -> Self:
        """Make rows from arrays. Unless `given` otherwise, a person drove them in turn."""
        count = np.shape(action)[0]
        seen, done = (np.asarray(a, np.float32).reshape(count, -1) for a in (observation, action))
        numbers: dict[str, Any] = {
            **dict.fromkeys(["robot", "episode", "ending", "controller", "watcher"], 0),
            **dict.fromkeys(["time", "uncertainty", "threshold"], np.nan),
            **dict.fromkeys(["step", "tick"], np.arange(count)),
            **{"mode": Mode.HUMAN, "policy_version": NO_POLICY, "success": UNREPORTED},
            **{"reward": 0.0, "cost": 0.0},
        }
        columns = {name: np.full(count, given.get(name, usual)) for name, usual in numbers.items()}
        for name, like in (("proposed_action", done), ("final_observation", seen)):
            columns[name] = np.full_like(like, given.get(name, np.nan))
        return cls(observation=seen, action=done, **columns)

    @property
    def ends_episode(self) -> Bool[np.ndarray, " rows"]:
        return (self.ending != Ending.NONE) & (self.ending != Ending.RESET)

    @property
    def moved(self) -> Bool[np.ndarray, " rows"]:
        return moves(self.mode)


def moves(mode: Int[np.ndarray, " rows"]) -> Bool[np.ndarray, " rows"]:
    """Whether a robot in this mode executes an action."""
    return (mode == Mode.POLICY) | (mode == Mode.HUMAN)
