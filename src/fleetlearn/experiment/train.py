"""Training from recorded demonstrations alone: a run in which no robot takes a step."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np

from fleetlearn.data.run_folder import RunFolder, require_empty
from fleetlearn.datasets.demonstrations import Demonstrations
from fleetlearn.datasets.options import DataOptions, Names, Paths, as_paths, data_options
from fleetlearn.errors import FleetlearnError
from fleetlearn.experiment.plan import Plan
from fleetlearn.experiment.run import Result, execute
from fleetlearn.experiment.settings import checked_numbers
from fleetlearn.experiment.taskless import stand_in
from fleetlearn.learners.aggregate import Aggregate
from fleetlearn.methods import Method, resolve_method
from fleetlearn.policies.anchors import NO_ANCHOR, find_anchors
from fleetlearn.policies.span import PLAIN, Span
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import MAX_ACTION_SIZE
from fleetlearn.tasks.registry import TaskLike, resolve_task
from fleetlearn.tasks.task import Task

DEFAULT_METHOD = "mdn"

_FOR_POSITIONS = Span(history=2, chunk=8)
_FRAMES_LOOKED_AT = 4096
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
    found = resolve_task(task) if task else None
    opened = _open(paths, options, found)
    numbers = {"history": history, "chunk": chunk, "eval_episodes": eval_episodes, "seed": seed}
    usual, progress = _usual_span(opened, preset), Progress(quiet=quiet)
    numbers = asdict(usual) | checked_numbers(numbers) | _NO_FLEET
    if not found:
        found, numbers["robots"] = stand_in(opened.spaces), 1
    plan = Plan.make(found, preset, None, numbers, paths, options)
    if not usual.is_plain and None in (history, chunk):
        progress.say(
            f"The actions look like target positions, so --history is {plan.span.history} and "
            f"--chunk {plan.span.chunk}. If they are speeds or forces, set both to 1."
        )
    return execute(plan, folder, progress, resume=False, data=opened)


def _open(paths: Sequence[Path], options: DataOptions, task: Task | None) -> Demonstrations:
    if not task:
        return Demonstrations(paths, options)
    with closing(task.open_robots(1)) as robots:
        return Demonstrations(paths, options, robots.spaces, robots.step_seconds)


def _usual_span(data: Demonstrations, method: Method) -> Span:
    """Target positions stay valid for a while, and gain from chunks. Forces and speeds do not."""
    spaces = data.spaces
    too_wide = _FOR_POSITIONS.horizon(spaces) * spaces.action_size > MAX_ACTION_SIZE
    if spaces.choices or too_wide or not isinstance(method.schedule, Aggregate):
        return PLAIN
    rows = np.zeros((0, spaces.vector_size + spaces.action_size), np.float32)
    for steps in data.steps(pictures=False):
        more = np.hstack([steps.observation[:, : spaces.vector_size], steps.action])
        rows = np.vstack([rows, more[np.isfinite(more).all(axis=1)]])
        if len(rows) >= _FRAMES_LOOKED_AT:
            break
    anchors = find_anchors(*np.hsplit(rows, [spaces.vector_size]))
    return _FOR_POSITIONS if (anchors != NO_ANCHOR).mean() >= 0.5 else PLAIN
