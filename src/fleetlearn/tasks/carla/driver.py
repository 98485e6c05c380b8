"""A scripted driver with no memory. Like the masks, it knows nothing of traffic lights."""

import cmath
import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fleetlearn.supervisors.supervisor import Scene
from fleetlearn.tasks.carla.route import Line
from fleetlearn.tasks.carla.state import AHEAD, Body, Surroundings

_WHEELBASE = 2.9
_FULL_LOCK = math.radians(70)
_CRUISE = 25 / 3.6
_CORNERING = 12 / 3.6
_ROLLING_THROTTLE = 0.06
"""For each metre a second. CARLA's engines brake hard when they idle."""
_FORESIGHT_SECONDS = 3.0
"""Others are expected to go straight on for this long."""
_ELBOW_ROOM = 0.4
_STEERING_SLACK = 0.1
_THROTTLE_SLACK = 0.5


@dataclass(frozen=True)
class Driver:
    """Follows the route, slows for bends, and stops for what is on it or about to be."""

    def advise(self, scene: Scene) -> Float[np.ndarray, " 2"]:
        return self.drive(scene.env.unwrapped.true_state())

    def objects(self, scene: Scene, action: Float[np.ndarray, " 2"]) -> bool:
        return self.minds(scene.env.unwrapped.true_state(), action)

    def minds(self, state: Surroundings, action: Float[np.ndarray, " 2"]) -> bool:
        """Whether the driver, as a passenger, would reach for the wheel."""
        wanted = self.drive(state)
        stalls = state.car.speed < 0.5 and action[1] < 0.1 and wanted[1] > 0.2
        fails_to_brake = action[1] > 0 and wanted[1] < -0.2
        strays = (np.abs(action - wanted) > [_STEERING_SLACK, _THROTTLE_SLACK]).any()
        return bool(strays or stalls or fails_to_brake)

    def drive(self, state: Surroundings) -> Float[np.ndarray, " 2"]:
        return np.clip([_steer(state), _throttle(state)], -1, 1).astype(np.float32)


def _steer(state: Surroundings) -> float:
    """Pure pursuit: put the rear axle on the arc that meets the route a little way ahead."""
    car = state.car
    aim = np.interp(2.0 + 0.5 * car.speed, AHEAD, state.route)
    distance, bearing = cmath.polar((aim - car.place) / car.forward + _WHEELBASE / 2)
    return math.atan2(2 * _WHEELBASE * math.sin(bearing), distance) / _FULL_LOCK


def _throttle(state: Surroundings) -> float:
    for_bend = np.interp(_turn(state.route[:16]), [0.1, 0.7], [_CRUISE, _CORNERING])
    others = (*state.vehicles, *state.walkers)
    gap = min((_gap_to(other, state) for other in others), default=math.inf)
    speed = min(for_bend, (gap - 3.0) / 1.5)
    return _ROLLING_THROTTLE * speed + 0.3 * (speed - state.car.speed)


def _turn(line: Line) -> float:
    """Return the most by which the line turns from its first direction, in radians."""
    strides = np.diff(line)
    strides = strides[strides != 0]  # Past its end, a route stays put.
    return float(np.abs(np.angle(strides / strides[:1])).max(initial=0.0))


def _gap_to(other: Body, state: Surroundings) -> float:
    """Return how far the car may follow its route before it has to stand for the other."""
    car = state.car
    if ((other.place - car.place) / car.forward).real < 0:
        return math.inf  # Braking for someone behind would not help.
    to_their_way = _free_for(state, other, other.speed * _FORESIGHT_SECONDS)
    # A car that is in their way already had better drive on than block it.
    return to_their_way if to_their_way > 0 else _free_for(state, other, 0.0)


def _free_for(state: Surroundings, other: Body, travel: float) -> float:
    """Return the metres of route before the strip that the other sweeps over `travel` metres."""
    blocked = other.distance_to(state.route, travel=travel) < state.car.width / 2 + _ELBOW_ROOM
    return float(AHEAD[blocked].min(initial=math.inf)) - state.car.length / 2
