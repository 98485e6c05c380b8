"""What a new live run starts with: demonstrations, and perhaps another run's policy."""

import shutil
from dataclasses import replace

from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.step_log import StepLog
from fleetlearn.datasets.demonstrations import Demonstrations
from fleetlearn.datasets.importing import import_into
from fleetlearn.datasets.options import USUAL
from fleetlearn.datasets.runs import OwnRun
from fleetlearn.experiment.demonstrate import demonstrate
from fleetlearn.experiment.loading import load_version
from fleetlearn.experiment.plan import Plan
from fleetlearn.live.options import Options
from fleetlearn.methods import Method
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces


def inherit(
    folder: RunFolder, options: Options, method: Method, spaces: Spaces, data: Demonstrations | None
) -> None:
    """Fill an empty folder, or else leave it empty. All of it can be made again."""
    try:
        _fill(folder, options, method, spaces, data)
    except BaseException:
        for part in (folder.demonstrations.folder, folder.steps.folder, folder.learner_file.parent):
            shutil.rmtree(part, ignore_errors=True)
        raise


def _fill(
    folder: RunFolder, options: Options, method: Method, spaces: Spaces, data: Demonstrations | None
) -> None:
    log, progress = folder.demonstrations, Progress(quiet=options.quiet)
    numbers = {"demonstrations": options.demonstrations, "seed": options.seed}
    plan = Plan.make(options.task, method, None, numbers) if options.demonstrations else None
    if data:
        import_into(log, data, progress, first_robot=len(plan.supervisors) if plan else 0)
    if plan:
        demonstrate(plan, spaces, log, progress)
    if options.policy:
        source = RunFolder(options.policy)
        # The learner starts from data alone, and would forget all that a bare policy knew.
        _copy(OwnRun(source, USUAL, human_only=True), log.with_cameras(spaces.cameras))
        policy = load_version(source, None, method)
        replace(policy, number=0, tick=0).save(folder.policy_file(0))
        folder.record_event(0, "published", version=0, trained=True, error=None)


def _copy(source: OwnRun, target: StepLog) -> None:
    first_robot = max((int(steps.robot.max()) + 1 for steps in target), default=0)
    with target:
        for steps in source.steps(pictures=True):
            target.append(replace(steps, robot=steps.robot + first_robot), {})
