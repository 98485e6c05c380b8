"""Finding a task by what the user calls it."""

from collections.abc import Callable
from functools import partial

import gymnasium as gym

from fleetlearn.errors import FleetlearnError, unknown_name
from fleetlearn.naming import import_named, name_of
from fleetlearn.tasks import block_push, long_arm, maze, pusht, two_routes
from fleetlearn.tasks.carla import task as carla
from fleetlearn.tasks.metadrive import task as metadrive
from fleetlearn.tasks.mujoco import task as mujoco
from fleetlearn.tasks.task import Task

BUILT_IN = {
    task.name: task
    for task in (
        *maze.TASKS,
        two_routes.TASK,
        block_push.TASK,
        long_arm.TASK,
        pusht.TASK,
        metadrive.TASK,
        metadrive.BIRDSEYE,
        carla.TASK,
        carla.EMPTY,
        *mujoco.TASKS,
    )
}

TaskLike = Task | Callable[[], gym.Env] | str


def resolve_task(given: TaskLike) -> Task:
    """Accept a built-in name, a Gymnasium id, a factory, a `Task`, or `MODULE:NAME` of those."""
    if not isinstance(given, str):
        return _from_object(given, name_of(given))
    if given in BUILT_IN:
        return BUILT_IN[given]
    # `module:Name-v0` is Gymnasium's way to name an environment that a module registers.
    module, _, env_id = given.rpartition(":")
    if module and all(part.isidentifier() for part in env_id.split(".")):
        return _from_object(import_named(given), given)
    if module:
        import_named(f"{module}:__name__")
    if env_id not in gym.registry:
        choices = f"Give {', '.join(BUILT_IN)}, a Gymnasium id, or MODULE:FACTORY."
        raise unknown_name("task", env_id, [*BUILT_IN, *gym.registry], choices)
    # GymRobots checks the same things, and says so once instead of warning for every robot.
    # The spec, since another process may not have the id in its registry.
    return Task(name=given, make_env=partial(gym.make, gym.spec(env_id), disable_env_checker=True))


def _from_object(found: object, name: str) -> Task:
    if isinstance(found, Task):
        # `eval` finds a built-in task by its name alone, and would try the policy in the wrong one.
        if found.make_env is not BUILT_IN.get(found.name, found).make_env:
            raise FleetlearnError(f"{found.name} is a built-in task. Give yours another name.")
        return found
    if not callable(found):
        raise FleetlearnError(
            f"The task {name} is a {type(found).__name__}. Each robot needs its own environment, "
            "so give a function that takes no argument and returns a new one."
        )
    return Task(name=name, make_env=found)


def recorded_task(name: str) -> Task:
    """Find the task that a run folder names, unless that takes importing code."""
    if name not in BUILT_IN and name not in gym.registry:
        raise FleetlearnError(
            f"This run used the task {name}, and opening a run never imports code by itself. "
            "Name the task again with --task."
        )
    return resolve_task(name)
