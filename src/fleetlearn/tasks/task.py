"""A task: an environment, with the supervisors and the numbers of its protocol if it has them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import gymnasium as gym

from fleetlearn.data.steps import Steps
from fleetlearn.robots.batch import Batch, Robots
from fleetlearn.robots.controls import Controls
from fleetlearn.robots.gym_robots import GymRobots
from fleetlearn.supervisors.supervisor import SupervisorLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fleetlearn.policies.version import PolicyVersion


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What a task may draw about a run, for the report."""

    demonstrations: Steps | None
    early: Steps
    """The start of the log."""
    late: Steps
    """The end of the log."""
    episode_seed: Callable[[int, int], int]
    """The seed with which a robot's episode was reset, by their numbers."""
    policies: Sequence[PolicyVersion]
    """The first, and the last if there was another. Empty for a user's own kind of policy."""


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    make_env: Callable[[], gym.Env]
    make_demonstration_env: Callable[[], gym.Env] | None = None
    """For a task that changes after the demonstrations."""
    make_trial_env: Callable[[], gym.Env] | None = None
    """For a task that holds out some cases to try policies on."""
    numbered_trials: bool = False
    """Whether trial number i is reset with seed i, for a fixed set of test cases."""
    batch: Batch = GymRobots
    """Makes so many robots from one of the factories above. `WorkerRobots` gives each a process of
    its own, and a batched simulator can bring its own class."""
    supervisors: Sequence[SupervisorLike] = ()
    protocol: Mapping[str, float] = field(default_factory=dict)
    """Settings that take the place of the general defaults."""
    replayable: bool = False
    """Whether a seed and the logged actions repeat an episode, harmlessly. If so, a resumed run
    goes on in mid-episode. Never set it for real hardware."""
    illustrate: Callable[[Evidence], Mapping[str, Figure]] | None = None
    """Draws figures for the report, by caption."""
    controls: Controls | None = None
    """How a person drives it from the console. By default, `Controls.usual`."""

    def open_robots(self, count: int, make_env: Callable[[], gym.Env] | None = None) -> Robots:
        return self.batch(make_env or self.make_env, count)
