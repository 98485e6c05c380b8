"""A mixture-density network (Bishop, 1994), and acting by a mixture's heaviest mode."""

from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.policies.contract import Shape
from fleetlearn.policies.landscape import Landscape, LandscapePolicy
from fleetlearn.policies.proposals import Categorical, GaussianMixture
from fleetlearn.policies.residual import Residual

_UNIT = 0.25
"""Of the network's outputs, and about the widest that a component can be."""


@dataclass(frozen=True, kw_only=True)
class HeaviestMode(LandscapePolicy):
    """Acts by the mode with the most mass in both models, and not by the highest density.

    In many dimensions the highest is a narrow component however rare, such as standing still.
    """

    reach: float = 0.015
    """How close two components are, as the root mean square of their gap, if they share a mode."""

    def shortlist(
        self, landscapes: Landscape, candidates: Float[Array, "n act"], costs: Float[Array, " n"]
    ) -> tuple[Float[Array, "m act"], Float[Array, " m"]]:
        mixtures = landscapes.proposal
        if not isinstance(mixtures, GaussianMixture):
            return candidates, costs
        means = jnp.concatenate(mixtures.means)
        gaps = jnp.square(means[:, None] - means).mean(axis=2)
        log_shares = mixtures.log_weights.ravel() - 0.5 * gaps / self.reach**2
        return jax.nn.softmax(log_shares) @ means, -jax.nn.logsumexp(log_shares, axis=1)


class MixtureNetwork(eqx.Module):
    trunk: Residual
    starts: Float[Array, "components act"] | None
    """Where the components' means start, apart from each other. None for Discrete actions."""

    def __init__(self, shape: Shape, sizes: "MixturePolicy", *, key: PRNGKeyArray) -> None:
        trunk_key, start_key = jax.random.split(key)
        outputs = shape.action if shape.discrete else sizes.components * (1 + 2 * shape.action)
        self.trunk = Residual(shape.observation, outputs, sizes.width, sizes.depth, key=trunk_key)
        starts = 0.3 * _UNIT * jax.random.normal(start_key, (sizes.components, shape.action))
        self.starts = None if shape.discrete else starts

    def __call__(self, observation: Float[Array, " obs"]) -> Landscape:
        outputs = self.trunk(self.trunk.observe(observation))
        if self.starts is None:
            return Landscape.untilted(Categorical(jax.nn.log_softmax(outputs)))
        logits, rest = jnp.split(outputs, [len(self.starts)])
        offsets, spreads = rest.reshape(2, *self.starts.shape)
        means, scales = self.starts + _UNIT * offsets, _UNIT * (0.05 + jax.nn.sigmoid(spreads))
        return Landscape.untilted(GaussianMixture(jax.nn.log_softmax(logits), means, scales))


@dataclass(frozen=True, kw_only=True)
class MixturePolicy(HeaviestMode):
    width: int = 128
    depth: int = 3
    components: int = 8

    def network(self, shape: Shape, key: PRNGKeyArray) -> MixtureNetwork:
        return MixtureNetwork(shape, self, key=key)
