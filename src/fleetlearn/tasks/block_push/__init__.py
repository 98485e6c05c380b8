"""The block pushing of the IIFL paper, in simulation."""

import cmath
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fleetlearn.robots.controls import COMPASS, Aim, Controls
from fleetlearn.supervisors.supervisor import Scene
from fleetlearn.tasks.block_push.camera import CUBE_COLOUR, FIELD_OF_VIEW
from fleetlearn.tasks.block_push.world import LANE_RADIUS, REACH, BlockPush
from fleetlearn.tasks.task import Task

_ARC_PER_PUSH = REACH / LANE_RADIUS
_LONGEST_ARC = math.pi + 0.6


@dataclass(frozen=True)
class Circler:
    """Keeps to their own way round the obstacle, unless the cube is far along the other."""

    way: Literal[1, -1]
    """1 is anticlockwise."""

    def advise(self, scene: Scene) -> np.ndarray:
        world = scene.env.unwrapped
        return self.push(world.cube.centre, world.goal)

    def push(self, cube: complex, target: complex) -> np.ndarray:
        arc = self.way * cmath.phase(target / cube) % math.tau
        if min(arc, math.tau - arc) > _ARC_PER_PUSH:
            way = self.way if arc <= _LONGEST_ARC else -self.way
            target = cmath.rect(LANE_RADIUS, cmath.phase(cube) + way * _ARC_PER_PUSH)
        stroke = (target - cube) / max(abs(target - cube), REACH)
        return np.array([stroke.real, stroke.imag])


TASK = Task(
    name="block-push",
    make_env=BlockPush,
    supervisors=[Circler(1), Circler(-1)],
    protocol={"robots": 4, "steps": 150, "takeover_steps": 3, "demonstrations": 20},
    replayable=True,
    controls=Controls(
        axes=COMPASS,
        aim=Aim(colour=f"#{bytes(CUBE_COLOUR).hex()}", reach=REACH / (2 * FIELD_OF_VIEW)),
        hz=4,
        once=True,
        hint="Click or tap where the cube should go. Each click, or arrow key, is one push.",
    ),
)
