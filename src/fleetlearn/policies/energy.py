"""The fast implicit policy: two residual energies E(s, a) = tilt(s, a) − log q(a|s)."""

import math
from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.policies.contract import Shape
from fleetlearn.policies.landscape import Landscape, LandscapePolicy
from fleetlearn.policies.proposals import Categorical, GaussianMixture
from fleetlearn.policies.waves import waves

_MAX_SPREAD = 0.4
"""Keeps one component from covering two distant modes."""


class ResidualEnergy(eqx.Module):
    """A trunk that runs once for each observation, and feeds both the proposal and the tilt."""

    waves: eqx.nn.Linear
    trunk: eqx.nn.MLP
    anchors: Float[Array, "components act"] | None
    """Where the mixture's components start. None for Discrete actions."""
    action_weights: Float[Array, "act hidden"]
    output_weights: Float[Array, " hidden"]
    min_scale: float = eqx.field(static=True)

    def __init__(self, shape: Shape, sizes: "EnergyPolicy", *, key: PRNGKeyArray) -> None:
        wave_key, trunk_key, anchor_key, action_key = jax.random.split(key, 4)
        self.waves = waves(shape.observation, sizes.width, key=wave_key)
        outputs = shape.action if shape.discrete else sizes.components * (1 + 2 * shape.action)
        outputs += sizes.tilt_width
        self.trunk = eqx.nn.MLP(sizes.width, outputs, sizes.width, sizes.depth - 1, key=trunk_key)
        # Components that start together merge into one broad one, which averages the modes.
        anchors = jax.random.uniform(anchor_key, (sizes.components, shape.action), minval=-1)
        self.anchors = None if shape.discrete else anchors
        self.action_weights = jax.random.normal(action_key, (shape.action, sizes.tilt_width))
        self.action_weights /= math.sqrt(shape.action)
        self.output_weights = jnp.zeros(sizes.tilt_width)
        self.min_scale = sizes.min_scale

    def __call__(self, observation: Float[Array, " obs"]) -> Landscape:
        outputs = self.trunk(jnp.sin(self.waves(observation)))
        context, rest = jnp.split(outputs, [len(self.output_weights)])
        return Landscape(self._proposal(rest), context, self.action_weights, self.output_weights)

    def _proposal(self, outputs: Float[Array, " outputs"]) -> GaussianMixture | Categorical:
        if self.anchors is None:
            return Categorical(jax.nn.log_softmax(outputs))
        logits, rest = jnp.split(outputs, [len(self.anchors)])
        offsets, spreads = rest.reshape(2, *self.anchors.shape)
        scales = self.min_scale + _MAX_SPREAD * jax.nn.sigmoid(2 * spreads)
        return GaussianMixture(jax.nn.log_softmax(logits), self.anchors + offsets, scales)


@dataclass(frozen=True, kw_only=True)
class EnergyPolicy(LandscapePolicy):
    width: int = 128
    depth: int = 3
    tilt_width: int = 32
    components: int = 8
    min_scale: float = 0.05

    def network(self, shape: Shape, key: PRNGKeyArray) -> ResidualEnergy:
        return ResidualEnergy(shape, self, key=key)
