"""Looking at recorded data before training on it."""

from contextlib import closing
from typing import TYPE_CHECKING, Any

from fleetlearn.datasets.demonstrations import Demonstrations
from fleetlearn.datasets.inspection import survey
from fleetlearn.datasets.options import Names, Paths, as_paths, data_options

if TYPE_CHECKING:
    from fleetlearn.tasks.registry import TaskLike


def inspect_data(
    data: Paths,
    *,
    task: "TaskLike | None" = None,
    observation_columns: Names = (),
    action_columns: Names = (),
    episode_column: str | None = None,
    intervention_column: str | None = None,
    split: str | None = None,
    data_hz: float | None = None,
    picture_height: int | None = None,
) -> dict[str, Any]:
    """Say what `data` holds as training would read it, and under `warnings` what will hurt.

    The options are those of `fleetlearn data inspect --help`.
    """
    options, paths = data_options(locals()), as_paths(data)
    if task is None:
        return survey(Demonstrations(paths, options))
    from fleetlearn.tasks.registry import resolve_task  # The tasks load JAX.

    with closing(resolve_task(task).open_robots(1)) as robots:
        return survey(Demonstrations(paths, options, robots.spaces, robots.step_seconds))
