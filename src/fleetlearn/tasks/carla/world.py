"""A car on one of the NoCrash routes, on a CARLA server."""

import base64
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from fleetlearn.errors import FleetlearnError
from fleetlearn.tasks.birdseye import SPEED_UNIT, observation_space
from fleetlearn.tasks.carla.dashboard import with_map
from fleetlearn.tasks.carla.nocrash import ROUTES, TOWN, Traffic, seconds_allowed
from fleetlearn.tasks.carla.servers import Server
from fleetlearn.tasks.carla.state import AHEAD, Body, Surroundings

if TYPE_CHECKING:
    from fleetlearn.tasks.carla.town import Town

_ARRIVAL_METRES = 5.0
_ASTRAY_METRES = 10.0
_SIGHT = 45.0
_ARRIVAL_REWARD = 10.0
_FAILURE_REWARD = -5.0
_SPEED_REWARD = 0.1


class Streets(gym.Env):
    """`reset(seed=s)` starts on route `s % 25`, and `s` also seeds the traffic.

    The action is steering (left is positive) and throttle or brake. The reward is the published
    one: the metres gained plus up to 0.1 for speed, but 10 on arrival and -5 on a failure, which
    also costs 1. `info["failure"]` is "collision", "off road", "off route" or None.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    dt = 0.1

    def __init__(self, traffic: Traffic) -> None:
        self.observation_space = observation_space()
        self.action_space = gym.spaces.Box(-1.0, 1.0, (2,))
        self._traffic = traffic
        self._server = Server()
        self._town: Town | None = None
        self._surroundings: Surroundings | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        super().reset(seed=None if seed is None else int(seed))
        seed = int(self.np_random.integers(2**31) if seed is None else seed)
        self._surroundings = None
        self._town = town = self._town or self._take_town()
        start, goal = ROUTES[seed % len(ROUTES)]
        self._route = town.plan(town.spawns[start], town.spawns[goal])
        self._progress = 0.0
        self._steps_left = round(seconds_allowed(self._route.length) / self.dt)
        sight = self._server.call("reset", spawn=start, seed=seed, **self._traffic._asdict())
        return self._observe(sight), {"route": seed % len(ROUTES), "metres": self._route.length}

    def step(
        self, action: np.ndarray
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        self.true_state()
        steering, acceleration = np.clip(action, -1.0, 1.0).tolist()
        if np.isnan([steering, acceleration]).any():
            raise FleetlearnError(f"The car cannot be driven by {action}. Give two numbers.")
        sight = self._server.call("step", steering=steering, acceleration=acceleration)
        car, before = Body(*sight["car"]), self._progress
        self._progress, astray = self._route.follow(before, car.place)
        self._steps_left -= 1
        observation = self._observe(sight)

        faults = {
            "collision": sight["collided"] or self.true_state().touches_walker,
            "off road": sight["off_road"],
            "off route": astray >= _ASTRAY_METRES,
        }
        failure = next((name for name, happened in faults.items() if happened), None)
        arrived = not failure and self._route.length - self._progress < _ARRIVAL_METRES
        terminated = bool(failure or arrived)
        if terminated:
            reward = _ARRIVAL_REWARD if arrived else _FAILURE_REWARD
        else:
            reward = self._progress - before + _SPEED_REWARD * min(car.speed / SPEED_UNIT, 1.0)
        info = {
            "is_success": arrived,
            "failure": failure,
            "cost": float(bool(failure)),
            "route_completion": self._progress / self._route.length,
        }
        truncated = not terminated and self._steps_left <= 0
        return observation, reward, terminated, truncated, info

    def true_state(self) -> Surroundings:
        if self._surroundings is None:
            raise FleetlearnError("These streets have no episode yet. Call their reset first.")
        return self._surroundings

    def render(self) -> Any:
        """Return what the camera behind the car saw in the last step, with a small map."""
        self.true_state()
        picture = self._server.call("picture")
        pixels = np.frombuffer(base64.b64decode(picture["bgra"]), np.uint8)
        view = pixels.reshape(picture["height"], picture["width"], 4)[..., 2::-1]
        return with_map(view, self._masks)

    def close(self) -> None:
        self._server.close()

    def _take_town(self) -> Town:
        from fleetlearn.tasks.carla.town import Town  # Slow to load, and other tasks need none.

        town = Town(self._server.take(TOWN, self.dt))
        if len(town.spawns) <= (needed := max(map(max, ROUTES))):
            raise FleetlearnError(
                f"The server's {TOWN} has {len(town.spawns)} spawn points, and the routes need "
                f"{needed + 1}. Use the town as CARLA ships it."
            )
        return town

    def _observe(self, sight: dict[str, Any]) -> dict[str, np.ndarray]:
        assert self._town
        car = Body(*sight["car"])

        def near(kind: str) -> list[Body]:
            bodies = (Body(*numbers) for numbers in sight[kind])
            return [body for body in bodies if abs(body.place - car.place) < _SIGHT]

        self._surroundings = Surroundings(
            car=car,
            route=self._route.at(self._progress + AHEAD),
            vehicles=near("vehicles"),
            walkers=near("walkers"),
        )
        observation = self._surroundings.seen_by(self._town.birdseye)
        self._masks = observation["masks"]
        return observation
