"""What defines a MuJoCo task: a model, a start, and what is read from its state."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

Rows = Float[np.ndarray, "robots n"]

SCENERY = """
  <visual><headlight ambient=".45 .45 .45" diffuse=".4 .4 .4"/><quality shadowsize="1024"/></visual>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1=".6 .75 .9" rgb2="1 1 1" width="32" height="32"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1=".72 .74 .77" rgb2=".58 .6 .64"
             width="64" height="64"/>
    <material name="tiles" texture="tiles" texuniform="true"/>
  </asset>
  <worldbody>
    <light directional="true" dir=".2 .3 -1" diffuse=".4 .4 .4" castshadow="false"/>
    <geom name="floor" type="plane" size="0 0 1" material="tiles" rgba="1 1 1 1" conaffinity="1"/>
  </worldbody>
"""
"""A floor, which touches the geoms of contype 1."""


class Start(NamedTuple):
    qpos: Float[np.ndarray, " nq"]
    qvel: Float[np.ndarray, " nv"]
    command: Float[np.ndarray, " n"] | tuple[()] = ()


class State(NamedTuple):
    """Some robots after a step, or at their start."""

    qpos: Rows
    qvel: Rows
    sensors: Rows
    """As they were in the last physics step."""
    command: Rows
    action: Rows
    last_qpos: Rows


class Reading(NamedTuple):
    observation: Rows
    reward: Float[np.ndarray, " robots"]
    fallen: Bool[np.ndarray, " robots"]
    gauge: Float[np.ndarray, " robots"]
    """How well it is going, in a unit that people can picture."""


@dataclass(frozen=True, kw_only=True)
class Shoves:
    """Sudden changes of velocity, in any level direction. Each has 50% to 100% of the strength."""

    speed: float
    """In m/s."""
    spin: float = 0.0
    """About the vertical, in rad/s."""
    every: int
    """The mean number of steps between two."""

    def wait(self, rng: np.random.Generator) -> int:
        return max(round(self.every * rng.uniform(0.5, 1.5)), 1)

    def kick(self, rng: np.random.Generator) -> Float[np.ndarray, " 6"]:
        """Return what to add to the velocity of a free joint."""
        angle, turn = rng.uniform(0, 2 * np.pi), rng.choice([-self.spin, self.spin])
        level = self.speed * np.cos(angle), self.speed * np.sin(angle)
        return rng.uniform(0.5, 1) * np.array([*level, 0, 0, 0, turn])


@dataclass(frozen=True, kw_only=True)
class World(ABC):
    """The model's first joint is the free joint of what gets shoved. Actions lie in [-1, 1].

    A robot's row must not depend on how many others are read with it, down to the last bit. So
    no matrix products: BLAS sums in an order that depends on the shapes.
    """

    name: ClassVar[str]
    observation_size: ClassVar[int]
    action_size: ClassVar[int]
    step_seconds: ClassVar[float]
    substeps: ClassVar[int] = 2
    gauge: ClassVar[str]
    """The name of `Reading.gauge`."""

    episode_steps: int
    shoves: Shoves | None = None

    @abstractmethod
    def mjcf(self) -> str:
        """Return the model, with a camera named `view`."""

    @abstractmethod
    def start(self, rest: Float[np.ndarray, " nq"], rng: np.random.Generator) -> Start:
        """Draw one robot's start. `rest` is the model's own pose."""

    @abstractmethod
    def control(self, last_control: Rows, action: Rows) -> Rows: ...

    @abstractmethod
    def read(self, state: State) -> Reading: ...


def body_axes(quaternion: Float[np.ndarray, "robots 4"]) -> Float[np.ndarray, "robots 3 3"]:
    """Return a body's x, y and z axes in the world's frame, one to a row."""
    w, x, y, z = quaternion.T
    halves = [
        *(0.5 - y * y - z * z, x * y + w * z, x * z - w * y),
        *(x * y - w * z, 0.5 - x * x - z * z, y * z + w * x),
        *(x * z + w * y, y * z - w * x, 0.5 - x * x - y * y),
    ]
    return 2 * np.stack(halves, axis=1).reshape(-1, 3, 3)


def along(
    axes: Float[np.ndarray, "robots 3 3"], vector: Float[np.ndarray, "robots 3"]
) -> Float[np.ndarray, "robots 3"]:
    return (axes * vector[:, None]).sum(axis=2)


def length(vectors: Rows) -> Float[np.ndarray, " robots"]:
    return np.sqrt(np.square(vectors).sum(axis=1))
