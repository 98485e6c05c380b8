"""Many copies of a world, stepped in one native call."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box
from jaxtyping import Float, Int

from fleetlearn.data.steps import Ending
from fleetlearn.robots.batch import Outcome
from fleetlearn.robots.camera import Picture
from fleetlearn.robots.spaces import Spaces
from fleetlearn.tasks.mujoco.loading import import_mujoco
from fleetlearn.tasks.mujoco.viewer import Viewer
from fleetlearn.tasks.mujoco.world import Reading, Rows, State, World

_NEVER = -1
_PICTURE_SIZE = 240, 320


class Simulation:
    """A batch of `Robots`. An episode depends on its seed and actions alone, bit for bit."""

    def __init__(self, world: World, count: int) -> None:
        mujoco = import_mujoco()
        self.world, self.step_seconds = world, world.step_seconds
        self.spaces = Spaces(
            Box(-np.inf, np.inf, (world.observation_size,)), Box(-1.0, 1.0, (world.action_size,))
        )
        self.model = mujoco.MjModel.from_xml_string(world.mjcf())
        self.model.opt.timestep = world.step_seconds / world.substeps
        self.model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        # One thread, since a fleet's step is too short to share out, and learning needs the cores.
        self.batch = mujoco.batch.Batch(self.model, count, nthread=1)
        fields = "qpos", "qvel", "ctrl", "userdata", "sensordata", "time"
        self.qpos, self.qvel, self._control, self._command, self._sensors, self._time = map(
            self.batch.bind, fields
        )
        self.gauges = np.zeros(count)
        self._observations = np.zeros((count, world.observation_size), np.float32)
        self._ages, self._next_shoves = np.zeros(count, int), np.full(count, _NEVER)
        self._rngs: dict[int, np.random.Generator] = {}
        self._viewer = Viewer(self.model, *_PICTURE_SIZE, rough=True)

    def reset(self, robots: Sequence[int], seeds: Sequence[int]) -> Float[np.ndarray, "robots obs"]:
        return self.restart(robots, [np.random.default_rng(seed) for seed in seeds])

    def restart(
        self, robots: Sequence[int], rngs: Sequence[np.random.Generator]
    ) -> Float[np.ndarray, "robots obs"]:
        """Start episodes that draw all their randomness from `rngs`."""
        ids, world = np.asarray(robots, np.int32), self.world
        self.batch.reset(np.sort(ids), stage=0)
        for robot, rng in zip(robots, rngs, strict=True):
            start = world.start(self.model.qpos0, rng)
            self.qpos[robot], self.qvel[robot], self._command[robot] = start
            self._rngs[robot], self._ages[robot] = rng, 0
            self._next_shoves[robot] = world.shoves.wait(rng) if world.shoves else _NEVER
        self.batch.forward(np.sort(ids))
        self._read(ids, np.zeros((len(ids), world.action_size)), self.qpos[ids])
        return self._observations[ids]

    def step(self, robots: Sequence[int], actions: Float[np.ndarray, "robots act"]) -> Outcome:
        ids, world = np.asarray(robots, np.int32), self.world
        # Rounded as the log rounds them, so that a replay is exact.
        actions = np.clip(np.asarray(actions, np.float32), -1, 1).astype(float, order="C")
        self._shove(ids)
        last_qpos = self.qpos[ids]
        self._control[ids] = world.control(self._control[ids], actions)
        self.batch.step(np.sort(ids), nstep=world.substeps)
        self._ages[ids] += 1
        reading, ages = self._read(ids, actions, last_qpos), self._ages[ids]

        # MuJoCo silently restarts a simulation that blows up, which only its clock gives away.
        blown_up = self._time[ids] < (ages - 0.1) * world.step_seconds
        failed, late = reading.fallen | blown_up, ages >= world.episode_steps
        outcome = Outcome.uneventful(self._observations[ids], world.action_size)
        outcome.reward[:], outcome.cost[:] = np.where(blown_up, 0.0, reading.reward), failed
        outcome.ending[late], outcome.ending[failed] = Ending.TRUNCATED, Ending.FAILED
        outcome.success[:] = late & ~failed
        return outcome

    def show(self, robot: int) -> tuple[Any, Self]:
        """The simulator is the whole batch: `qpos[robot]` and `qvel[robot]` are the true state."""
        return self._observations[robot].copy(), self

    def picture(self, robot: int) -> Picture | None:
        return self._viewer.glance(self.qpos[robot]) if robot in self._rngs else None

    def close(self) -> None:
        self._viewer.close()

    def _shove(self, ids: Int[np.ndarray, " robots"]) -> None:
        if shoves := self.world.shoves:
            for robot in ids[self._ages[ids] == self._next_shoves[ids]].tolist():
                self.qvel[robot, :6] += shoves.kick(self._rngs[robot])
                self._next_shoves[robot] += shoves.wait(self._rngs[robot])

    def _read(self, ids: Int[np.ndarray, " robots"], actions: Rows, last_qpos: Rows) -> Reading:
        now = self.qpos[ids], self.qvel[ids], self._sensors[ids], self._command[ids]
        reading = self.world.read(State(*now, actions, last_qpos))
        self._observations[ids], self.gauges[ids] = reading.observation, reading.gauge
        return reading
