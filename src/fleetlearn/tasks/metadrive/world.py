"""A car among traffic and roadworks, on MetaDrive's generated maps."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from jaxtyping import Float

from fleetlearn.errors import FleetlearnError
from fleetlearn.tasks.metadrive.loading import require_metadrive
from fleetlearn.tasks.metadrive.overhead import Overhead
from fleetlearn.tasks.metadrive.state import CarState, read_state

if TYPE_CHECKING:
    from fleetlearn.tasks.metadrive.simulator import Simulator

MAPS = 100
"""How many maps each of the three sets holds. These are their first maps:"""
TRAINING_MAPS = 100
TEST_MAPS = 1000
TUNING_MAPS = 2000


class Road(gym.Env):
    """`reset(seed=s)` starts on map `first_map + s % 100`, which also fixes the traffic.

    The action is steering (left is positive) and throttle or brake. The reward is the published
    one, for progress and speed. `info["training_reward"]` is the simulator's own, which instead
    pays 10 on arrival and -5 for a crash or for leaving the road. A crash costs 1 and the car
    drives on; leaving the road costs 1 and ends the episode. `info["route_completion"]` is the
    simulator's, and 1 on arrival.

    MetaDrive runs one episode at a time in a process. For several cars, use `WorkerRobots`.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    dt = 0.1
    observation_emphasis: Any = (1.0,) * 4 + (0.05,) * 3 + (1.0,) * 12 + (0.15,) * 240
    """Plays down the last action, which a clone would copy, and the lidar, whose many rays drown
    the few numbers on the car and its lane."""

    def __init__(self, first_map: int) -> None:
        require_metadrive()
        self.first_map = first_map
        self.observation_space = gym.spaces.Box(0.0, 1.0, (259,))
        self.action_space = gym.spaces.Box(-1.0, 1.0, (2,))
        self._simulator: Simulator | None = None
        self._overhead: Overhead | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        from fleetlearn.tasks.metadrive.simulator import Simulator

        super().reset(seed=None if seed is None else int(seed))
        number = (
            self.first_map + int(self.np_random.integers(MAPS) if seed is None else seed) % MAPS
        )
        self._overhead = None
        self._simulator = Simulator(number)
        return self._simulator.first_observation, {"map": number}

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        # The log holds float32, and a replay from it must give the same episode.
        command = np.asarray(action, np.float32).tolist()
        observation, reward, terminated, truncated, info = self._running().step(command)
        completion = 1.0 if info["arrive_dest"] else min(max(info["route_completion"], 0.0), 1.0)
        report = {
            "training_reward": float(reward),
            "cost": float(info["cost"]),
            "is_success": bool(info["arrive_dest"]),
            "route_completion": float(completion),
        }
        return observation, float(info["step_reward"]), bool(terminated), bool(truncated), report

    def true_state(self) -> CarState:
        simulator = self._running()
        (sensor,) = simulator.observations.values()
        return read_state(simulator.agent, sensor.detected_objects)

    def render(self) -> Any:
        simulator = self._running()
        self._overhead = self._overhead or Overhead(simulator.agent)
        things = simulator.engine.get_objects().values()
        return self._overhead.draw([thing for thing in things if hasattr(thing, "LENGTH")])

    def close(self) -> None:
        if self._simulator is not None:
            self._simulator.close()
        self._simulator = self._overhead = None

    def _running(self) -> Simulator:
        if self._simulator is None:
            raise FleetlearnError("This road has no episode yet. Call its reset first.")
        if not self._simulator.has_engine:
            raise FleetlearnError(
                "Another road was reset in this process, and MetaDrive can run only one at a time. "
                "Give each car a process of its own, as WorkerRobots does."
            )
        return self._simulator


class _WithPenalties(gym.Wrapper):
    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = self.env.step(action)
        return observation, info["training_reward"], terminated, truncated, info


def make_training_road(kind: type[Road] = Road) -> gym.Env:
    """The training maps, with the simulator's own reward, from which PPO and TD3 learn."""
    return _WithPenalties(kind(TRAINING_MAPS))


def lane_outlines(map_number: int) -> list[Float[np.ndarray, "points 2"]]:
    """Return a closed polyline round each lane of a map, in the metres of `CarState.x` and `y`."""
    from fleetlearn.tasks.metadrive.simulator import build_lanes

    return [outline(lane) for lane in build_lanes(map_number)]


def outline(lane: Any) -> Float[np.ndarray, "points 2"]:
    left, right = trace(lane, -0.5), trace(lane, 0.5)
    return np.array([*left, *right[::-1], left[0]])


def trace(lane: Any, across: float) -> Float[np.ndarray, "points 2"]:
    """Return points at most 1 m apart along a lane, so many widths to the right of its centre."""
    stops = np.linspace(0, lane.length, int(lane.length) + 2).tolist()
    return np.array([tuple(lane.position(stop, across * lane.width)) for stop in stops])
