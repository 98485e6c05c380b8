"""ANYmal C: walk at the commanded velocity."""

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

_CORNERS = {"LF": (1, 1), "LH": (-1, 1), "RF": (1, -1), "RH": (-1, -1)}
"""Each leg's signs: fore or aft, and left or right."""
_STANCE = np.ravel([(0.03 * left, 0.4 * fore, -0.8 * fore) for fore, left in _CORNERS.values()])
_COMMAND_RANGE = np.array([2.0, 1.0, 1.0])

_WIRING = """
  <actuator>
    <position name="{leg}0" joint="{leg}_abduction"/>
    <position name="{leg}1" joint="{leg}_hip"/>
    <position name="{leg}2" joint="{leg}_knee"/>
  </actuator>
  <sensor>
    <actuatorfrc actuator="{leg}0"/><actuatorfrc actuator="{leg}1"/><actuatorfrc actuator="{leg}2"/>
  </sensor>
"""
_MODEL = """
<mujoco model="anymal">
  <size nuserdata="3"/>
  <default>
    <joint axis="0 1 0" armature=".01"/>
    <geom type="capsule" contype="0" conaffinity="0" rgba=".2 .2 .23 1"/>
    <position kp="85" kv="2" forcerange="-80 80"/>
  </default>
  {scenery}
  <worldbody>
    <body name="base" pos="0 0 .62">
      <freejoint/>
      <geom name="base" type="box" size=".29 .07 .09" mass="19.2" contype="1" rgba=".8 .15 .12 1"/>
      <camera name="view" mode="track" pos=".8 -1.8 .4" xyaxes="1 .44 0 -.12 .28 1"/>
      {legs}
    </body>
  </worldbody>
  {wiring}
  <sensor>{touches}</sensor>
</mujoco>
"""


def _leg(leg: str, fore: int, left: int) -> str:
    hip, knee = f"{0.0599 * fore} {0.0838 * left} 0", f"0 {0.1003 * left} -.285"
    foot = f"{0.088 * fore} {0.013 * left} -.315"
    return f"""
      <body pos="{0.2999 * fore} {0.104 * left} 0">
        <joint name="{leg}_abduction" axis="1 0 0"/>
        <geom fromto="0 0 0 {hip}" size=".06" mass="2.781"/>
        <body pos="{hip}">
          <joint name="{leg}_hip"/>
          <geom name="{leg}_thigh" fromto="0 {0.06 * left} 0 {knee}" size=".04" mass="3.071"
                contype="1" rgba=".8 .15 .12 1"/>
          <body pos="{knee}">
            <joint name="{leg}_knee"/>
            <geom fromto="0 0 0 {foot}" size=".02" mass=".588"/>
            <geom name="{leg}_foot" type="sphere" pos="{foot}" size=".03" mass="0" contype="1"/>
          </body>
        </body>
      </body>
    """


@dataclass(frozen=True, kw_only=True)
class Anymal(World):
    name = "anymal"
    observation_size, action_size = 48, 12
    step_seconds = 0.02
    gauge = "velocity_error"

    episode_steps: int = 2500

    def mjcf(self) -> str:
        tender = ["base", *(f"{leg}_thigh" for leg in _CORNERS)]
        return _MODEL.format(
            scenery=SCENERY,
            legs="".join(_leg(leg, *signs) for leg, signs in _CORNERS.items()),
            wiring="".join(_WIRING.format(leg=leg) for leg in _CORNERS),
            touches="".join(f'<contact geom1="floor" geom2="{geom}"/>' for geom in tender),
        )

    def start(self, rest: Float[np.ndarray, " nq"], rng: np.random.Generator) -> Start:
        qpos = np.append(rest[:7], _STANCE * rng.uniform(0.5, 1.5, 12))
        qvel = np.append(np.zeros(6), rng.uniform(-0.1, 0.1, 12))
        return Start(qpos, qvel, rng.uniform(-_COMMAND_RANGE, _COMMAND_RANGE))

    def control(self, last_control: Rows, action: Rows) -> Rows:
        return _STANCE + 0.5 * action

    def read(self, state: State) -> Reading:
        qpos, qvel, command = state.qpos, state.qvel, state.command
        axes, torques, touches = body_axes(qpos[:, 3:7]), *np.hsplit(state.sensors, [12])
        velocity, spin = along(axes, qvel[:, :3]), qvel[:, 3:6]
        base = 2 * velocity, 0.25 * spin, -axes[:, :, 2], command * [2, 2, 0.25]
        joints = qpos[:, 7:] - _STANCE, 0.05 * qvel[:, 6:]
        observation = np.column_stack([*base, *joints, state.action])

        miss = velocity[:, :2] - command[:, :2]
        yaw_error = spin[:, 2] - command[:, 2]
        error = length(miss)
        tracking = np.exp(-(error**2) / 0.25) + 0.5 * np.exp(-(yaw_error**2) / 0.25)
        reward = np.maximum(tracking - 0.000025 * np.square(torques).sum(axis=1), 0)
        return Reading(observation, reward, touches.sum(axis=1) > 0, error)
