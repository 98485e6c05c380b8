"""The three worlds, and each again with a change that its demonstrations never show."""

from fleetlearn.tasks.mujoco.ant import Ant
from fleetlearn.tasks.mujoco.anymal import Anymal
from fleetlearn.tasks.mujoco.ball_balance import BallBalance
from fleetlearn.tasks.mujoco.world import Shoves, World

WORLDS: dict[str, World] = {
    "ball-balance": BallBalance(),
    "ant": Ant(),
    "anymal": Anymal(),
    "ball-balance-shifted": BallBalance(shoves=Shoves(speed=0.8, every=50)),
    # A clone of the ant's supervisors takes shoves alone as well as they do.
    "ant-shifted": Ant(payload=0.5, shoves=Shoves(speed=1, spin=3, every=60)),
    "anymal-shifted": Anymal(shoves=Shoves(speed=1.2, spin=1, every=200)),
}
