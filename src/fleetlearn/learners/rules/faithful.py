"""FaithDaIL's objective: clone all behaviour, weighted by how well it leads to what people do.

A discriminator's logit is the proxy reward r ≈ log(d_human / d_behaviour). The value function
solves the dual of matching d_human under a chi-square pull towards d_behaviour, and the residual
δ = r + γV(s′) − V(s) then weighs each step.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.learners.rules.critic import Critic, Twins, both, twins
from fleetlearn.learners.rules.imitation import Imitation
from fleetlearn.learners.rules.rule import (
    Draw,
    Evaluate,
    State,
    Trainee,
    Turn,
    follow,
    now_and_then,
)
from fleetlearn.learners.transitions import Batch, Window
from fleetlearn.policies.contract import Shape

_DISCRIMINATOR_INTERVAL = 5
_MAX_WEIGHT = 100.0


def density_ratio(residual: Array) -> Array:
    """ω = d_policy / d_behaviour at the optimum. It is the slope of f*(δ) = ω² − 1."""
    return jax.nn.relu(residual / 2 + 1)


class Critics(NamedTuple):
    discriminator: Trainee
    values: Trainee
    targets: Twins


@dataclass(frozen=True, kw_only=True)
class Faithful(Imitation):
    """The released update, but with no mask at an episode's end, which would reward a crash."""

    own_steps: Literal["none", "watched", "all"] = "all"
    value_width: int = 256
    discriminator_width: int = 256
    action_gain: float = 50.0
    """On the discriminator's input. Among hundreds of observations, it would overlook an action."""
    critic_learning_rate: float = 1e-3
    discount: float = 0.9
    conservatism: float = 0.45
    """λ. The mean of ω settles at (1 − λ) / λ, so a higher one clones fewer steps."""
    backward_share: float = 1.0
    """η, the weight of the gradient through V(s′)."""
    target_rate: float = 0.005

    def start(self, networks: Any, shape: Shape, key: PRNGKeyArray) -> Critics:
        judge_key, value_key = jax.random.split(key)
        pair_size = shape.observation + shape.action
        discriminator = Critic(pair_size, self.discriminator_width, judge_key, jnp.tanh)
        values = twins(shape.observation, self.value_width, value_key)
        return Critics(Trainee.of(discriminator), Trainee.of(values), values)

    def draw(
        self, window: Window, updates: int, rng: np.random.Generator, evaluate: Evaluate
    ) -> Draw | None:
        """A batch of behaviour, and then as many human rows for the discriminator."""
        behaviour = super().draw(window, updates, rng, evaluate)
        human = window.human(updates, self.batch, rng)
        return (
            None if behaviour is None or human is None else Draw(np.hstack([behaviour[0], human]))
        )

    def update(self, state: State, batch: Batch, turn: Turn) -> State:
        discriminator, values, targets = state.critics
        signs = jnp.repeat(jnp.array([1.0, -1.0]), self.batch)

        def confusion(network: Critic) -> Array:
            return 2 * jax.nn.softplus(signs * self._reward(network, batch)).mean()

        discriminator = now_and_then(
            values.adam.count % _DISCRIMINATOR_INTERVAL == 0,
            lambda trainee: trainee.minimise(confusion, self.critic_learning_rate),
            discriminator,
        )
        behaviour = jax.tree.map(lambda column: column[: self.batch], batch)
        reward = self._reward(discriminator.networks, behaviour)
        gradient, residuals = self.value_gradient(values.networks, targets, behaviour, reward)
        values = values.step(gradient, self.critic_learning_rate)
        critics = Critics(discriminator, values, follow(targets, values.networks, self.target_rate))
        return State(self._clone(state.actor, behaviour, _weights(residuals), turn), critics)

    def weigh(self, state: State, batch: Batch) -> Float[Array, " rows"]:
        discriminator, values, targets = state.critics
        reward = self._reward(discriminator.networks, batch)
        return _weights(self.value_gradient(values.networks, targets, batch, reward)[1])

    def _reward(self, discriminator: Critic, batch: Batch) -> Float[Array, " rows"]:
        return discriminator(batch.observation, self.action_gain * batch.action)

    def value_gradient(
        self, values: Twins, targets: Twins, batch: Batch, reward: Float[Array, " rows"]
    ) -> tuple[Any, Float[Array, "2 rows"]]:
        """Return the gradient and the forward residuals.

        The part through V(s′) is made orthogonal to that through V(s), so that the two do not
        cancel (Mao et al., ODICE, 2024).
        """
        states = jnp.concatenate([batch.observation, batch.next_observation])
        traces = [head.trace(states) for head in values]
        now, later = jnp.split(jnp.stack([trace.values for trace in traces]), 2, axis=1)
        target_now, target_later = jnp.split(both(targets, states).min(axis=0), 2)
        forward = reward + self.discount * target_later - now
        backward = reward + self.discount * later - target_now

        # Each gradient is a sum of the gradients of V at the states, with these weights.
        share = self.conservatism / now.size
        ahead = -share * density_ratio(forward)
        behind = share * self.backward_share * self.discount * density_ratio(backward)
        overlaps = jnp.stack(
            [trace.overlaps(row) for trace, row in zip(traces, ahead, strict=True)]
        )
        with_ahead, with_behind = jnp.split(overlaps, 2, axis=1)
        shared = jnp.vdot(with_behind, behind) / jnp.maximum(jnp.vdot(with_ahead, ahead), 1e-10)
        total = jnp.hstack([(1 - self.conservatism) / now.size + (1 - shared) * ahead, behind])
        return tuple(trace.gradient(row) for trace, row in zip(traces, total, strict=True)), forward


def _weights(residuals: Float[Array, "2 rows"]) -> Float[Array, " rows"]:
    return jnp.clip(residuals, 0, _MAX_WEIGHT).mean(axis=0)
