"""One simulated robot in a live fleet, for `fleetlearn robot` and for the server's own."""

import secrets
import threading
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from fleetlearn.client.robot import Robot
from fleetlearn.client.simulated import follow, hardware, pace_of
from fleetlearn.experiment.settings import checked_numbers
from fleetlearn.seeding import Stream, episode_seed
from fleetlearn.tasks.registry import TaskLike, resolve_task
from fleetlearn.tasks.task import Task


def run_robot(
    *,
    server: str,
    task: TaskLike,
    hz: float | None = None,
    patience: float | None = None,
    seed: int | None = None,
    ca: str | Path | None = None,
    token: str | None = None,
    until: threading.Event | None = None,
) -> None:
    """Join a live fleet with one environment, for ever or `until` that is set.

    The options are those of `fleetlearn robot --help`.
    """
    checked_numbers({"hz": hz, "patience": patience, "seed": seed})
    seed_of = partial(episode_seed, secrets.randbits(32) if seed is None else seed, Stream.FLEET, 0)
    link = {"server": server, "patience": patience, "token": token, "ca": ca}
    take_part(resolve_task(task), seed_of, until or threading.Event(), hz=hz, **link)


def take_part(
    task: Task,
    seed_of: Callable[[int], int],
    until: threading.Event,
    *,
    hz: float | None,
    **link: Any,
) -> None:
    """`seed_of` is given the number of episodes so far, and `link` goes to the `Robot`."""
    with closing(task.open_robots(1)) as simulator:
        robot = Robot(
            observation_space=simulator.spaces.observation,
            action_space=simulator.spaces.action,
            stop=hardware(simulator, "stop") or (lambda: None),
            handover_speed=hardware(simulator, "handover_speed"),
            hz=pace_of(simulator, hz, task.controls),
            **link,
        )
        with robot:
            resets_itself = task.protocol.get("reset_steps") == 0
            follow(robot, simulator, seed_of, until, resets_itself=resets_itself)
