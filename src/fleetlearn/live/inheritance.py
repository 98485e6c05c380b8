"""What a new live run starts with: demonstrations, and perhaps another run's policy."""

import shutil
from dataclasses import replace
from functools import partial

import numpy as np

from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.standing import Standing
from fleetlearn.data.step_log import StepLog
from fleetlearn.data.steps import Mode, Steps
from fleetlearn.experiment.demonstrate import demonstrate
from fleetlearn.experiment.loading import load_version
from fleetlearn.experiment.plan import Plan
from fleetlearn.live.options import Options
from fleetlearn.methods import Method
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces


def inherit(folder: RunFolder, options: Options, method: Method, spaces: Spaces) -> None:
    """Fill an empty folder, or else leave it empty. All of it can be made again."""
    try:
        _fill(folder, options, method, spaces)
    except BaseException:
        for part in (folder.demonstrations.folder, folder.steps.folder, folder.learner_file.parent):
            shutil.rmtree(part, ignore_errors=True)
        raise


def _fill(folder: RunFolder, options: Options, method: Method, spaces: Spaces) -> None:
    if options.demonstrations:
        numbers = {"demonstrations": options.demonstrations, "seed": options.seed}
        plan = Plan.make(options.task, method, None, numbers)
        demonstrate(plan, spaces, folder.demonstrations, Progress(quiet=options.quiet))
    # The learner starts from data alone, and would forget all that a bare policy knew.
    for run in dict.fromkeys(
        RunFolder(run).path.resolve() for run in (options.policy, *options.data) if run
    ):
        source = RunFolder(run)
        _copy(source.demonstrations, Standing(), folder.demonstrations, spaces)
        _copy(source.steps, Standing.of(source.events()), folder.demonstrations, spaces)
    if options.policy:
        policy = load_version(RunFolder(options.policy), None, method)
        replace(policy, number=0, tick=0).save(folder.policy_file(0))
        folder.record_event(0, "published", version=0, trained=True, error=None)


def _copy(source: StepLog, standing: Standing, target: StepLog, spaces: Spaces) -> None:
    first_robot = max((int(steps.robot.max()) + 1 for steps in target), default=0)
    with target.with_cameras(spaces.cameras):
        for steps in source.whole(partial(_teaches, standing)):
            target.append(replace(steps, robot=steps.robot + first_robot), {})


def _teaches(standing: Standing, steps: Steps) -> np.ndarray:
    return (steps.mode == Mode.HUMAN) & ~standing.discarded(steps)
