"""The IIFL paper's maze: a fork round an obstacle, then a long corridor with a windy stretch."""

from typing import Any

import gymnasium as gym
import numpy as np

from fleetlearn.supervisors.supervisor import Scene
from fleetlearn.tasks.sketch import ROBOT_COLOUR, Sketch

_MAP = (
    "##.......##################",
    "##.#####.#......~~~~~~.....",
    "##.#####.#......~~~~~~.....",
    "S..#####........~~~~~~....G",
    "##.#####.#......~~~~~~.....",
    "##.#####.#......~~~~~~.....",
    "##.......##################",
)
_MARKS = {(x, 3 - row): mark for row, line in enumerate(_MAP) for x, mark in enumerate(line)}

FREE = frozenset(cell for cell, mark in _MARKS.items() if mark != "#")
WINDY = frozenset(cell for cell, mark in _MARKS.items() if mark == "~")
START, FORK, JOIN, GOAL = (0, 0), (2, 0), (8, 0), (26, 0)
EDGE = 3
"""How far from the centre line the two routes run."""
WIND = 0.75
_TIME_LIMIT = 60
_CELL_PIXELS = 18
_CORNERS = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])


class Maze(gym.Env):
    """The next state is the cell nearest to state + action + wind. The goal pays 1."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, wind: float = WIND) -> None:
        corners = np.array([[0, -EDGE], [GOAL[0], EDGE]], np.float32)
        self.observation_space = gym.spaces.Box(*corners)
        self.action_space = gym.spaces.Box(-1.0, 1.0, (2,))
        self._wind = wind

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._cell, self._age = START, 0
        return np.array(self._cell, np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        dx, dy = np.clip(action, -1, 1).tolist()
        dy += self._wind * (self._cell in WINDY)
        self._walk(round(dx), 0)
        for _ in range(abs(round(dy))):
            self._walk(0, 1 if dy > 0 else -1)
        self._age += 1
        arrived = self._cell == GOAL
        observation, late = np.array(self._cell, np.float32), self._age >= _TIME_LIMIT
        return observation, float(arrived), arrived, late and not arrived, {"is_success": arrived}

    def render(self) -> Any:
        size = (GOAL[0] + 2) * _CELL_PIXELS, (2 * EDGE + 2) * _CELL_PIXELS
        sketch = Sketch(size, "#39414d", scale=_CELL_PIXELS, centre=GOAL[0] / 2)
        for cell in FREE:
            middle, windy = complex(*cell), self._wind and cell in WINDY
            sketch.polygon(middle + 0.46 * _CORNERS, "#cdeee9" if windy else "#f1f0ea")
            if windy:
                sketch.line(middle + np.array([-0.2 - 0.1j, 0.15j, 0.2 - 0.1j]), "#6fb3a8", 0.1)
        sketch.polygon(complex(*GOAL) + 0.46 * _CORNERS, "#40c057")
        sketch.disc(complex(*self._cell), 0.4, ROBOT_COLOUR)
        return sketch.picture()

    def _walk(self, dx: int, dy: int) -> None:
        """Walls block each axis by itself, so a robot slides along them."""
        if (target := (self._cell[0] + dx, self._cell[1] + dy)) in FREE:
            self._cell = target


class Guide:
    """Goes up or down at the fork with equal chance, and steers for the corridor's centre line."""

    def advise(self, scene: Scene) -> tuple[int, int]:
        x, y = (int(coordinate) for coordinate in scene.observation)
        outwards = (y > 0) - (y < 0)
        if (x, y) == FORK:
            return 0, int(scene.rng.choice([-1, 1]))
        if x == FORK[0] and abs(y) < EDGE:
            return 0, outwards
        if x == JOIN[0] and y != 0:
            return 0, -outwards
        if x > JOIN[0]:
            return int(x < GOAL[0]), -outwards
        return 1, 0
