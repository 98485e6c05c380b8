"""The policies of reinforcement learning. They act by their mode, and can also be sampled."""

import math
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.stats import norm
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.policies.contract import Memory, Shape, across_members

Observation = Float[Array, " obs"]
Action = Float[Array, " act"]

_FIRST_OUTPUT_GAIN = 0.01
"""An untrained policy is then centred, with no habits."""


class ClippedGaussian(eqx.Module):
    """A Gaussian whose spread is the same in every state, or a softmax over Discrete actions."""

    mlp: eqx.nn.MLP
    log_spread: Float[Array, " act"] | None

    def mode(self, observation: Observation) -> Action:
        return self.mlp(observation)

    def sample(self, observation: Observation, key: PRNGKeyArray) -> Action:
        mode = self.mlp(observation)
        if self.log_spread is None:
            return mode + jax.random.gumbel(key, mode.shape)
        return jnp.clip(mode + jnp.exp(self.log_spread) * jax.random.normal(key, mode.shape), -1, 1)

    def log_density(self, observation: Observation, action: Action) -> Float[Array, ""]:
        mode = self.mlp(observation)
        if self.log_spread is None:
            return jax.nn.log_softmax(mode)[action.argmax()]
        # The log holds the action as it was executed, so a bound stands for all that lies past it.
        z = (action - mode) * jnp.exp(-self.log_spread)
        inside, past = norm.logpdf(z) - self.log_spread, norm.logcdf(-jnp.sign(action) * z)
        return jnp.where(jnp.abs(action) < 1 - 1e-6, inside, past).sum()


class SquashedGaussian(eqx.Module):
    """The tanh of a Gaussian whose spread depends on the state."""

    mlp: eqx.nn.MLP

    def mode(self, observation: Observation) -> Action:
        return jnp.tanh(jnp.split(self.mlp(observation), 2)[0])

    def sample(self, observation: Observation, key: PRNGKeyArray) -> Action:
        return self.sample_with_density(observation, key)[0]

    def sample_with_density(
        self, observation: Observation, key: PRNGKeyArray
    ) -> tuple[Action, Float[Array, ""]]:
        mean, log_spread = jnp.split(self.mlp(observation), 2)
        log_spread, noise = jnp.clip(log_spread, -20, 2), jax.random.normal(key, mean.shape)
        raw = mean + jnp.exp(log_spread) * noise
        log_tanh_slope = 2 * (jnp.log(2) - raw - jax.nn.softplus(-2 * raw))
        return jnp.tanh(raw), (norm.logpdf(noise) - log_spread - log_tanh_slope).sum()


@dataclass(frozen=True, kw_only=True)
class _ActsByMode:
    width: int = 256
    depth: int = 2

    @property
    def members(self) -> int:
        return 1

    def decide(
        self, networks: Any, observation: Observation, memory: Memory, key: PRNGKeyArray
    ) -> tuple[Action, Float[Array, ""]]:
        return across_members(lambda network: network.mode(observation), networks)[0], jnp.zeros(())


@dataclass(frozen=True, kw_only=True)
class GaussianPolicy(_ActsByMode):
    first_spread: float = 1.0
    """Before training, as a share of half the action's range."""

    def network(self, shape: Shape, key: PRNGKeyArray) -> ClippedGaussian:
        sizes = shape.observation, shape.action, self.width, self.depth
        mlp = eqx.nn.MLP(*sizes, activation=jnp.tanh, key=key)
        quiet = jax.tree.map(lambda weight: _FIRST_OUTPUT_GAIN * weight, mlp.layers[-1])
        mlp = eqx.tree_at(lambda mlp: mlp.layers[-1], mlp, quiet)
        log_spread = jnp.full(shape.action, math.log(self.first_spread), jnp.float32)
        return ClippedGaussian(mlp, None if shape.discrete else log_spread)


@dataclass(frozen=True, kw_only=True)
class SquashedPolicy(_ActsByMode):
    def network(self, shape: Shape, key: PRNGKeyArray) -> SquashedGaussian:
        sizes = shape.observation, 2 * shape.action, self.width, self.depth
        return SquashedGaussian(eqx.nn.MLP(*sizes, key=key))
