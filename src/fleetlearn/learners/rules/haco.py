"""HACO (Li et al., 2022): soft actor-critic without reward, which also shuns takeovers."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.learners.contract import MisfitError
from fleetlearn.learners.rules.critic import Twins, both, twins
from fleetlearn.learners.rules.rule import (
    Draw,
    Evaluate,
    Rule,
    State,
    Trainee,
    Turn,
    follow,
    only_member,
    require_slope_in_action,
)
from fleetlearn.learners.transitions import Batch, Window
from fleetlearn.policies.contract import Policy, Shape
from fleetlearn.policies.exploring import Sampling
from fleetlearn.policies.stochastic import SquashedPolicy


class Critics(NamedTuple):
    values_and_costs: Trainee
    targets: tuple[Twins, Twins]
    log_temperature: Trainee


@dataclass(frozen=True, kw_only=True)
class Haco(Rule):
    width: int = 256
    batch: int = 1024
    learning_rate: float = 1e-4
    discount: float = 0.99
    target_rate: float = 0.005
    preference: float = 10.0
    """How hard the person's action is raised above the policy's."""

    def check(self, policy: Policy, shape: Shape) -> None:
        require_slope_in_action(shape)
        if not isinstance(policy, SquashedPolicy):
            raise MisfitError("it trains a SquashedPolicy")

    def behaviour(self, policy: Policy) -> Policy:
        return Sampling(policy)

    def start(self, networks: Any, shape: Shape, key: PRNGKeyArray) -> Critics:
        size = shape.observation + shape.action
        values, costs = (twins(size, self.width, one) for one in jax.random.split(key))
        return Critics(Trainee.of((values, costs)), (values, costs), Trainee.of(jnp.zeros(())))

    def draw(
        self, window: Window, updates: int, rng: np.random.Generator, evaluate: Evaluate
    ) -> Draw | None:
        picks = window.any(updates, self.batch, rng)
        return None if picks is None else Draw(picks)

    def update(self, state: State, batch: Batch, turn: Turn) -> State:
        critics, targets, log_temperature = state.critics
        here, temperature = batch.observation, jnp.exp(log_temperature.networks)
        next_key, key = jax.random.split(turn.key)

        def actor_loss(networks: Any) -> tuple[Array, Array]:
            action, log_density = _sample(networks, here, key)
            value, cost = (both(pair, here, action).min(axis=0) for pair in critics.networks)
            return jnp.mean(temperature * log_density - value + cost), -log_density.mean()

        gradient, entropy = eqx.filter_grad(actor_loss, has_aux=True)(state.actor.networks)
        critics = critics.minimise(
            partial(self._critic_loss, state, batch, next_key), self.learning_rate
        )
        # The temperature steers the entropy towards −1 for each dimension of the action.
        log_temperature = log_temperature.step(entropy + batch.action.shape[1], self.learning_rate)
        return State(
            state.actor.step(gradient, turn.pace * self.learning_rate),
            Critics(critics, follow(targets, critics.networks, self.target_rate), log_temperature),
        )

    def encoder_loss(self, state: State, batch: Batch, key: PRNGKeyArray) -> Float[Array, ""]:
        return self._critic_loss(state, batch, key, state.critics.values_and_costs.networks)

    def _critic_loss(
        self, state: State, batch: Batch, key: PRNGKeyArray, networks: tuple[Twins, Twins]
    ) -> Float[Array, ""]:
        _, targets, log_temperature = state.critics
        here, there = batch.observation, batch.next_observation
        next_action, log_density = _sample(state.actor.networks, there, key)
        next_value, next_cost = (both(pair, there, next_action).min(axis=0) for pair in targets)
        going_on = self.discount * ~batch.terminal
        value_goal = going_on * (next_value - jnp.exp(log_temperature.networks) * log_density)
        cost = optax.cosine_distance(batch.action, batch.proposed, epsilon=1e-6)
        cost_goal = batch.takeover * cost + going_on * next_cost

        actions = jnp.stack([batch.action, batch.proposed])
        taken, overruled = both(networks[0], here, actions).swapaxes(0, 1)
        errors = jnp.stack(
            [taken - value_goal, both(networks[1], here, batch.proposed) - cost_goal]
        )
        preferred = self.preference * batch.human * (taken - overruled)
        return jnp.mean(jnp.square(errors).sum(axis=0) / 2 - preferred)


def _sample(
    networks: Any, observations: Float[Array, "rows obs"], key: PRNGKeyArray
) -> tuple[Float[Array, "rows act"], Float[Array, " rows"]]:
    keys = jax.random.split(key, len(observations))
    return jax.vmap(only_member(networks).sample_with_density)(observations, keys)
