"""Policies that regress the action: one network, or an ensemble that acts by its mean."""

from dataclasses import dataclass

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.policies.contract import Memory, Shape, across_members


@dataclass(frozen=True, kw_only=True)
class ExplicitPolicy:
    """Its uncertainty is the variance across members, averaged over the action's dimensions."""

    members: int = 1
    width: int = 256
    depth: int = 2

    def network(self, shape: Shape, key: PRNGKeyArray) -> eqx.nn.MLP:
        sizes = shape.observation, shape.action, self.width, self.depth
        return eqx.nn.MLP(*sizes, final_activation=jnp.tanh, key=key)

    def decide(
        self,
        networks: eqx.nn.MLP,
        observation: Float[Array, " obs"],
        memory: Memory,
        key: PRNGKeyArray,
    ) -> tuple[Float[Array, " act"], Float[Array, ""]]:
        actions = across_members(eqx.nn.MLP.__call__, networks, observation)
        return actions.mean(axis=0), actions.var(axis=0).mean()
