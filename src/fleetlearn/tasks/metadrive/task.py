"""The MetaDrive tasks: train on one set of 100 maps, and be tried once on each of another."""

from dataclasses import replace
from functools import partial
from typing import Any

from fleetlearn.robots.controls import CAR, Controls
from fleetlearn.robots.workers import WorkerRobots
from fleetlearn.tasks.metadrive.birdseye import BirdseyeRoad
from fleetlearn.tasks.metadrive.driver import Driver
from fleetlearn.tasks.metadrive.world import TEST_MAPS, Road, make_training_road
from fleetlearn.tasks.task import Evidence, Task

_CONTROLS = Controls(
    axes=CAR,
    hz=1 / Road.dt,
    coast=True,
    hint="Follow the dark road to the green line. Left and right steer, up drives, down brakes.",
)


def _illustrate(evidence: Evidence) -> dict[str, Any]:
    # Imported late, so that a robot loads no Matplotlib.
    from fleetlearn.tasks.metadrive.pictures import illustrate

    return illustrate(evidence)


TASK = Task(
    name="metadrive",
    make_env=make_training_road,
    make_trial_env=partial(Road, TEST_MAPS),
    numbered_trials=True,
    batch=WorkerRobots,
    supervisors=[Driver()],
    protocol={"robots": 4, "humans": 4, "steps": 7500, "reset_steps": 0, "curve_episodes": 0},
    replayable=True,
    illustrate=_illustrate,
    controls=_CONTROLS,
)

BIRDSEYE = replace(
    TASK,
    name="metadrive-birdseye",
    make_env=partial(make_training_road, BirdseyeRoad),
    make_trial_env=partial(BirdseyeRoad, TEST_MAPS),
    protocol={**TASK.protocol, "steps": 6000},
)
