"""A planar arm of 24 joints, past the 16 action dimensions at which the IIFL paper sees decline."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from jaxtyping import Complex, Float

from fleetlearn.tasks.task import Task

JOINTS = 24
_TURN = 0.04
"""Radians a step, at action 1."""
_TOLERANCE = 0.05
_TIME_LIMIT = 80


def links_of(angles: Float[np.ndarray, " joints"]) -> Complex[np.ndarray, " joints"]:
    """Return each link as a vector. The arm is 1 long."""
    return np.exp(1j * np.cumsum(angles)) / JOINTS


class LongArm(gym.Env):
    """From a crooked pose, bring the tip to a target. It sees its angles, and the way there."""

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (JOINTS + 2,))
        self.action_space = gym.spaces.Box(-1.0, 1.0, (JOINTS,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        rng = self.np_random
        self._angles, self._age = rng.uniform(-0.3, 0.3, JOINTS), 0
        self._target = rng.uniform(0.4, 0.8) * np.exp(1j * rng.uniform(-1, 1))
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._angles, self._age = self._angles + _TURN * np.clip(action, -1, 1), self._age + 1
        observation = self._observe()
        arrived = bool(np.hypot(*observation[JOINTS:]) < _TOLERANCE)
        late = self._age >= _TIME_LIMIT
        return observation, float(arrived), arrived, late, {"is_success": arrived}

    def _observe(self) -> np.ndarray:
        way = self._target - links_of(self._angles).sum()
        return np.append(self._angles, [way.real, way.imag]).astype(np.float32)


@dataclass(frozen=True)
class Curling:
    """Moves the tip by damped least squares, and with the joints to spare curls to one side."""

    side: int

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        angles, way = observation[:JOINTS], observation[JOINTS:]
        levers = 1j * np.cumsum(links_of(angles)[::-1])[::-1]
        jacobian = np.stack([levers.real, levers.imag])
        inverse = jacobian.T @ np.linalg.inv(jacobian @ jacobian.T + 0.01 * np.eye(2))
        curl = 0.1 * (0.15 * self.side - angles)
        return (curl + inverse @ (0.15 * way - jacobian @ curl)) / _TURN


TASK = Task(
    name="long-arm",
    make_env=LongArm,
    supervisors=[Curling(1), Curling(-1)],
    protocol={"demonstrations": 20},
    replayable=True,
)
