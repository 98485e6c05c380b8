"""An arm that takes real time over its moves, and pushes a cube by the physics of `block-push`."""

import cmath
import math
import time
from collections import deque
from collections.abc import Sequence

import numpy as np

from fleetlearn.tasks.block_push.contact import Cube, sweep
from fleetlearn.tasks.cell.devices import Move, Pose
from fleetlearn.tasks.cell.layout import Layout
from fleetlearn.tasks.cell.strokes import PUSHER_THICKNESS


class SimulatedArm:
    def __init__(self, layout: Layout, *, haste: float = 1.0) -> None:
        """It moves `haste` times as fast as it is told to."""
        self.layout, self.haste = layout, haste
        self.cube: Cube | None = None
        """The truth, in the workspace's units."""
        self._pose, self._path = layout.parked, deque[Move]()
        self._clock = time.monotonic()

    def pose(self) -> Pose:
        self._catch_up()
        return self._pose

    def start(self, path: Sequence[Move]) -> None:
        self._catch_up()
        self._path = deque(path)

    def is_moving(self) -> bool:
        self._catch_up()
        return bool(self._path)

    def stop(self) -> None:
        self.start([])

    def _catch_up(self) -> None:
        before, self._clock = self._clock, time.monotonic()
        seconds = (self._clock - before) * self.haste
        while self._path and seconds > 0:
            target, speed = self._path[0]
            needed = math.dist(self._pose[:3], target[:3]) / speed
            if needed <= seconds:
                self._path.popleft()
            else:
                share = seconds / needed
                target = Pose(*(self._pose + share * np.subtract(target, self._pose)).tolist())
            self._go(target)
            seconds -= needed

    def _go(self, target: Pose) -> None:
        layout, origin, self._pose = self.layout, self._pose, target
        start, end = layout.to_workspace(origin.place), layout.to_workspace(target.place)
        if self.cube is None or target.z > layout.table_height + layout.cube_side:
            return
        length, heading = cmath.polar(end - start)
        ahead = self.cube.moved(-start, 0).moved(0j, -heading)
        if ahead.centre.real > 0:
            for pose in sweep(ahead, PUSHER_THICKNESS / 2, length):
                self.cube = pose.moved(start, heading)
