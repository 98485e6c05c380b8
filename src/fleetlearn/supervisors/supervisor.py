"""The contract of a supervisor, and the adapter for a plain callable."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float

from fleetlearn.errors import FleetlearnError, blame
from fleetlearn.naming import import_named, name_of
from fleetlearn.robots.spaces import Spaces
from fleetlearn.seeding import Stream, derive_rng


# Not frozen, which would make it three times as slow to build.
@dataclass(kw_only=True)
class Scene:
    """What a supervisor is shown when asked for one action."""

    observation: Any
    """As the environment returned it."""
    env: Any
    """The robot's simulator, whose true state a supervisor may read. Policies never see it.

    For a simulator in a worker process, this is what its `true_state()` returned.
    """
    robot: int
    episode: int
    step: int
    episode_seed: int
    tick: int = 0
    """Counts from the start of the run."""

    @cached_property
    def rng(self) -> np.random.Generator:
        """Randomness for this step, which the run's seed repeats."""
        return derive_rng(self.episode_seed, Stream.SUPERVISOR, self.step)


@runtime_checkable
class Supervisor(Protocol):
    def advise(self, scene: Scene) -> Any:
        """Return one action, in the environment's own units."""
        ...


SupervisorLike = Supervisor | Callable[[Any], Any] | str


@dataclass(frozen=True)
class NamedSupervisor:
    """Any supervisor, with a name for messages and a check on each of its actions."""

    name: str
    advise: Callable[[Scene], Any]
    objects: Callable[[Scene, Any], bool] | None = None
    """The supervisor's own judgement of an action of the policy, if they have a method for it."""

    def ask(self, scene: Scene, spaces: Spaces) -> Float[np.ndarray, " act"]:
        try:
            action = self.advise(scene)
        except FleetlearnError:
            raise
        except Exception as error:
            raise blame(f"The supervisor {self.name}", error) from error
        try:
            return spaces.flatten_action(action)
        except ValueError as error:
            raise FleetlearnError(
                f"The action of the supervisor {self.name} {error}. It must return one action "
                "for one observation."
            ) from None


def resolve_supervisor(given: SupervisorLike) -> NamedSupervisor:
    """Accept a `Supervisor`, a callable from observation to action, or the name of either."""
    name, found = (
        (given, import_named(given)) if isinstance(given, str) else (name_of(given), given)
    )
    if isinstance(found, type):
        raise FleetlearnError(f"The supervisor {name} is a class. Give an instance of it.")
    if isinstance(found, Supervisor):
        return NamedSupervisor(name, found.advise, getattr(found, "objects", None))
    if callable(found):
        return NamedSupervisor(name, lambda scene: found(scene.observation))
    raise FleetlearnError(
        f"The supervisor {name} is a {type(found).__name__}. It must be a callable from one "
        "observation to one action."
    )
