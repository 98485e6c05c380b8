"""The `metadrive` task: train on one set of 100 maps, and be tried once on each of another."""

from functools import partial
from typing import Any

from fleetlearn.robots.workers import WorkerRobots
from fleetlearn.tasks.metadrive.driver import Driver
from fleetlearn.tasks.metadrive.world import TEST_MAPS, Road, make_training_road
from fleetlearn.tasks.task import Evidence, Task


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
)
