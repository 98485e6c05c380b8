"""Proximal policy optimisation (Schulman et al., 2017), on the task's reward."""

from dataclasses import dataclass
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fleetlearn.learners.contract import MisfitError
from fleetlearn.learners.rules.critic import Critic
from fleetlearn.learners.rules.rule import Draw, Evaluate, Rule, State, Trainee, Turn, only_member
from fleetlearn.learners.transitions import Batch, Window
from fleetlearn.policies.contract import Policy, Shape
from fleetlearn.policies.exploring import Sampling
from fleetlearn.policies.stochastic import GaussianPolicy


@dataclass(frozen=True, kw_only=True)
class PPO(Rule):
    """Learns from the last round alone. Its schedule's updates set the number of epochs."""

    needs_supervisors: ClassVar[bool] = False

    width: int = 256
    batch: int = 64
    learning_rate: float = 3e-4
    discount: float = 0.99
    trace_decay: float = 0.95
    clip: float = 0.2
    value_weight: float = 0.5
    max_gradient_norm: float = 0.5

    def check(self, policy: Policy, shape: Shape) -> None:
        if not isinstance(policy, GaussianPolicy):
            raise MisfitError("it trains a GaussianPolicy")

    def behaviour(self, policy: Policy) -> Policy:
        return Sampling(policy)

    def start(self, networks: Any, shape: Shape, key: PRNGKeyArray) -> Trainee:
        return Trainee.of(Critic(shape.observation, self.width, key, jnp.tanh))

    def draw(
        self, window: Window, updates: int, rng: np.random.Generator, evaluate: Evaluate
    ) -> Draw | None:
        columns, rows = window.data.columns, window.data.pool("own").since(window.fresh)
        if not len(rows):
            return None
        values, next_values, log_densities = evaluate(_look_back, rows)
        future = self.discount * next_values * ~columns["terminal"][rows]
        errors = columns["reward"][rows] + future - values
        advantages = trace(errors, rows, columns["next"][rows], self.discount * self.trace_decay)
        epochs = -(-updates * self.batch // len(rows))
        shuffles = [rng.permutation(len(rows)) for _ in range(epochs)]
        order = np.concatenate(shuffles)[: updates * self.batch].reshape(updates, self.batch)
        extras = advantages, advantages + values, log_densities
        return Draw(rows[order], tuple(column[order] for column in extras))

    def update(self, state: State, batch: Batch, turn: Turn) -> State:
        gradients = eqx.filter_grad(self._loss)(_networks(state), batch)
        limit = optax.clip_by_global_norm(self.max_gradient_norm)
        for_actor, for_critic = limit.update(gradients, optax.EmptyState())[0]
        return State(
            state.actor.step(for_actor, turn.pace * self.learning_rate, epsilon=1e-5),
            state.critics.step(for_critic, self.learning_rate, epsilon=1e-5),
        )

    def encoder_loss(self, state: State, batch: Batch, key: PRNGKeyArray) -> Float[Array, ""]:
        return self._loss(_networks(state), batch)

    def _loss(self, networks: tuple[Any, Critic], batch: Batch) -> Float[Array, ""]:
        advantages, returns, old_log_densities = batch.extras
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        ratio = jnp.exp(_log_densities(networks[0], batch) - old_log_densities)
        clipped = jnp.clip(ratio, 1 - self.clip, 1 + self.clip)
        gain = jnp.minimum(ratio * advantages, clipped * advantages)
        error = networks[1](batch.observation) - returns
        return jnp.mean(self.value_weight * jnp.square(error) - gain)


def trace(
    errors: Float[np.ndarray, " rows"],
    rows: Int[np.ndarray, " rows"],
    next_rows: Int[np.ndarray, " rows"],
    decay: float,
) -> Float[np.ndarray, " rows"]:
    """Generalised advantages: each row's error, plus the decayed advantage of its next row."""
    advantages: dict[int, float] = {}
    columns = (column[::-1].tolist() for column in (errors, rows, next_rows))
    for error, row, next_row in zip(*columns, strict=True):
        advantages[row] = error + decay * advantages.get(next_row, 0.0)
    return np.array(list(advantages.values())[::-1], np.float32)


def _networks(state: State) -> tuple[Any, Critic]:
    return state.actor.networks, state.critics.networks


def _look_back(state: State, batch: Batch) -> tuple[Array, Array, Array]:
    critic, densities = state.critics.networks, _log_densities(state.actor.networks, batch)
    return critic(batch.observation), critic(batch.next_observation), densities


def _log_densities(networks: Any, batch: Batch) -> Float[Array, " rows"]:
    return jax.vmap(only_member(networks).log_density)(batch.observation, batch.action)
