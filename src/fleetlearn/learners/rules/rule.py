"""What a schedule of rounds needs of an objective."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.learners.contract import MisfitError
from fleetlearn.learners.transitions import Batch, Picks, Window
from fleetlearn.policies.contract import Policy, Shape
from fleetlearn.policies.scaling import Scaling
from fleetlearn.policies.weights import Weights


class Trainee(NamedTuple):
    """Networks with the state of their Adam optimiser."""

    networks: Any
    adam: optax.OptState

    @classmethod
    def of(cls, networks: Any) -> Self:
        return cls(networks, optax.scale_by_adam().init(eqx.filter(networks, eqx.is_inexact_array)))

    def step(self, gradient: Any, rate: Any, *, epsilon: float = 1e-8, decay: float = 0.0) -> Self:
        direction, adam = optax.scale_by_adam(eps=epsilon).update(gradient, self.adam)
        weights = eqx.filter(self.networks, eqx.is_inexact_array)
        change = jax.tree.map(lambda d, w: -rate * (d + decay * w), direction, weights)
        return type(self)(eqx.apply_updates(self.networks, change), adam)

    def minimise(self, loss: Callable[[Any], Array], rate: Any) -> Self:
        return self.step(eqx.filter_grad(loss)(self.networks), rate)


class State(NamedTuple):
    actor: Trainee
    """The policy's networks, with their leading member axis."""
    critics: Any = None
    encoders: Trainee | None = None
    """The trainer's business: a rule gets pictures as features, and need not return this."""

    def weights(self, scaling: Scaling) -> Weights:
        return Weights(self.actor.networks, scaling, self.encoders[0] if self.encoders else ())


class Turn(NamedTuple):
    """What differs from one update to the next, besides the batch."""

    key: PRNGKeyArray
    pace: Float[Array, ""]
    """The schedule's factor on the policy's learning rate."""
    perturbation: Any = None
    """The schedule's addition to the policy's gradient."""


class Draw(NamedTuple):
    picks: Picks
    """One row of transitions for each update."""
    extras: Any = None
    """Arrays of the same shape, which come back in `Batch.extras`."""


Evaluate = Callable[[Callable[[State, Batch], Any], Picks], Any]
"""Calls a function of the learner's state on rows of transitions, and returns one entry a row."""


class Rule(ABC):
    """Subclass it as a frozen dataclass. `start` and `update` are compiled, and `draw` is not."""

    needs_supervisors: ClassVar[bool] = True
    learning_rate: float

    @abstractmethod
    def check(self, policy: Policy, shape: Shape) -> None:
        """Raise `MisfitError` unless it can train this policy on such a task."""

    def behaviour(self, policy: Policy) -> Policy:
        """Return what drives the fleet with the policy's weights, while it learns."""
        return policy

    def start(self, networks: Any, shape: Shape, key: PRNGKeyArray) -> Any:
        """Return the first `State.critics`, to go with these networks of the policy."""
        return None

    @abstractmethod
    def draw(
        self, window: Window, updates: int, rng: np.random.Generator, evaluate: Evaluate
    ) -> Draw | None:
        """Pick the rows for some updates, or None if there is nothing to learn from yet."""

    @abstractmethod
    def update(self, state: State, batch: Batch, turn: Turn) -> State: ...

    @abstractmethod
    def encoder_loss(self, state: State, batch: Batch, key: PRNGKeyArray) -> Float[Array, ""]:
        """Return the loss whose slope in `batch.observation` trains the encoders of pictures."""


def require_slope_in_action(shape: Shape) -> None:
    if shape.discrete:
        raise MisfitError(
            "it follows a critic's slope in the action, and these actions are Discrete"
        )


def only_member(networks: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[0] if eqx.is_array(leaf) else leaf, networks)


def follow(targets: Any, networks: Any, rate: Any) -> Any:
    """Move target networks a little towards those that learn."""

    def move(target: Any, leaf: Any) -> Any:
        return target + rate * (leaf - target) if eqx.is_inexact_array(target) else target

    return jax.tree.map(move, targets, networks)


def now_and_then(due: Array, change: Callable[[Any], Any], tree: Any) -> Any:
    """Apply `change` only if `due`, and otherwise spend nothing on it."""
    arrays, rest = eqx.partition(tree, eqx.is_array)

    def changed(arrays: Any) -> Any:
        return eqx.filter(change(eqx.combine(arrays, rest)), eqx.is_array)

    return eqx.combine(jax.lax.cond(due, changed, lambda same: same, arrays), rest)
