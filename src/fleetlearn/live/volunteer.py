"""One simulated robot in a live fleet, for `fleetlearn robot` and for the server's own."""

import secrets
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

from fleetlearn.client.robot import Robot
from fleetlearn.client.simulated import follow, hardware, pace_of
from fleetlearn.experiment.settings import checked_numbers
from fleetlearn.seeding import Stream, episode_seed
from fleetlearn.tasks.registry import TaskLike, resolve_task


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
    found = resolve_task(task)
    seed_of = partial(episode_seed, secrets.randbits(32) if seed is None else seed, Stream.FLEET, 0)
    with closing(found.open_robots(1)) as simulator:
        robot = Robot(
            server,
            observation_space=simulator.spaces.observation,
            action_space=simulator.spaces.action,
            stop=hardware(simulator, "stop") or (lambda: None),
            handover_speed=hardware(simulator, "handover_speed"),
            patience=patience,
            hz=pace_of(simulator, hz, found.controls),
            token=token,
            ca=ca,
        )
        with robot:
            resets_itself = found.protocol.get("reset_steps") == 0
            follow(
                robot, simulator, seed_of, until or threading.Event(), resets_itself=resets_itself
            )
