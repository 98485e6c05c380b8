"""Ball Balance, Ant and ANYmal. Importing this registers them with Gymnasium, and loads no MuJoCo.

Gymnasium has no plug-ins, so elsewhere name this module in the id:
`gymnasium.make("fleetlearn.tasks.mujoco:fleetlearn/Ant-v0")`.
"""

import gymnasium as gym

from fleetlearn.tasks.mujoco.worlds import WORLDS

for _name in WORLDS:
    gym.register(
        f"fleetlearn/{_name.title().replace('-', '')}-v0",
        entry_point="fleetlearn.tasks.mujoco.env:MujocoEnv",
        kwargs={"world": _name},
    )
