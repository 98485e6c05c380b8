"""A scripted driver with no memory, so that a policy can learn it from single observations."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fleetlearn.supervisors.supervisor import Scene
from fleetlearn.tasks.metadrive.state import CarState

_CRUISE = 30 / 3.6
_CORNERING = 20 / 3.6
_RIGHT_LANE = 2
_PASSING_GAP = 25.0
"""The driver looks for another lane when its own is free for less than this."""


@dataclass(frozen=True)
class Driver:
    """Keeps to the nearest lane, passes what blocks it, and slows for bends and short gaps."""

    def advise(self, scene: Scene) -> Float[np.ndarray, " 2"]:
        """`scene.env` is a `CarState`, as a worker sends it, or the `Road` itself."""
        env = scene.env
        return self.drive(env if isinstance(env, CarState) else env.unwrapped.true_state())

    def drive(self, state: CarState) -> Float[np.ndarray, " 2"]:
        side = _choose_side(state)
        return np.clip([_steer(state, side), _throttle(state, side)], -1, 1).astype(np.float32)


def _choose_side(state: CarState) -> int:
    """Return 1 to move a lane to the left, -1 to the right, and 0 to stay."""
    if state.lane_gap >= _PASSING_GAP:
        return 0
    best, most = 0, state.lane_gap + 3.0
    for side, gap, rear_gap in (
        (1, state.left_gap, state.left_rear_gap),
        (-1, state.right_gap, state.right_rear_gap),
    ):
        # A car that leans to one side prefers it, which holds a choice without any memory.
        merit = gap - 5.0 * side * state.lane_offset
        if gap > 6.0 and rear_gap > 2.0 and merit > most:
            best, most = side, merit
    return best


def _steer(state: CarState, side: int) -> float:
    offset = state.lane_offset + side * state.lane_width
    if state.lane - side == _RIGHT_LANE:
        # From the lane's centre, a corner of the car would clip the kerb at roundabouts.
        offset += float(np.interp(state.curvature, [1 / 20, 1 / 10], [0.6, 1.2]))
    # A slow car is close behind something, and must pull out at a steeper angle.
    steepest = np.interp(state.speed, [2.0, 7.0], [0.5, 0.2])
    return 1.7 * (state.heading_error + np.clip(0.18 * offset, -steepest, steepest))


def _throttle(state: CarState, side: int) -> float:
    if state.touching:
        # Every step of contact costs, and traffic never backs away.
        return 0.4 * (_CORNERING - state.speed)
    for_bend = np.interp(state.curvature, [1 / 40, 1 / 20], [_CRUISE, _CORNERING])
    # Waiting well back leaves room to pull out later.
    for_gap = (state.path_gap - (1.0 if side else 5.0)) / 1.3
    for_crossing = state.crossing_gap - 2.0
    return 0.4 * (min(for_bend, for_gap, for_crossing) - state.speed)
