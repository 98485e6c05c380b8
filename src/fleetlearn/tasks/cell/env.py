"""`block-push` over a camera and an arm."""

import cmath
import logging
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from fleetlearn.robots.camera import Picture
from fleetlearn.tasks.block_push.camera import GOAL_RADIUS
from fleetlearn.tasks.block_push.contact import SIDE, Cube
from fleetlearn.tasks.block_push.world import IMAGE_SIZE, LANE_RADIUS, MAX_PUSHES, REACH
from fleetlearn.tasks.cell.calibration import Calibration
from fleetlearn.tasks.cell.detection import find_cube
from fleetlearn.tasks.cell.devices import Arm, Camera, Fault
from fleetlearn.tasks.cell.layout import Layout
from fleetlearn.tasks.cell.mover import Mover
from fleetlearn.tasks.cell.pictures import VIEW_SIZE, observe, show
from fleetlearn.tasks.cell.strokes import CLEARANCE, is_touching, plan_stroke
from fleetlearn.tasks.cell.watcher import Watcher

_MAX_REFUSALS = 3
_NO_ROOM = "There is no room for that push. Try another direction."
_TOUCHING = "The cube is at the obstacle or the boundary. Put it midway between them."
_logger = logging.getLogger(__name__)


class Cell(gym.Env):
    """An episode is one goal, and a step is one push. The cube stays from one goal to the next.

    After a fault, every step fails without moving the arm, until a `reset` finds all well. Such a
    reset parks the arm, so it must come from a person. No other reset moves anything.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"]}  # type: ignore[misc]
    render_mode = "rgb_array"

    def __init__(self, camera: Camera, arm: Arm, layout: Layout, calibration: Calibration) -> None:
        calibration.check(layout)
        self.observation_space = gym.spaces.Box(0, 255, (IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8)
        self.action_space = gym.spaces.Box(-1.0, 1.0, (2,))
        self.dt = layout.push_seconds
        self._layout, self._calibration = layout, calibration
        self._watcher, self._mover = Watcher(camera), Mover(arm, layout)
        self._observation = np.zeros((IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8)
        self._pushes = self._refusals = 0
        self.cube, self.goal = Cube(0j, 0.0), 0j
        """The cube is as the last observation showed it."""
        self.fault: str | None = None

    @property
    def needs_reset(self) -> bool:
        return bool(self.fault)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._mover.halted.clear()
        self._pushes = self._refusals = 0
        try:
            if self.fault:
                self._mover.park()
            self._mover.require_parked()
            self._observe(new_goal=True)
            self.fault = None
        except Fault as fault:
            self._fail(fault)
        return self._observation.copy(), {"needs_reset": self.needs_reset}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._mover.halted.clear()
        self._pushes += 1
        if not self.fault:
            try:
                self._push(REACH * complex(*np.clip(action, -1, 1).tolist()))
            except Fault as fault:
                self._fail(fault)
        failed = self.needs_reset
        arrived = not failed and abs(self.cube.centre - self.goal) <= GOAL_RADIUS
        info = {"is_success": arrived, "needs_reset": failed}
        late = self._pushes >= MAX_PUSHES
        return self._observation.copy(), float(arrived), failed or arrived, late, info

    def stop(self) -> None:
        """Break off a push that is under way. Any thread may call it, and it returns at once."""
        self._mover.halted.set()

    def render(self) -> Any:
        """The workspace as it is now, also after a fault."""
        overhead, mask = np.zeros((VIEW_SIZE, VIEW_SIZE, 3), np.uint8), None
        notice = self.fault or (_NO_ROOM if self._refusals else None)
        try:
            overhead = self._from_above(self._watcher.glance())
            _, mask = find_cube(overhead, self._layout.cube_hue)
        except Fault as fault:
            notice = self.fault or str(fault)
        return show(overhead, mask, None if self.fault else self.goal, notice)

    def close(self) -> None:
        self._mover.close()
        self._watcher.close()

    def _push(self, wanted: complex) -> None:
        if not cmath.isfinite(wanted):
            raise Fault("The action is not finite. Check what gave it.")
        # The action answers a picture that may be minutes old.
        shown = self.cube
        self._observe()
        if abs(self.cube.centre - shown.centre) > CLEARANCE:
            raise Fault("The cube or the camera moved between pushes. See that nobody is near.")
        if not (stroke := plan_stroke(self.cube, wanted)):
            self._refusals += 1
            if self._refusals >= _MAX_REFUSALS:
                raise Fault("Push after push has no room, or no length. Move the cube.")
            return
        self._refusals = 0
        self._mover.push(stroke)
        self._observe()
        if abs(self.cube.centre - stroke.outcome.centre) > SIDE:
            raise Fault("The push went astray. Check the pusher and the calibration.")
        if is_touching(stroke.outcome):
            raise Fault(_TOUCHING)

    def _observe(self, *, new_goal: bool = False) -> None:
        overhead = self._from_above(self._watcher.look())
        self.cube, mask = find_cube(overhead, self._layout.cube_hue)
        if new_goal:
            self.goal = -cmath.rect(LANE_RADIUS, cmath.phase(self.cube.centre))
        self._observation = observe(overhead, mask, self.goal)
        if is_touching(self.cube):
            raise Fault(_TOUCHING)

    def _from_above(self, frame: Picture) -> Picture:
        return self._calibration.from_above(frame, self._layout, VIEW_SIZE)

    def _fail(self, fault: Fault) -> None:
        self.fault = str(fault)
        _logger.warning("The cell has stopped. %s", fault)
