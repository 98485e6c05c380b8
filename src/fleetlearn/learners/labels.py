"""The aggregated data set: every observation with the action that a supervisor gave for it."""

import numpy as np
from jaxtyping import Float, Int

from fleetlearn.data.steps import Mode, Steps
from fleetlearn.learners.growing import Growing, Observations
from fleetlearn.robots.spaces import Spaces

_FRESH_SHARE = 0.25
_MAX_FRESH_BOOST = 20
"""How much likelier a fresh label may be than an old one, so that a stray few cannot dominate."""


class Labels:
    """Each label enters each member's bootstrap a Poisson(1) number of times, once and for all."""

    def __init__(self, spaces: Spaces, members: int, rng: np.random.Generator | None) -> None:
        """Without `rng` there are no bootstraps, and every member learns from all labels."""
        self._rng = rng
        self.observations = Observations(spaces)
        self._actions = Growing(np.float32, spaces.action_size)
        self._bootstraps = [Growing(np.int64) for _ in range(members)]
        self._all = Growing(np.int64)

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def actions(self) -> Float[np.ndarray, "labels act"]:
        return self._actions.rows

    def add(self, steps: Steps) -> None:
        """Keep the steps that a supervisor drove. Resets and autonomous steps give no label."""
        if len(human := np.flatnonzero(steps.mode == Mode.HUMAN)):
            self.observations.extend(steps.observation[human])
            self._actions.extend(steps.action[human])

    def draw(
        self, updates: int, batch: int, rng: np.random.Generator, *, fresh_from: int = 0
    ) -> Int[np.ndarray, "updates members batch"]:
        """Pick the labels that each member sees in each update, favouring the fresh ones.

        Drawn evenly, a few corrections would drown among the demonstrations.
        """
        self._deal()
        picks = []
        for bootstrap in self._bootstraps:
            # A member whose bootstrap is empty learns from everything.
            pool = bootstrap.rows if len(bootstrap.rows) else self._all.rows
            first_fresh = np.searchsorted(pool, fresh_from)
            share = min(_FRESH_SHARE, _MAX_FRESH_BOOST * (1 - first_fresh / len(pool)))
            starts = np.where(np.arange(batch) < int(share * batch), first_fresh, 0)
            picks.append(pool[rng.integers(starts, len(pool), (updates, batch))])
        return np.stack(picks, axis=1)

    def _deal(self) -> None:
        """Enter the new labels in the bootstraps, which is quicker for many at once."""
        self._all.extend(new := np.arange(len(self._all.rows), len(self)))
        if self._rng and len(self._bootstraps) > 1:
            repeats = self._rng.poisson(1.0, (len(new), len(self._bootstraps)))
            for bootstrap, times in zip(self._bootstraps, repeats.T, strict=True):
                bootstrap.extend(np.repeat(new, times))
