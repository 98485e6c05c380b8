"""A scripted driver with no memory, so that a policy can learn it from single observations."""

from collections.abc import Iterator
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
_STEERING_SLACK = 0.2
_THROTTLE_SLACK = 0.4
_NEAR_EDGE = 1.0


@dataclass(frozen=True)
class Driver:
    """Keeps to the nearest lane, passes what blocks it, and slows for bends and short gaps."""

    def advise(self, scene: Scene) -> Float[np.ndarray, " 2"]:
        """`scene.env` is a `CarState`, as a worker sends it, or the `Road` itself."""
        return self.drive(_state_of(scene))

    def objects(self, scene: Scene, action: Float[np.ndarray, " 2"]) -> bool:
        """Whether the driver, as a passenger, would reach for the wheel."""
        state, (steering, throttle) = _state_of(scene), action
        # Passing on the other side is as good, if that is open too.
        sides = [side for _, side in _open_sides(state)] or [0]
        slack = _STEERING_SLACK / 2 if state.edge_distance < _NEAR_EDGE else _STEERING_SLACK
        for wanted_steering, wanted_throttle in (_controls(state, side) for side in sides):
            stalls = state.speed < 0.5 and throttle <= 0 and wanted_throttle > 0.2
            fails_to_brake = throttle > 0 and wanted_throttle < -0.2
            errors = abs(steering - wanted_steering), abs(throttle - wanted_throttle)
            if (
                errors[0] <= slack
                and errors[1] <= _THROTTLE_SLACK
                and not (stalls or fails_to_brake)
            ):
                return False
        return True

    def drive(self, state: CarState) -> Float[np.ndarray, " 2"]:
        _, side = max(_open_sides(state), default=(0.0, 0))
        return _controls(state, side)


def _state_of(scene: Scene) -> CarState:
    return scene.env if isinstance(scene.env, CarState) else scene.env.unwrapped.true_state()


def _open_sides(state: CarState) -> Iterator[tuple[float, int]]:
    """Yield each lane worth moving to, with its merit: 1 is to the left, and -1 to the right."""
    if state.lane_gap >= _PASSING_GAP:
        return
    for side, gap, rear_gap in (
        (1, state.left_gap, state.left_rear_gap),
        (-1, state.right_gap, state.right_rear_gap),
    ):
        # A car that leans to one side prefers it, which holds a choice without any memory.
        merit = gap - 5.0 * side * state.lane_offset
        if gap > 6.0 and rear_gap > 2.0 and merit > state.lane_gap + 3.0:
            yield merit, side


def _controls(state: CarState, side: int) -> Float[np.ndarray, " 2"]:
    return np.clip([_steer(state, side), _throttle(state, side)], -1, 1).astype(np.float32)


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
