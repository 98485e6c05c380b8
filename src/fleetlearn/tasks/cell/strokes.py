"""Fitting a push between the obstacle and the boundary, in the workspace's units."""

import cmath
import math
from typing import NamedTuple

from fleetlearn.tasks.block_push.contact import PUSHER_WIDTH, SIDE, Cube, push
from fleetlearn.tasks.block_push.world import is_blocked

PUSHER_THICKNESS = SIDE / 6
CLEARANCE = SIDE / 4
"""The gap that allows for errors of calibration and detection."""

_LANDING_DISTANCE = SIDE / math.sqrt(2) + CLEARANCE + PUSHER_THICKNESS / 2
"""It clears the cube at any angle."""


class Stroke(NamedTuple):
    start: complex
    end: complex
    """Both are places of the pusher's middle."""
    outcome: Cube
    """Where the contact model expects the cube afterwards."""

    @property
    def heading(self) -> float:
        return cmath.phase(self.end - self.start)

    @property
    def has_room(self) -> bool:
        length = abs(self.end - self.start) + PUSHER_THICKNESS
        return _is_clear((self.start + self.end) / 2, self.heading, length, PUSHER_WIDTH)


def plan_stroke(cube: Cube, wanted: complex) -> Stroke | None:
    """Return as much of a push as has room, up to where the cube counts as touching."""
    forward = cmath.rect(1, cmath.phase(wanted))
    start = cube.centre - _LANDING_DISTANCE * forward
    rear = min(((corner - cube.centre) / forward).real for corner in cube.corners)
    contact = cube.centre + (rear - PUSHER_THICKNESS / 2) * forward
    poses, longest = list(push(cube, wanted)), None
    for count, pose in enumerate(poses, 1):
        stroke = Stroke(start, contact + wanted * count / len(poses), pose)
        if not stroke.has_room:
            break
        longest = stroke
        if is_touching(pose):
            break
    return longest


def is_touching(cube: Cube) -> bool:
    """A near miss counts, so that the arm never jams the cube against anything."""
    return not _is_clear(cube.centre, cube.angle, SIDE, SIDE)


def _is_clear(centre: complex, angle: float, length: float, width: float) -> bool:
    return not is_blocked(centre, angle, length + 2 * CLEARANCE, width + 2 * CLEARANCE)
