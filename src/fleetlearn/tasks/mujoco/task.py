"""The MuJoCo tasks, under the protocol of the IIFL paper."""

from functools import partial

from fleetlearn.tasks.mujoco.env import MujocoEnv, open_batch
from fleetlearn.tasks.mujoco.supervisor import SEEDS, Trained
from fleetlearn.tasks.mujoco.worlds import WORLDS
from fleetlearn.tasks.task import Task

_PROTOCOL = {
    "robots": 10,
    "humans": 3,
    "takeover_steps": 5,
    "reset_steps": 5,
    "steps": 10_000,
    "demonstrations": 5,
}

TASKS = tuple(
    Task(
        name=name,
        make_env=partial(MujocoEnv, name),
        make_demonstration_env=partial(MujocoEnv, world.name),
        batch=open_batch,
        supervisors=[Trained(world.name, seed) for seed in SEEDS],
        protocol=_PROTOCOL,
        replayable=True,
    )
    for name, world in WORLDS.items()
)
