"""The IIFL paper's measures of a fleet, computed from its log."""

from collections import defaultdict
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from fleetlearn.data.steps import NOBODY, Ending, Mode, Steps


def measure_rows(steps: Steps) -> dict[str, np.ndarray]:
    """Return what each row adds to each of the fleet's totals."""
    return {
        "total_steps": np.ones(len(steps), bool),
        "human_steps": steps.controller != NOBODY,
        "watched_steps": steps.watcher != NOBODY,
        "reset_steps": steps.mode == Mode.RESETTING,
        "idle_steps": steps.mode == Mode.WAITING,
        "hard_resets": steps.ending == Ending.RESET,
        "episodes": steps.ends_episode,
        "successes": steps.success == 1,
        "failures": steps.ending == Ending.FAILED,
        "total_reward": steps.reward,
        "training_cost": steps.cost,
    }


def return_on_human_effort(reward: Any, human_steps: Any, *, robots: int, humans: int) -> Any:
    """ROHE = (M / N) · Σ reward / (1 + Σ busy supervisors), of totals or of running totals."""
    return humans / robots * reward / (1 + human_steps)


class Tally:
    """Each measure, summed within at most `stretches` equal stretches of a run."""

    def __init__(self, ticks: int, stretches: int = 1) -> None:
        self._length = max(1, -(-ticks // stretches))
        count = max(1, -(-ticks // self._length))
        self.edges = np.minimum(np.arange(count + 1) * self._length, max(ticks, 1))
        self.sums: dict[str, Float[np.ndarray, " stretches"]] = defaultdict(lambda: np.zeros(count))

    def add(self, steps: Steps) -> None:
        stretches = self.stretch_of(steps)
        for name, values in measure_rows(steps).items():
            self.sums[name] += np.bincount(stretches, values, len(self.edges) - 1)

    def stretch_of(self, steps: Steps) -> Int[np.ndarray, " rows"]:
        return steps.tick // self._length

    def total(self, name: str) -> float:
        return float(self.sums[name].sum())

    def running_total(self, name: str) -> Float[np.ndarray, " edges"]:
        return np.append(0.0, self.sums[name].cumsum())
