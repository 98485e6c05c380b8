"""What a driver needs of learning. A learner sees only logged rows, and publishes policies."""

from typing import Any, NamedTuple, Protocol

from fleetlearn.data.files import Arrays
from fleetlearn.data.steps import Steps
from fleetlearn.learners.objectives import Objective
from fleetlearn.policies.contract import Policy
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces


class Round(NamedTuple):
    """What came of one round of training."""

    published: PolicyVersion | None
    """None if the update diverged, and the policy in service stays."""
    notes: dict[str, Any]
    """For the log of events."""


class Learner(Protocol):
    def add(self, steps: Steps) -> None: ...

    def due(self, tick: int, *, last: bool) -> bool:
        """Whether to train before this fleet step, or, if `last`, as the run ends."""
        ...

    def train(self, tick: int, progress: Progress) -> Round: ...

    def snapshot(self) -> Arrays:
        """Return all state but the rows, which the log keeps."""
        ...

    def restore(self, snapshot: Arrays) -> None: ...

    @property
    def current(self) -> PolicyVersion | None:
        """The policy in service, if there is one yet."""
        ...


class Schedule(Protocol):
    """When and how much to train."""

    @property
    def online(self) -> bool:
        """Whether it goes on learning while the fleet runs."""
        ...

    def start(self, policy: Policy, objective: Objective, spaces: Spaces, seed: int) -> Learner: ...
