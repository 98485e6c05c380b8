"""The residual network of the mixture-density and diffusion policies."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.policies.waves import scaled, waves

_WAVES = 128


class Residual(eqx.Module):
    """`observe` and the rest are apart, so that an observation can serve many calls."""

    waves: eqx.nn.Linear
    entry: eqx.nn.Linear
    blocks: list[eqx.nn.MLP]
    exit: eqx.nn.Linear

    def __init__(
        self, inputs: int, outputs: int, width: int, depth: int, *, key: PRNGKeyArray
    ) -> None:
        wave_key, entry_key, exit_key, *keys = jax.random.split(key, 3 + depth)
        self.waves = scaled(waves(inputs, _WAVES, key=wave_key), math.sqrt(3))
        self.entry = scaled(eqx.nn.Linear(inputs + _WAVES, width, key=entry_key), math.sqrt(3))
        self.blocks = [eqx.nn.MLP(width, width, width, 1, jax.nn.silu, key=key) for key in keys]
        self.exit = scaled(eqx.nn.Linear(width, outputs, key=exit_key), 0.2)

    def observe(self, observation: Float[Array, " obs"]) -> Float[Array, " width"]:
        return self.entry(jnp.concatenate([observation, jnp.sin(self.waves(observation))]))

    def __call__(self, hidden: Float[Array, " width"]) -> Float[Array, " outputs"]:
        for block in self.blocks:
            hidden += block(jax.nn.standardize(hidden))
        return self.exit(jax.nn.silu(hidden))
