"""Energies over actions, E(s, a) = tilt(s, a) − log q(a|s), and deciding by two of them.

Samples of the proposals q stand in for Langevin chains, both to act and to measure uncertainty.
"""

from dataclasses import dataclass
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.policies.contract import Memory, across_members
from fleetlearn.policies.jeffreys import jeffreys_by_importance
from fleetlearn.policies.proposals import Categorical, GaussianMixture

_MAX_TILT = 1.5
"""The tilt is trained only where the proposal has mass. Unbounded, it digs wells elsewhere."""


class Landscape(eqx.Module):
    """One model's energy over actions, at one observation."""

    proposal: GaussianMixture | Categorical
    context: Float[Array, " hidden"]
    action_weights: Float[Array, "act hidden"]
    output_weights: Float[Array, " hidden"]

    @classmethod
    def untilted(cls, proposal: GaussianMixture | Categorical) -> Self:
        return cls(proposal, jnp.zeros(0), jnp.zeros((proposal.peaks.shape[1], 0)), jnp.zeros(0))

    def tilt(self, actions: Float[Array, "n act"]) -> Float[Array, " n"]:
        raw = jax.nn.relu(self.context + actions @ self.action_weights) @ self.output_weights
        return _MAX_TILT * jnp.tanh(raw / _MAX_TILT)

    def energy(self, actions: Float[Array, "n act"]) -> Float[Array, " n"]:
        return self.tilt(actions) - self.proposal.log_density(actions)


@dataclass(frozen=True, kw_only=True)
class LandscapePolicy:
    """Acts by two models' lowest mean energy. Its uncertainty is their Jeffreys divergence.

    A subclass brings the network, which maps an observation to a `Landscape`.
    """

    samples: int = 32
    """Drawn from each model's proposal."""
    stickiness: float = 2.0
    """The cost in nats per squared distance from the previous action, which holds a robot to its
    route where supervisors disagree."""
    max_switch_cost: float = 3.0
    """Where that cost levels off, so that an abrupt action that is clearly right still wins."""

    @property
    def members(self) -> int:
        return 2

    def decide(
        self,
        networks: Any,
        observation: Float[Array, " obs"],
        memory: Memory,
        key: PRNGKeyArray,
    ) -> tuple[Float[Array, " act"], Float[Array, ""]]:
        landscapes = across_members(lambda network: network(observation), networks)
        candidates, energies, divergence = survey(landscapes, self.samples, key)
        candidates, costs = self.shortlist(landscapes, candidates, energies.mean(axis=0))
        distance = jnp.square(candidates - memory.previous_action).sum(axis=1)
        switch_cost = jnp.minimum(self.stickiness * distance, self.max_switch_cost)
        best = jnp.argmin(costs + memory.has_previous * switch_cost)
        return candidates[best], divergence

    def shortlist(
        self, landscapes: Landscape, candidates: Float[Array, "n act"], costs: Float[Array, " n"]
    ) -> tuple[Float[Array, "m act"], Float[Array, " m"]]:
        """Return the actions to choose among, and their costs in nats."""
        return candidates, costs

    def energies(
        self,
        networks: Any,
        observation: Float[Array, " obs"],
        actions: Float[Array, "n act"],
    ) -> Float[Array, "2 n"]:
        return across_members(lambda network: network(observation).energy(actions), networks)


def survey(
    landscapes: Landscape, samples: int, key: PRNGKeyArray
) -> tuple[Float[Array, "n act"], Float[Array, "2 n"], Float[Array, ""]]:
    """Return candidate actions, both models' energies at them, and the Jeffreys divergence."""
    proposals = landscapes.proposal
    peaks = jax.vmap(lambda proposal: proposal.peaks)(proposals)
    if isinstance(proposals, Categorical):
        # Every action can be tried, so the divergence is exact.
        energies = jax.vmap(lambda landscape: landscape.energy(peaks[0]))(landscapes)
        return peaks[0], energies, jeffreys_by_importance(energies, jnp.zeros(len(peaks[0])))
    drawn = jax.vmap(lambda proposal: proposal.sample(samples, key))(proposals)
    # In many dimensions no sample lands near a mode, so the components' means compete too.
    candidates = jnp.concatenate([*drawn, *peaks])
    log_q = jax.vmap(lambda proposal: proposal.log_density(candidates))(proposals)
    energies = jax.vmap(lambda landscape: landscape.tilt(candidates))(landscapes) - log_q
    sampled = 2 * drawn.shape[1]
    log_pool = jnp.logaddexp(*log_q[:, :sampled])
    return candidates, energies, jeffreys_by_importance(energies[:, :sampled], log_pool)
