"""Every motion of the arm: watched, checked, and stopped if anything goes wrong."""

import cmath
import math
import threading
import time
from collections.abc import Sequence
from functools import partial

from fleetlearn.tasks.cell.caller import Caller
from fleetlearn.tasks.cell.devices import Arm, Fault, Move, Pose
from fleetlearn.tasks.cell.layout import Layout
from fleetlearn.tasks.cell.strokes import CLEARANCE, Stroke

_POLL_SECONDS = 0.05
_ANSWER_SECONDS = 2.0
_ANGLE_TOLERANCE = math.radians(3)


class Mover:
    def __init__(self, arm: Arm, layout: Layout) -> None:
        self._arm, self._layout, self._caller = arm, layout, Caller("arm")
        self.halted = threading.Event()
        """Any thread may set it. That breaks off a motion, and none begins until it is cleared."""

    def push(self, stroke: Stroke) -> None:
        """Approach, stroke and retreat, from park to park."""
        layout, heading = self._layout, stroke.heading
        # Backing off first keeps the rising pusher from tipping the cube.
        points = stroke.start, stroke.end, stroke.end - cmath.rect(CLEARANCE, heading)
        start, end, back = (layout.lowered(point, heading) for point in points)
        strokes = [Move(end, layout.push_speed), Move(back, layout.push_speed)]
        self.require_parked()
        self._follow([*self._approach(start), *strokes, *self._retreat(back)])

    def lower(self, pose: Pose) -> None:
        self.require_parked()
        self._follow(self._approach(pose))

    def park(self) -> None:
        """From wherever it was stopped, go straight up and then across."""
        self._stop()
        if self._is_at(self._layout.parked):
            return
        if not self._layout.contains(pose := self._pose()):
            raise Fault("The arm is outside the cell's limits. Jog it over the workspace.")
        self._follow(self._retreat(pose))

    def require_parked(self) -> None:
        if not self._is_at(self._layout.parked):
            raise Fault("The arm is not at its park. Stand clear, as a hard reset takes it there.")

    def close(self) -> None:
        self._caller.close()

    def _approach(self, pose: Pose) -> list[Move]:
        layout = self._layout
        return [Move(layout.raised(pose), layout.travel_speed), Move(pose, layout.push_speed)]

    def _retreat(self, pose: Pose) -> list[Move]:
        layout = self._layout
        return [Move(stop, layout.travel_speed) for stop in (layout.raised(pose), layout.parked)]

    def _follow(self, path: Sequence[Move]) -> None:
        deadline = time.monotonic() + self._layout.push_seconds
        try:
            self._require_no_halt()
            self._caller.call(partial(self._arm.start, path), deadline)
            while self._caller.call(self._arm.is_moving, time.monotonic() + _ANSWER_SECONDS):
                if time.monotonic() > deadline:
                    raise Fault("The arm took too long. If nothing blocks it, raise push_seconds.")
                self.halted.wait(_POLL_SECONDS)
                self._require_no_halt()
        except BaseException:
            self._stop()
            raise
        if not self._is_at(path[-1].pose):
            raise Fault("The arm stopped short. See what its controller says.")

    def _require_no_halt(self) -> None:
        if self.halted.is_set():
            raise Fault("The arm was stopped. Stand clear, as a hard reset parks it.")

    def _stop(self) -> None:
        try:
            # It stays in the queue, as a `start` that hangs may yet get through.
            self._caller.call(self._arm.stop, time.monotonic() + _ANSWER_SECONDS, insist=True)
        except Fault as fault:
            raise Fault(f"The arm may still move: use its emergency stop. {fault}") from fault

    def _pose(self) -> Pose:
        return self._caller.call(self._arm.pose, time.monotonic() + _ANSWER_SECONDS)

    def _is_at(self, target: Pose) -> bool:
        pose = self._pose()
        is_near = math.dist(pose[:3], target[:3]) <= CLEARANCE * self._layout.unit / 2
        return is_near and abs(pose.angle - target.angle) <= _ANGLE_TOLERANCE
