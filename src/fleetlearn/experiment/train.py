"""Training from recorded demonstrations alone: a run in which no robot takes a step."""

from pathlib import Path

from fleetlearn.data.run_folder import RunFolder, require_empty
from fleetlearn.datasets.demonstrations import Demonstrations
from fleetlearn.datasets.options import Names, Paths, as_paths, data_options
from fleetlearn.errors import FleetlearnError
from fleetlearn.experiment.plan import Plan
from fleetlearn.experiment.run import Result, execute
from fleetlearn.experiment.taskless import stand_in
from fleetlearn.methods import Method, resolve_method
from fleetlearn.progress import Progress
from fleetlearn.tasks.registry import TaskLike

DEFAULT_METHOD = "ibc"

_NO_FLEET = {"steps": 0, "humans": 0, "demonstrations": 0, "human_budget": 0}


def train(
    *,
    data: Paths,
    out: str | Path,
    method: str | Method | None = None,
    task: TaskLike | None = None,
    history: int | None = None,
    chunk: int | None = None,
    eval_episodes: int | None = None,
    seed: int | None = None,
    observation_columns: Names = (),
    action_columns: Names = (),
    episode_column: str | None = None,
    intervention_column: str | None = None,
    split: str | None = None,
    data_hz: float | None = None,
    picture_height: int | None = None,
    quiet: bool = False,
) -> Result:
    """Train a policy on recorded demonstrations, and write it as a run to the folder `out`.

    The options are those of `fleetlearn train --help`.
    """
    options, paths, folder = data_options(locals()), as_paths(data), RunFolder(out)
    preset = resolve_method(DEFAULT_METHOD if method is None else method)
    if not paths:
        raise FleetlearnError("There is no data. Name a file or a folder with --data.")
    require_empty(folder.path, "Choose another --out.")
    opened = None if task else Demonstrations(paths, options)
    numbers = {"history": history, "chunk": chunk, "eval_episodes": eval_episodes, "seed": seed}
    if opened:
        task, numbers["robots"] = stand_in(opened.spaces), 1
    plan = Plan.make(task, preset, None, numbers | _NO_FLEET, paths, options)
    return execute(plan, folder, Progress(quiet=quiet), resume=False, data=opened)
