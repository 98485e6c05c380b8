"""A whole cell without equipment, with stand-ins for what a person's hands do in it."""

import cmath
import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fleetlearn.tasks.block_push.contact import SIDE, Cube
from fleetlearn.tasks.block_push.world import LANE_RADIUS
from fleetlearn.tasks.cell.calibrating import calibrate
from fleetlearn.tasks.cell.env import Cell
from fleetlearn.tasks.cell.layout import Layout
from fleetlearn.tasks.cell.simulated_arm import SimulatedArm
from fleetlearn.tasks.cell.simulated_camera import SimulatedCamera
from fleetlearn.tasks.cell.strokes import PUSHER_THICKNESS

LAYOUT = Layout(centre=(0.4, 0.0), table_height=0.0, park=(0.4, 0.3))
INSTANT = 1e9
"""As a haste."""

_HAND_ERROR = 0.0027
"""The spread of a cube's placing on each axis: 0.5 mm for a cube of 30 mm."""


class SimulatedCell(Cell):
    """It calibrates itself, and each hard reset finds the cube put back at a start."""

    def __init__(
        self, *, push_seconds: float = LAYOUT.push_seconds, seed: int | None = None
    ) -> None:
        """With fewer `push_seconds`, the arm is quicker in proportion."""
        self._rng = rng = np.random.default_rng(seed)
        layout = replace(LAYOUT, push_seconds=push_seconds)
        self.arm = arm = SimulatedArm(LAYOUT, haste=INSTANT)
        camera = SimulatedCamera(lambda: arm.cube, rng)
        calibration = calibrate(camera, arm, LAYOUT, partial(place_cube, arm, rng))
        super().__init__(camera, arm, layout, calibration)
        arm.haste, arm.cube = LAYOUT.push_seconds / push_seconds, random_start(rng)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if self.fault:
            self.arm.cube = random_start(self._rng)
        return super().reset(seed=seed, options=options)


def place_cube(arm: SimulatedArm, rng: np.random.Generator, instruction: str) -> None:
    """Follow an instruction of `calibrate`, a little carelessly."""
    pusher = arm.layout.to_workspace(arm.pose().place)
    centre = pusher + (PUSHER_THICKNESS + SIDE) / 2 + complex(*rng.normal(0, _HAND_ERROR, 2))
    arm.cube = None if instruction.startswith("Take") else Cube(centre, 0.0)


def random_start(rng: np.random.Generator) -> Cube:
    return Cube(cmath.rect(LANE_RADIUS, rng.uniform(0, math.tau)), rng.uniform(0, math.pi / 2))
