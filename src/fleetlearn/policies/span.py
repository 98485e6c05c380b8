"""Observation history and action chunks, as wider spaces on which any policy works unchanged."""

from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space
from jaxtyping import Float

from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.spaces import MAX_ACTION_SIZE, MAX_OBSERVATION_SIZE, Spaces


@dataclass(frozen=True)
class WideSpaces(Spaces):
    """The spaces of whole decisions."""

    history: int = 1
    horizon: int = 1


@dataclass(frozen=True)
class Span:
    """How many observations a decision sees, newest first, and how many actions it gives."""

    history: int = 1
    chunk: int = 1

    @property
    def is_plain(self) -> bool:
        return self.history == self.chunk == 1

    def horizon(self, spaces: Spaces) -> int:
        """How many actions a decision predicts. Planning past its chunk makes the chunk better."""
        return self.chunk if spaces.choices or self.chunk == 1 else 2 * self.chunk

    def widen(self, spaces: Spaces) -> Spaces:
        """A chunk of Discrete actions is one choice."""
        horizon = self.horizon(spaces)
        size = spaces.choices**horizon if spaces.choices else spaces.action_size * horizon
        if size > MAX_ACTION_SIZE:
            raise FleetlearnError(
                f"A --chunk of {self.chunk} makes {size:,} outputs of {spaces.action}, and a "
                f"policy has at most {MAX_ACTION_SIZE:,}. Lower it."
            )
        if self.history * spaces.vector_size > MAX_OBSERVATION_SIZE:
            raise FleetlearnError(
                f"A --history of {self.history} makes more than {MAX_OBSERVATION_SIZE:,} observed "
                "numbers. Lower it."
            )
        if self.is_plain:
            return spaces
        observation, action = spaces.observation, spaces.action
        if self.chunk > 1:
            low, high = (np.tile(bound, horizon) for bound in spaces.action_bounds)
            action = Discrete(size) if spaces.choices else Box(low, high)
        if self.history > 1:
            observation = self._widen_observation(spaces)
        emphasis = np.tile(np.broadcast_to(spaces.emphasis, spaces.vector_size), self.history)
        return WideSpaces(observation, action, emphasis, history=self.history, horizon=horizon)

    def join_observations(
        self, spaces: Spaces, seen: Float[np.ndarray, "rows history obs"]
    ) -> Float[np.ndarray, "rows wide"]:
        """Past numbers enter as changes, which standardising would otherwise leave tiny."""
        numbers, pixels = np.split(seen, [spaces.vector_size], axis=2)
        now: np.ndarray = numbers[:, :1]
        changes: np.ndarray = numbers[:, :-1] - numbers[:, 1:]
        numbers = np.concatenate([now, changes], axis=1)
        return np.hstack([_rows(numbers), _rows(pixels)])

    def join_actions(
        self, spaces: Spaces, actions: Float[np.ndarray, "rows horizon act"]
    ) -> Float[np.ndarray, "rows wide"]:
        if not (spaces.choices and self.chunk > 1):
            return _rows(actions)
        return (self._digits(spaces) * (actions - spaces.action_bounds[0])).sum(axis=1)

    def join_previous(
        self, spaces: Spaces, previous: Float[np.ndarray, "rows act"]
    ) -> Float[np.ndarray, "rows wide"]:
        """A chunk keeps to its route by itself. Staying near one action would hold it still."""
        if self.chunk == 1:
            return previous
        size = 1 if spaces.choices else self.horizon(spaces) * spaces.action_size
        return np.full((len(previous), size), np.nan, np.float32)

    def split_actions(
        self, spaces: Spaces, wide: Float[np.ndarray, "rows wide"]
    ) -> Float[np.ndarray, "rows chunk act"]:
        if not (spaces.choices and self.chunk > 1):
            size = spaces.action_size
            return wide[:, : self.chunk * size].reshape(-1, self.chunk, size)
        return wide[:, None] // self._digits(spaces) % spaces.choices + spaces.action_bounds[0]

    def _digits(self, spaces: Spaces) -> Float[np.ndarray, "chunk 1"]:
        return np.float32(spaces.choices) ** np.arange(self.chunk, dtype=np.float32)[:, None]

    def _widen_observation(self, spaces: Spaces) -> Space:
        parts: list[Space] = [Box(-np.inf, np.inf, (self.history * spaces.vector_size,))]
        parts += [Box(0, 255, shape, np.uint8) for shape in spaces.cameras * self.history]
        return Dict([(str(place), part) for place, part in enumerate(parts)])


PLAIN = Span()


def _rows(stack: np.ndarray) -> np.ndarray:
    return stack.reshape(len(stack), stack.shape[1] * stack.shape[2])
