"""Ball Balance: catch a thrown ball on a three-legged tray, and hold it at the centre."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fleetlearn.tasks.mujoco.world import SCENERY, Reading, Rows, Start, State, World, length

_GOAL = np.array([0.0, 0.0, 0.7])
_FALLEN_HEIGHT = 0.2
_KNEE_SPEED = 20.0
_KNEE_RANGE = 1.2
"""In radians from a right angle. A leg that went straight could fold the wrong way."""
_REACH = 0.36 / 2**0.5
"""How far a link goes down, and in or out, with the knee at a right angle."""

_LEG = """
  <frame euler="0 0 {angle}">
    <body pos=".4 0 -.03">
      <joint axis="0 1 0"/>
      <geom fromto="0 0 0 -{reach} 0 -{reach}"/>
      <site name="hip{leg}"/>
      <body name="shank{leg}" pos="-{reach} 0 -{reach}">
        <joint name="knee{leg}" axis="0 1 0" armature="1"/>
        <geom fromto="0 0 0 {reach} 0 -{reach}"/>
      </body>
    </body>
  </frame>
"""
_WIRING = """
  <equality>
    <connect body1="shank{leg}" anchor="{reach} 0 -{reach}" solref=".01 1" solimp=".99 .99 .001"/>
  </equality>
  <actuator><position joint="knee{leg}" kp="4000" kv="100"/></actuator>
  <sensor><force site="hip{leg}"/><torque site="hip{leg}"/></sensor>
"""
_MODEL = """
<mujoco model="ball-balance">
  <default>
    <geom type="capsule" size=".02" contype="0" conaffinity="0" solref=".01 1" rgba=".3 .3 .35 1"/>
  </default>
  {scenery}
  <worldbody>
    <camera name="view" pos=".6 -2 1.3" xyaxes="1 .3 0 -.1 .33 1"/>
    <body name="ball" pos="0 0 1">
      <freejoint/>
      <geom type="sphere" size=".1" density="200" contype="2" rgba=".9 .3 .15 1"/>
    </body>
    <body name="tray" pos="0 0 {height}">
      <freejoint/>
      <geom type="cylinder" size=".5 .01" density="100" conaffinity="2" rgba=".25 .5 .8 1"/>
      {legs}
    </body>
  </worldbody>
  {wiring}
</mujoco>
"""


@dataclass(frozen=True, kw_only=True)
class BallBalance(World):
    name = "ball-balance"
    observation_size, action_size = 24, 3
    step_seconds = 0.01
    gauge = "distance"

    episode_steps: int = 500

    def mjcf(self) -> str:
        legs = "".join(_LEG.format(leg=leg, angle=120 * leg, reach=_REACH) for leg in range(3))
        wiring = "".join(_WIRING.format(leg=leg, reach=_REACH) for leg in range(3))
        return _MODEL.format(scenery=SCENERY, height=2 * _REACH + 0.05, legs=legs, wiring=wiring)

    def start(self, rest: Float[np.ndarray, " nq"], rng: np.random.Generator) -> Start:
        angle, share, height, speed = rng.uniform([0, 0, 1, 0], [2 * np.pi, 1, 2, 5])
        # The speed grows with the offset, or a fast ball from the centre would miss the tray.
        outwards = share * np.array([np.cos(angle), np.sin(angle)])
        qpos, qvel = rest.copy(), np.zeros(18)
        qpos[:3], qvel[:3] = (*0.5 * outwards, height), (*-speed * outwards, -5)
        return Start(qpos, qvel)

    def control(self, last_control: Rows, action: Rows) -> Rows:
        target = last_control + _KNEE_SPEED * self.step_seconds * action
        return np.clip(target, -_KNEE_RANGE, _KNEE_RANGE)

    def read(self, state: State) -> Reading:
        position, velocity = state.qpos[:, :3], state.qvel[:, :3]
        knees = state.qpos[:, 15::2], state.qvel[:, 13::2]
        # Of each hip's torque only the radial part is kept: a free hinge carries none about itself.
        loads = state.sensors.reshape(-1, 3, 6)[:, :, :4].reshape(-1, 12) / 20
        observation = np.column_stack([*knees, position, velocity, loads])
        distance = length(position - _GOAL)
        reward = 1 / (1 + distance) / (1 + length(velocity))
        return Reading(observation, reward, position[:, 2] < _FALLEN_HEIGHT, distance)
