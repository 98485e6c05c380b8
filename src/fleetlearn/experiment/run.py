"""A whole experiment, from demonstrations to report."""

import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fleetlearn.data.files import write_json
from fleetlearn.data.run_folder import RESUME_ADVICE, RunFolder, require_empty
from fleetlearn.datasets.demonstrations import Demonstrations
from fleetlearn.datasets.importing import import_into
from fleetlearn.datasets.options import Names, Paths, as_paths, data_options
from fleetlearn.errors import FleetlearnError
from fleetlearn.experiment.demonstrate import demonstrate
from fleetlearn.experiment.loading import read_summary, require_same_spaces
from fleetlearn.experiment.operate import Operation
from fleetlearn.experiment.plan import Plan, Supervisors
from fleetlearn.experiment.summary import learning_curve, summarise
from fleetlearn.methods import Method
from fleetlearn.progress import Progress
from fleetlearn.report.page import write_report
from fleetlearn.robots.batch import Robots
from fleetlearn.robots.cluster import joining, own_code
from fleetlearn.tasks.registry import BUILT_IN, TaskLike


@dataclass(frozen=True)
class Result:
    path: Path
    summary: dict[str, Any]
    """What `summary.json` holds."""


def run(
    *,
    out: str | Path,
    task: TaskLike | None = None,
    method: str | Method | None = None,
    supervisors: Supervisors | None = None,
    data: Paths | None = None,
    robots: int | None = None,
    humans: int | None = None,
    steps: int | None = None,
    demonstrations: int | None = None,
    human_budget: int | None = None,
    takeover_steps: int | None = None,
    reset_steps: int | None = None,
    eval_episodes: int | None = None,
    demonstration_steps: int | None = None,
    reaction_delay: float | None = None,
    tolerance: float | None = None,
    noise: float | None = None,
    practice_steps: int | None = None,
    curve_episodes: int | None = None,
    history: int | None = None,
    chunk: int | None = None,
    seed: int | None = None,
    observation_columns: Names = (),
    action_columns: Names = (),
    episode_column: str | None = None,
    intervention_column: str | None = None,
    split: str | None = None,
    data_hz: float | None = None,
    picture_height: int | None = None,
    cluster: str | None = None,
    resume: bool = False,
    quiet: bool = False,
) -> Result:
    """Let a fleet learn a task from its supervisors, and write the run to the folder `out`.

    The options are those of `fleetlearn run --help`. One left as None takes the task's default,
    or with `resume` the value that the run was started with.

    Raises:
        FleetlearnError: for bad input. Whatever was logged by then is kept.
    """
    options, paths = data_options(locals()), as_paths(data)
    numbers = {
        "robots": robots,
        "humans": humans,
        "steps": steps,
        "demonstrations": demonstrations,
        "human_budget": human_budget,
        "takeover_steps": takeover_steps,
        "reset_steps": reset_steps,
        "eval_episodes": eval_episodes,
        "demonstration_steps": demonstration_steps,
        "reaction_delay": reaction_delay,
        "tolerance": tolerance,
        "noise": noise,
        "practice_steps": practice_steps,
        "curve_episodes": curve_episodes,
        "history": history,
        "chunk": chunk,
        "seed": seed,
    }
    folder = RunFolder(out)
    # With a task, a run that was killed before it wrote anything simply starts.
    if resume and (task is None or folder.config_file.exists()):
        plan = Plan.resume(folder, task, method, supervisors, numbers, paths, options)
    else:
        plan = Plan.make(task, method, supervisors, numbers, paths, options)
    with nullcontext(plan) if cluster is None else _spread(plan, cluster, folder) as plan:
        return execute(plan, folder, Progress(quiet=quiet), resume=resume)


@contextmanager
def _spread(plan: Plan, cluster: str, folder: RunFolder) -> Iterator[Plan]:
    """Yield the same plan with its robots on a cluster, of which the run's folder says nothing."""
    task = plan.task
    with joining(cluster, None if task.name in BUILT_IN else own_code(folder.path)):
        from fleetlearn.robots.actors import ClusterRobots

        yield replace(plan, task=replace(task, batch=partial(ClusterRobots, task.batch)))


def execute(
    plan: Plan,
    folder: RunFolder,
    progress: Progress,
    *,
    resume: bool,
    data: Demonstrations | None = None,
) -> Result:
    """`data` is the plan's, if it has been opened already."""
    started = time.monotonic()
    resuming = resume and folder.config_file.exists()
    if not resuming:
        require_empty(folder.path, RESUME_ADVICE)
    with closing(plan.task.open_robots(plan.settings.robots)) as robots:
        plan.method.check(robots.spaces, plan.span)
        if plan.data and not (data or folder.demonstrations.folder.exists()):
            data = Demonstrations(plan.data, plan.data_options, robots.spaces, robots.step_seconds)
        with folder.writing():
            if resuming:
                require_same_spaces(folder, robots.spaces)
                started -= float((folder.steps.bookmark() or {}).get("wall_seconds", 0.0))
            else:
                require_empty(folder.path, RESUME_ADVICE)  # Another process may have been quicker.
                meaning = {"meaning": asdict(data.meaning)} if data else {}
                folder.write_config(plan.to_config(robots.spaces) | meaning)
            if data:
                import_into(
                    folder.demonstrations, data, progress, first_robot=len(plan.supervisors)
                )
            if (summary := read_summary(folder)) is None:
                summary = _experiment(plan, robots, folder, progress, started)
                write_json(folder.summary_file, summary)
            write_report(folder.path, task=plan.task)
    return Result(folder.path, summary)


def _experiment(
    plan: Plan, robots: Robots, folder: RunFolder, progress: Progress, started: float
) -> dict[str, Any]:
    try:
        demonstrate(plan, robots.spaces, folder.demonstrations, progress)
        if plan.method.effort_of and plan.settings.human_budget is None:
            plan = _match_effort(plan, plan.method.effort_of, folder, progress)
        Operation(plan, robots, folder, progress, started).run()
    except BaseException as error:
        if plan.is_training_only and not folder.policy_versions():
            # The data can be read again, and so the same --out can be used again.
            shutil.rmtree(folder.demonstrations.folder, ignore_errors=True)
        logged = folder.demonstrations.folder.exists() or folder.steps.folder.exists()
        # The reference run of a matched method may have said so already.
        if logged and isinstance(error, FleetlearnError) and not hasattr(error, "__notes__"):
            error.add_note("What was logged is kept. Once this is mended, add --resume to go on.")
        raise
    robots.close()  # Trials have robots of their own, and simulators can be large.
    summary = summarise(folder, asdict(plan.settings), learning_curve(plan, folder, progress))
    return summary | {"wall_seconds": time.monotonic() - started}


def _match_effort(plan: Plan, model: Method, folder: RunFolder, progress: Progress) -> Plan:
    """Set the budget to the human steps that `model` takes with the same settings."""
    reference = RunFolder(folder.path / "reference")
    progress.say(f"Running {model.name} in {reference.path}, to match its human effort.")
    result = execute(replace(plan, method=model), reference, progress, resume=True)
    return replace(
        plan, settings=replace(plan.settings, human_budget=result.summary["human_steps"])
    )
