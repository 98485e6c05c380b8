"""Which robots of a simulated fleet are stuck: sure of themselves, and getting nowhere."""

import numpy as np
from jaxtyping import Bool

from fleetlearn.data.files import Arrays
from fleetlearn.data.steps import Mode, Steps
from fleetlearn.fleet.stall import Stall
from fleetlearn.robots.spaces import Spaces

_WINDOW = 20
_SAME_ACTION = 0.25
"""The largest difference in any entry, in half-ranges, between two actions that agree."""


class Stuck:
    """Standing still can be the task, as in balancing.

    So the wait before a stall counts doubles whenever the person who comes does what the robot
    would have done, and halves when they do not.
    """

    def __init__(self, robots: int, spaces: Spaces) -> None:
        self._numbers = spaces.vector_size
        self._stall = Stall(_WINDOW if self._numbers else 0, robots, self._numbers)
        low, high = spaces.action_bounds
        self._slack = 0.0 if spaces.choices else _SAME_ACTION * (high - low) / 2
        self._stalled_for, self._wait = np.zeros(robots), np.ones(())

    @property
    def robots(self) -> Bool[np.ndarray, " robots"]:
        return self._stalled_for >= self._wait

    def add(self, steps: Steps) -> None:
        """Take in one step of every robot."""
        visited = self.robots & (steps.mode == Mode.HUMAN)
        for row in np.flatnonzero(visited):
            needless = (abs(steps.action[row] - steps.proposed_action[row]) <= self._slack).all()
            self._wait[()] = max(2 * self._wait, _WINDOW) if needless else max(self._wait / 2, 1)
        alone = (steps.mode == Mode.POLICY) & ~steps.ends_episode
        numbers = steps.observation[:, : self._numbers].copy()
        numbers[~alone] = np.nan
        self._stall.add(numbers)
        self._stall.stalled = self._stall.stalled & alone
        self._stalled_for = np.where(self._stall.stalled, self._stalled_for + 1, 0)

    def snapshot(self) -> Arrays:
        return self._stall.snapshot() | {
            "stuck.stalled_for": self._stalled_for,
            "stuck.wait": self._wait.copy(),
        }

    def restore(self, snapshot: Arrays) -> None:
        self._stall.restore(snapshot)
        self._stalled_for, self._wait = snapshot["stuck.stalled_for"], snapshot["stuck.wait"].copy()
