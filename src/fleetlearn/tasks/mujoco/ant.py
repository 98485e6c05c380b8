"""Ant: run towards a far target on four legs."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fleetlearn.tasks.mujoco.world import (
    SCENERY,
    Reading,
    Rows,
    Start,
    State,
    World,
    along,
    body_axes,
    length,
)

_TARGET = np.array([1000.0, 0.0])
_LOW, _HIGH = np.radians([[-40, 30] * 4, [40, 100] * 4])
_FALLEN_HEIGHT = 0.31

_LEG = """
  <body euler="0 0 {angle}">
    <geom fromto="0 0 0 .2828 0 0"/>
    <body pos=".2828 0 0">
      <joint name="hip{leg}" axis="0 0 1" range="-40 40"/>
      <geom fromto="0 0 0 .2828 0 0"/>
      <body pos=".2828 0 0">
        <joint name="ankle{leg}" axis="0 1 0" range="30 100"/>
        <geom fromto="0 0 0 .5657 0 0" contype="1" rgba=".35 .25 .2 1"/>
        <site name="foot{leg}"/>
      </body>
    </body>
  </body>
  """
_WIRING = """
  <actuator><motor joint="hip{leg}" gear="15"/><motor joint="ankle{leg}" gear="15"/></actuator>
  <sensor><force site="foot{leg}"/><torque site="foot{leg}"/></sensor>
"""
_PAYLOAD = '<geom type="sphere" size=".1" pos="0 0 .2" mass="{mass}" rgba=".2 .3 .6 1"/>'
_MODEL = """
<mujoco model="ant">
  <default>
    <joint armature=".01" damping=".1"/>
    <geom type="capsule" size=".08" density="5" friction="1.5" contype="0" conaffinity="0"
          rgba=".9 .5 .15 1"/>
  </default>
  {scenery}
  <worldbody>
    <body name="torso" pos="0 0 .44">
      <freejoint/>
      <geom type="sphere" size=".25" contype="1"/>
      <camera name="view" mode="track" pos="0 -3 1.2" xyaxes="1 0 0 0 .4 1"/>
      {payload}
      {legs}
    </body>
  </worldbody>
  {wiring}
</mujoco>
"""


@dataclass(frozen=True, kw_only=True)
class Ant(World):
    name = "ant"
    observation_size, action_size = 60, 8
    step_seconds = 1 / 60
    gauge = "speed"

    episode_steps: int = 1000
    payload: float = 0.0
    """In kg, on its back. The ant itself weighs 0.91."""

    def mjcf(self) -> str:
        legs = "".join(_LEG.format(leg=leg, angle=45 + 90 * leg) for leg in range(4))
        wiring = "".join(_WIRING.format(leg=leg) for leg in range(4))
        payload = _PAYLOAD.format(mass=self.payload) if self.payload else ""
        return _MODEL.format(scenery=SCENERY, payload=payload, legs=legs, wiring=wiring)

    def start(self, rest: Float[np.ndarray, " nq"], rng: np.random.Generator) -> Start:
        stance = np.clip(0, _LOW, _HIGH)
        angles = np.clip(stance + rng.uniform(-0.2, 0.2, 8), _LOW, _HIGH)
        return Start(np.append(rest[:7], angles), np.append(np.zeros(6), rng.uniform(-0.1, 0.1, 8)))

    def control(self, last_control: Rows, action: Rows) -> Rows:
        return action

    def read(self, state: State) -> Reading:
        qpos, qvel, action = state.qpos, state.qvel, state.action
        axes, to_target = body_axes(qpos[:, 3:7]), _TARGET - qpos[:, :2]
        distance, forward, up = length(to_target), axes[:, 0], axes[:, 2, 2]
        heading = (forward[:, :2] * to_target).sum(axis=1) / distance
        yaw = np.arctan2(forward[:, 1], forward[:, 0])
        roll = np.arctan2(axes[:, 1, 2], up)
        bearing = (np.arctan2(to_target[:, 1], to_target[:, 0]) - yaw + np.pi) % (2 * np.pi) - np.pi
        angles, speeds = (2 * qpos[:, 7:] - _LOW - _HIGH) / (_HIGH - _LOW), 0.2 * qvel[:, 6:]
        torso = qpos[:, 2], along(axes, qvel[:, :3]), qvel[:, 3:6], yaw, roll, bearing, up, heading
        observation = np.column_stack([*torso, angles, speeds, 0.1 * state.sensors, action])

        speed = (length(_TARGET - state.last_qpos[:, :2]) - distance) / self.step_seconds
        posture = 0.5 + 0.1 * (up > 0.93) + 0.5 * np.minimum(1, heading / 0.8)
        costs = 0.005 * action**2 + 0.05 * np.abs(action * speeds) + 0.1 * (np.abs(angles) > 0.98)
        fallen = qpos[:, 2] < _FALLEN_HEIGHT
        reward = np.where(fallen, -2.0, speed + posture - costs.sum(axis=1))
        return Reading(observation, reward, fallen, speed)
