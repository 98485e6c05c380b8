"""A point robot that must pass an obstacle, with two supervisors who take different sides.

Each supervisor keeps to their side wherever they are handed the robot, so their corrections
teach both routes on both sides of the fork. A policy without memory dithers there.
"""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from fleetlearn.robots.controls import COMPASS, Aim, Controls
from fleetlearn.tasks.sketch import ROBOT_COLOUR, Sketch
from fleetlearn.tasks.task import Task

_GOAL = np.array([0.0, 0.8])
_GOAL_RADIUS = 0.08
_OBSTACLE_RADIUS = 0.3
_BERTH = 0.45
"""How far from the obstacle's centre the supervisors pass."""
_SPEED = 0.05
_SLIP = 0.01
_TIME_LIMIT = 80


class TwoRoutes(gym.Env):
    """The action is a velocity, with a little slip. Touching the obstacle needs a hard reset."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(-1.0, 1.0, (2,))
        self.action_space = gym.spaces.Box(-1.0, 1.0, (2,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._position, self._age = self.np_random.uniform([-0.3, -0.9], [0.3, -0.7]), 0
        return self._position.astype(np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        move = _SPEED * np.clip(action, -1, 1) + self.np_random.normal(0, _SLIP, 2)
        self._position, self._age = np.clip(self._position + move, -1, 1), self._age + 1
        arrived = bool(np.linalg.norm(self._position - _GOAL) < _GOAL_RADIUS)
        crashed = bool(np.linalg.norm(self._position) < _OBSTACLE_RADIUS)
        info = {"is_success": arrived, "cost": float(crashed)}
        late = self._age >= _TIME_LIMIT
        return self._position.astype(np.float32), float(arrived), arrived or crashed, late, info

    def render(self) -> Any:
        sketch = Sketch((320, 320), "#f1f0ea", scale=152)
        sketch.disc(0j, _OBSTACLE_RADIUS, "#39414d")
        sketch.disc(complex(*_GOAL), _GOAL_RADIUS, "#40c057")
        sketch.disc(complex(*self._position), 0.04, ROBOT_COLOUR)
        return sketch.picture()


@dataclass(frozen=True)
class PassOn:
    """Passes on the right (`side` = 1) or on the left (-1), unless the goal is in plain view."""

    side: int

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        to_goal = _GOAL - observation
        heading = np.arctan2(to_goal[1], to_goal[0])
        inwards = np.arctan2(-observation[1], -observation[0])
        # The obstacle blocks this half-angle of the view, and more than 90° from inside its berth.
        distance = np.linalg.norm(observation)
        blocked = np.arcsin(min(_BERTH / distance, 1.0)) + 4 * max(_BERTH - distance, 0.0)
        if (
            abs((heading - inwards + np.pi) % (2 * np.pi) - np.pi) < blocked
            and observation[1] < 0.4
        ):
            heading = inwards - self.side * blocked
        return np.array([np.cos(heading), np.sin(heading)])


TASK = Task(
    name="two-routes",
    make_env=TwoRoutes,
    supervisors=[PassOn(-1), PassOn(1)],
    replayable=True,
    controls=Controls(
        axes=COMPASS,
        aim=Aim(colour=ROBOT_COLOUR, reach=0.08),
        hz=12,
        hint="Pass the obstacle to the green goal with the arrows, or hold the pointer ahead.",
    ),
)
