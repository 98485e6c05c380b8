"""What the core remembers from one step to the next."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from fleetlearn.data.steps import NOBODY


@dataclass(kw_only=True)
class Ledger:
    tick: Int[np.ndarray, " robots"]
    episode: Int[np.ndarray, " robots"]
    step: Int[np.ndarray, " robots"]
    last_action: Float[np.ndarray, "robots act"]
    """The last action executed in this episode, whoever chose it. NaN before the first."""
    failed: Bool[np.ndarray, " robots"]
    supervisor: Int[np.ndarray, " robots"]
    hold: Int[np.ndarray, " robots"]
    """Steps that the robot's supervisor must still serve."""
    reset_progress: Int[np.ndarray, " robots"]
    spent: Int[np.ndarray, ""]
    """Human steps so far, over all robots."""

    @classmethod
    def blank(cls, robots: int, action_size: int) -> Self:
        return cls(
            tick=np.zeros(robots, np.int64),
            episode=np.zeros(robots, np.int32),
            step=np.zeros(robots, np.int32),
            last_action=np.full((robots, action_size), np.nan, np.float32),
            failed=np.zeros(robots, bool),
            supervisor=np.full(robots, NOBODY, np.int32),
            hold=np.zeros(robots, np.int32),
            reset_progress=np.zeros(robots, np.int32),
            spent=np.zeros((), np.int64),
        )

    def begin_episodes(self, robots: Int[np.ndarray, " some"]) -> None:
        self.episode[robots] += 1
        self.step[robots] = 0
        self.last_action[robots] = np.nan
