"""Weighted cloning: what HG-DAgger, IWR and FaithDaIL all do to the policy."""

from dataclasses import dataclass
from typing import Any, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.learners.objectives import Objective, check_objective, cloning
from fleetlearn.learners.rules.rule import Draw, Evaluate, Rule, State, Trainee, Turn
from fleetlearn.learners.transitions import Batch, Window
from fleetlearn.policies.contract import Policy, Shape, across_members

_EPSILON = 1e-3
"""Above a perturbation, or Adam would blow that up in weights that the data does not reach."""


@dataclass(frozen=True, kw_only=True)
class Imitation(Rule):
    """Clones the takeovers, and in half of each batch, if asked to, the policy's own steps."""

    own_steps: Literal["none", "watched", "all"] = "none"
    """`watched` takes those that a person saw and let pass, as IWR does."""
    loss: Objective = cloning
    batch: int = 128
    learning_rate: float = 2e-3
    weight_decay: float = 0.3

    def check(self, policy: Policy, shape: Shape) -> None:
        check_objective(self.loss, policy, shape)

    def draw(
        self, window: Window, updates: int, rng: np.random.Generator, evaluate: Evaluate
    ) -> Draw | None:
        if self.own_steps == "none":
            picks = window.human(updates, self.batch, rng)
        else:
            picks = window.mixed(updates, self.batch, rng, watched=self.own_steps == "watched")
        return None if picks is None else Draw(picks)

    def update(self, state: State, batch: Batch, turn: Turn) -> State:
        return State(self._clone(state.actor, batch, self.weigh(state, batch), turn))

    def encoder_loss(self, state: State, batch: Batch, key: PRNGKeyArray) -> Float[Array, ""]:
        weights = jax.lax.stop_gradient(self.weigh(state, batch))
        return jnp.mean(weights * self._losses(state.actor.networks, batch, key))

    def weigh(self, state: State, batch: Batch) -> Float[Array, " rows"]:
        return jnp.ones(len(batch.action))

    def score(self, state: State, batch: Batch) -> Float[Array, " rows"]:
        """Return each row's loss, before weighing."""
        return self._losses(state.actor.networks, batch, jax.random.key(0))

    def _losses(self, networks: Any, batch: Batch, key: PRNGKeyArray) -> Float[Array, " rows"]:
        rows = batch.observation, batch.action, jax.random.split(key, len(batch.action))
        each_row = eqx.filter_vmap(self.loss, in_axes=(None, 0, 0, 0))
        return across_members(each_row, networks, *rows).mean(axis=0)

    def _clone(self, actor: Trainee, batch: Batch, weights: Array, turn: Turn) -> Trainee:
        def loss(networks: Any) -> Array:
            return jnp.mean(weights * self._losses(networks, batch, turn.key))

        gradient = eqx.filter_grad(loss)(actor.networks)
        if turn.perturbation is not None:
            gradient = jax.tree.map(jnp.add, gradient, turn.perturbation)
        rate = turn.pace * self.learning_rate
        return actor.step(gradient, rate, epsilon=_EPSILON, decay=self.weight_decay)
