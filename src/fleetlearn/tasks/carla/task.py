"""The CARLA tasks: the same 25 routes in traffic, and in the empty town of the published runs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import gymnasium as gym

from fleetlearn.robots.controls import CAR, Controls
from fleetlearn.robots.gym_robots import GymRobots
from fleetlearn.tasks.carla import nocrash
from fleetlearn.tasks.carla.driver import Driver
from fleetlearn.tasks.carla.servers import addresses, too_few
from fleetlearn.tasks.carla.world import Streets
from fleetlearn.tasks.task import Task

_CONTROLS = Controls(
    axes=CAR,
    hz=1 / Streets.dt,
    coast=True,
    hint="Follow the route on the small map. Left and right steer, up drives, down brakes.",
)


def _one_server_each(make_env: Callable[[], gym.Env], count: int) -> GymRobots:
    if count > (servers := len(addresses())):
        raise too_few(f"There are {count} robots, but CARLA_PORT lists {servers}.")
    return GymRobots(make_env, count)


TASK = Task(
    name="carla",
    make_env=partial(Streets, nocrash.REGULAR),
    numbered_trials=True,
    batch=_one_server_each,
    supervisors=[Driver()],
    protocol={
        "robots": 1,
        "steps": 24_000,
        "reset_steps": 0,
        "eval_episodes": len(nocrash.ROUTES),
        "curve_episodes": 0,
    },
    controls=_CONTROLS,
)

EMPTY = replace(TASK, name="carla-empty", make_env=partial(Streets, nocrash.EMPTY))
