"""A world as a Gymnasium environment: a batch of one."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
from jaxtyping import UInt8

from fleetlearn.data.steps import Ending
from fleetlearn.errors import FleetlearnError, unknown_name
from fleetlearn.robots.batch import Robots
from fleetlearn.robots.gym_robots import GymRobots
from fleetlearn.tasks.mujoco.simulation import Simulation
from fleetlearn.tasks.mujoco.viewer import Viewer
from fleetlearn.tasks.mujoco.world import World
from fleetlearn.tasks.mujoco.worlds import WORLDS

_HEIGHT, _WIDTH = 360, 480


class MujocoEnv(gym.Env):
    """Terminates on a fall. `is_success` is true for reaching the time limit without one."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, world: World | str, render_mode: str | None = None) -> None:
        if isinstance(world, str):
            if world not in WORLDS:
                raise unknown_name("world", world, WORLDS, f"Choose from {', '.join(WORLDS)}.")
            world = WORLDS[world]
        if render_mode not in (None, "rgb_array"):
            raise FleetlearnError(f"There is no render_mode {render_mode!r}. Use 'rgb_array'.")
        self.simulation, self.render_mode = Simulation(world, 1), render_mode
        self.observation_space = self.simulation.spaces.observation
        self.action_space = self.simulation.spaces.action
        self.dt = world.step_seconds
        self.metadata = self.metadata | {"render_fps": round(1 / self.dt)}
        self._viewer = Viewer(self.simulation.model, _HEIGHT, _WIDTH)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        return self.simulation.restart([0], [self.np_random])[0], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        simulation = self.simulation
        try:
            flat = simulation.spaces.flatten_action(action)
        except ValueError as error:
            raise FleetlearnError(f"The action {error}.") from None
        outcome = simulation.step([0], flat[None])
        info = {
            "is_success": bool(outcome.success[0]),
            "cost": float(outcome.cost[0]),
            simulation.world.gauge: float(simulation.gauges[0]),
        }
        fallen, late = (bool(outcome.ending[0] == end) for end in (Ending.FAILED, Ending.TRUNCATED))
        return outcome.observation[0], float(outcome.reward[0]), fallen, late, info

    def render(self) -> UInt8[np.ndarray, "height width 3"] | None:
        return self._viewer.draw(self.simulation.qpos[0]) if self.render_mode else None

    def close(self) -> None:
        self._viewer.close()


def open_batch(make_env: Callable[[], gym.Env], count: int) -> Robots:
    """Return `count` robots of the environment's world, in one simulation."""
    with closing(make_env()) as env:
        if type(env) is MujocoEnv:
            return Simulation(env.simulation.world, count)
    # What a wrapper or a subclass adds would be lost in the batch.
    return GymRobots(make_env, count)
