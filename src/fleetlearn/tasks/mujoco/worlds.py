"""The three worlds, and each again with the shoves that its demonstrations never show."""

from fleetlearn.tasks.mujoco.ant import Ant
from fleetlearn.tasks.mujoco.anymal import Anymal
from fleetlearn.tasks.mujoco.ball_balance import BallBalance
from fleetlearn.tasks.mujoco.world import World

WORLDS: dict[str, World] = {
    "ball-balance": BallBalance(),
    "ant": Ant(),
    "anymal": Anymal(),
}
