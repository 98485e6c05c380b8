"""What a driver needs of learning. A learner sees only logged rows, and publishes policies."""

from typing import Any, NamedTuple, Protocol

from fleetlearn.data.files import Arrays
from fleetlearn.data.steps import Steps
from fleetlearn.errors import FleetlearnError
from fleetlearn.policies.contract import Policy, Shape
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces


class MisfitError(FleetlearnError):
    """A method's parts do not go together. The message is a clause that says why."""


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
        """What drives the fleet, if anything yet. It may explore, unlike what is published."""
        ...


class Schedule(Protocol):
    """When and how much to train."""

    @property
    def online(self) -> bool:
        """Whether it goes on learning while the fleet runs."""
        ...

    def check(self, policy: Policy, objective: Any, shape: Shape) -> None:
        """Raise `MisfitError` unless these parts go together. Trace them, but compute nothing."""
        ...

    def start(
        self, policy: Policy, objective: Any, spaces: Spaces, seed: int, horizon: int
    ) -> Learner:
        """`horizon` is how many steps the robots will take between them."""
        ...
