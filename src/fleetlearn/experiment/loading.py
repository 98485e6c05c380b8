"""Using the policy of a run: loading it, and evaluating it."""

from pathlib import Path
from typing import Any

from fleetlearn.data.files import damaged, reading
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.standing import Standing
from fleetlearn.datasets.meaning import Meaning
from fleetlearn.errors import FleetlearnError
from fleetlearn.experiment.plan import recorded_settings
from fleetlearn.experiment.settings import checked_numbers
from fleetlearn.experiment.taskless import NO_TASK
from fleetlearn.experiment.trials import open_trials
from fleetlearn.methods import Method, resolve_method
from fleetlearn.naming import describe
from fleetlearn.policies.catalog import rebuild_policy
from fleetlearn.policies.deployed import DeployedPolicy
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces
from fleetlearn.tasks.registry import TaskLike, recorded_task, resolve_task

_SUMMARY_KEYS = (
    *("autonomous", "learning_curve", "human_steps", "demonstration_steps", "total_steps"),
    *("hard_resets", "idle_steps", "training_cost", "rohe", "wall_seconds"),
)


def load_policy(
    run: str | Path,
    *,
    version: int | None = None,
    method: str | Method | None = None,
    seed: int = 0,
) -> DeployedPolicy:
    """Load a run's last policy, or an earlier `version`.

    `method` is needed only if the policy is of a kind that you defined yourself.
    """
    folder = RunFolder(run)
    checked_numbers({"seed": seed})
    return DeployedPolicy(load_version(folder, version, method), recorded_spaces(folder), seed)


def evaluate(
    run: str | Path,
    *,
    task: TaskLike | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    version: int | None = None,
    method: str | Method | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Try a run's policy alone. The task, episodes and seed default to the run's own.

    Returns the keys of the summary's `autonomous`, each score with its 95% `..._interval`.
    """
    folder = RunFolder(run)
    config, settings = folder.read_config(), recorded_settings(folder)
    options = {"episodes": settings.eval_episodes, "seed": settings.seed}
    options |= checked_numbers({"episodes": episodes, "seed": seed})
    if task is None and config["task"] == NO_TASK:
        raise FleetlearnError(
            f"{folder.path} was trained on data alone. Name a task to try it in with --task."
        )
    found = recorded_task(str(config["task"])) if task is None else resolve_task(task)
    policy = load_version(folder, version, method)
    with open_trials(found, settings.robots) as trials:
        require_same_spaces(folder, trials.robots.spaces)
        with reading(folder.config_file):
            learned = Meaning.recorded(config)
        theirs = Meaning.of(trials.robots.spaces, trials.robots.step_seconds)
        learned.require_same(theirs, f"The data of {folder.path}", "this task")
        return trials.run(policy, **options, progress=Progress(quiet=quiet))


def read_summary(folder: RunFolder) -> dict[str, Any] | None:
    """Return a finished run's summary once it is checked, or None for an unfinished run."""
    if (summary := folder.read_summary()) is None:
        return None
    config = folder.read_config()
    may_be_untried = "live" in config or config["task"] == NO_TASK
    for key in _SUMMARY_KEYS[2 * may_be_untried :]:
        if summary.get(key) in (None, [], {}):
            raise damaged(folder.summary_file, f"{key!r} is missing")
    return summary


def require_same_spaces(folder: RunFolder, spaces: Spaces) -> None:
    spaces.require_same(recorded_spaces(folder), "This task", f"the run in {folder.path}")


def recorded_spaces(folder: RunFolder) -> Spaces:
    with reading(folder.config_file):
        return Spaces.from_json(folder.read_config()["spaces"])


def load_version(
    folder: RunFolder, version: int | None, method: str | Method | None
) -> PolicyVersion:
    with reading(folder.config_file):
        recorded = folder.read_config()["method"]["policy"]
        policy = rebuild_policy(recorded)
    if method is not None:
        policy = resolve_method(method).policy
        if _unqualified(describe(policy)) != _unqualified(recorded):
            raise FleetlearnError(
                f"{folder.path} holds the policy {recorded}, but that method has "
                f"{describe(policy)}. Name the method that the run used."
            )
    if policy is None:
        raise FleetlearnError(
            f"{folder.path} holds a policy of your own kind, and opening a run never imports "
            "code by itself. Name the run's method with --method MODULE:PRESET, or `method=`."
        )
    versions, usual = folder.policy_versions(), None
    if "live" in folder.read_config():
        standing = Standing.of(folder.events())
        versions, usual = list(standing.versions), standing.live
    elif (summary := read_summary(folder)) and summary.get("learning_curve"):
        # A finished run knows its last version, so a lost file cannot pass for an earlier end.
        with reading(folder.summary_file):
            versions = list(range(summary["learning_curve"][-1]["version"] + 1))
    if not versions:
        raise FleetlearnError(f"{folder.path} has no policy yet. Go on with --resume.")
    if version is not None and version not in versions:
        span = f"{versions[0]} to {versions[-1]}"
        raise FleetlearnError(f"{folder.path} has policies {span}, not {version}.")
    path = folder.policy_file(next(v for v in (version, usual, versions[-1]) if v is not None))
    return PolicyVersion.load(path, policy, recorded_spaces(folder))


def _unqualified(description: Any) -> Any:
    """Drop the modules from names: a script is `__main__` when run, and not when imported."""
    if isinstance(description, dict):
        return {key: _unqualified(value) for key, value in description.items()}
    return description.rpartition(":")[2] if isinstance(description, str) else description
