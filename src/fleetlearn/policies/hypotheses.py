"""A few hypotheses of the action, all equally broad: regression that splits only at a real fork.

A mixture that learns its spreads explains a rare, hard label away as noise, and then acts by the
usual mode, so it fails to brake. With fixed spreads a large error costs its square, as in
regression, while actions that lie far apart still get a hypothesis each.
"""

from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.policies.contract import Shape
from fleetlearn.policies.landscape import Landscape
from fleetlearn.policies.mixture import HeaviestMode
from fleetlearn.policies.proposals import Categorical, GaussianMixture
from fleetlearn.policies.waves import waves

_FIRST_GAP = 0.3
"""How far from the middle the hypotheses start. Equal ones would never part."""


class Hypotheses(eqx.Module):
    """Sees the observation itself, along which it extrapolates, and sines of it for fine detail."""

    waves: eqx.nn.Linear
    trunk: eqx.nn.MLP
    starts: Float[Array, "hypotheses act"] | None
    """None for Discrete actions."""
    spread: float = eqx.field(static=True)

    def __init__(self, shape: Shape, sizes: "HypothesesPolicy", *, key: PRNGKeyArray) -> None:
        wave_key, trunk_key, start_key = jax.random.split(key, 3)
        self.waves = waves(shape.observation, sizes.waves, key=wave_key)
        outputs = shape.action if shape.discrete else sizes.hypotheses * (1 + shape.action)
        inputs = shape.observation + sizes.waves
        self.trunk = eqx.nn.MLP(inputs, outputs, sizes.width, sizes.depth, key=trunk_key)
        starts = jax.random.uniform(start_key, (sizes.hypotheses, shape.action), minval=-1)
        self.starts = None if shape.discrete else _FIRST_GAP * starts
        self.spread = sizes.spread

    def __call__(self, observation: Float[Array, " obs"]) -> Landscape:
        outputs = self.trunk(jnp.concatenate([observation, jnp.sin(self.waves(observation))]))
        if self.starts is None:
            return Landscape.untilted(Categorical(jax.nn.log_softmax(outputs)))
        logits, offsets = jnp.split(outputs, [len(self.starts)])
        means = self.starts + offsets.reshape(self.starts.shape)
        spreads = jnp.full_like(means, self.spread)
        return Landscape.untilted(GaussianMixture(jax.nn.log_softmax(logits), means, spreads))


@dataclass(frozen=True, kw_only=True)
class HypothesesPolicy(HeaviestMode):
    width: int = 128
    depth: int = 2
    waves: int = 64
    hypotheses: int = 4
    spread: float = 0.4
    reach: float = 0.5

    def network(self, shape: Shape, key: PRNGKeyArray) -> Hypotheses:
        return Hypotheses(shape, self, key=key)
