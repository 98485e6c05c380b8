"""Push a cube round an obstacle to a goal on the other side, seeing only an overhead picture."""

import cmath
import math
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from fleetlearn.tasks.block_push.camera import GOAL_RADIUS, OBSTACLE_SIDE, Camera
from fleetlearn.tasks.block_push.contact import SIDE, Cube, push

REACH = 0.3
"""The length of a push of action 1."""
LANE_RADIUS = 0.62
"""Of the circle that runs midway between the obstacle and the boundary."""

IMAGE_SIZE = 64
_RENDER_SIZE = 256
MAX_PUSHES = 25


class BlockPush(gym.Env):
    """An episode is one goal, and a step is one push. x runs to the right, and y up.

    Reaching the goal earns 1. Touching the obstacle or the boundary is a failure.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 2}  # type: ignore[misc]

    def __init__(self, render_mode: str | None = "rgb_array") -> None:
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(0, 255, (IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8)
        self.action_space = gym.spaces.Box(-1.0, 1.0, (2,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        rng = self.np_random
        bearing = rng.uniform(-math.pi, math.pi)
        start, end = LANE_RADIUS + rng.uniform(-0.07, 0.07, 2)
        self.cube = Cube(cmath.rect(start, bearing), rng.uniform(0, math.pi / 2))
        self.goal = -cmath.rect(end, bearing)
        self._camera, self._pushes = Camera.jostled(rng), 0
        return self._picture(IMAGE_SIZE), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._pushes += 1
        crashed = False
        for cube in push(self.cube, REACH * complex(*np.clip(action, -1, 1).tolist())):
            self.cube = cube
            if crashed := is_in_contact(cube):
                break
        arrived = not crashed and abs(self.cube.centre - self.goal) <= GOAL_RADIUS
        over, late = crashed or arrived, self._pushes >= MAX_PUSHES
        return self._picture(IMAGE_SIZE), float(arrived), over, late, {"is_success": arrived}

    def render(self) -> Any:
        return self._picture(_RENDER_SIZE)

    def _picture(self, size: int) -> np.ndarray:
        return self._camera.shoot(self.cube, self.goal, size)


def is_in_contact(cube: Cube) -> bool:
    return is_blocked(cube.centre, cube.angle, SIDE, SIDE)


def is_blocked(centre: complex, angle: float, length: float, width: float) -> bool:
    """Whether a rectangle touches the boundary or the obstacle, by their separating axes."""
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    reach = complex(cos * length + sin * width, sin * length + cos * width) / 2
    if _largest_part(_fold(centre) + reach) >= 1:
        return True
    along_its_own = _fold(centre * cmath.rect(1, -angle)) - complex(length, width) / 2
    return (
        _largest_part(_fold(centre) - reach) <= OBSTACLE_SIDE / 2
        and _largest_part(along_its_own) <= (cos + sin) * OBSTACLE_SIDE / 2
    )


def _fold(point: complex) -> complex:
    return complex(abs(point.real), abs(point.imag))


def _largest_part(point: complex) -> float:
    return max(point.real, point.imag)
