"""What a kind of policy must provide. It works in scaled units, on one robot at a time."""

from typing import Any, NamedTuple, Protocol

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray


class Shape(NamedTuple):
    """Observations are standardised, and pictures encoded. Actions lie in [-1, 1]."""

    observation: int
    action: int
    discrete: bool
    """If so, an action is +1 at the choice made and -1 elsewhere, and the largest entry wins."""
    history: int = 1
    """How many steps an observation holds. Each but the newest has its numbers as changes."""
    features: int = 0
    """How many of its entries, the last, come from pictures."""

    def by_step(self, observation: Float[Array, " obs"]) -> Float[Array, "history step"]:
        """Return one row for each step of the history, the newest last."""
        parts = jnp.split(observation, [self.observation - self.features])
        return jnp.hstack([jnp.stack(jnp.split(part, self.history)[::-1]) for part in parts])


class Memory(NamedTuple):
    """What a robot carries from one step of an episode to the next."""

    previous_action: Float[Array, " act"]
    """The action last executed, whoever chose it. Zero on an episode's first step."""
    has_previous: Bool[Array, ""]


class Policy(Protocol):
    """A hashable description of a policy, such as a frozen dataclass. It holds no weights.

    If it has `prepare(networks, actions, rng) -> networks`, that sees the labels before training.
    """

    def __hash__(self) -> int: ...

    @property
    def members(self) -> int:
        """How many networks to train. If several, each learns from batches of its own."""
        ...

    def network(self, shape: Shape, key: PRNGKeyArray) -> Any:
        """Return one freshly initialised member, as an Equinox module or any pytree."""
        ...

    def decide(
        self, networks: Any, observation: Float[Array, " obs"], memory: Memory, key: PRNGKeyArray
    ) -> tuple[Float[Array, " act"], Float[Array, ""]]:
        """Return an action and an uncertainty. Arrays in `networks` have a leading member axis."""
        ...


def across_members(function: Any, networks: Any, *shared: Any) -> Any:
    """Call `function(network, *shared)` for each member, and stack the results."""
    return eqx.filter_vmap(lambda network: function(network, *shared))(networks)
