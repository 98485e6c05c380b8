"""The `metadrive` task: train on one set of 100 maps, and be tried once on each of another."""

from functools import partial

from fleetlearn.tasks.metadrive.driver import Driver
from fleetlearn.tasks.metadrive.pictures import illustrate
from fleetlearn.tasks.metadrive.world import TEST_MAPS, Road, make_training_road
from fleetlearn.tasks.task import Task

TASK = Task(
    name="metadrive",
    make_env=make_training_road,
    make_trial_env=partial(Road, TEST_MAPS),
    numbered_trials=True,
    in_workers=True,
    supervisors=[Driver()],
    protocol={"robots": 4, "humans": 4, "steps": 7500, "reset_steps": 0, "curve_episodes": 0},
    replayable=True,
    illustrate=illustrate,
)
