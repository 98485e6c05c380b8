"""The fast implicit policy: two residual energies E(s, a) = tilt(s, a) − log q(a|s).

Samples of the proposals q stand in for Langevin chains, both to act and to measure uncertainty.
"""

import math
from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.policies.contract import Memory, Shape, across_members
from fleetlearn.policies.jeffreys import jeffreys_by_importance
from fleetlearn.policies.proposals import Categorical, GaussianMixture

_MAX_SPREAD = 0.4
"""Keeps one component from covering two distant modes."""
_MAX_TILT = 1.5
"""The tilt is trained only where the proposal has mass. Unbounded, it digs wells elsewhere."""


class Landscape(eqx.Module):
    """One model's energy over actions, at one observation."""

    proposal: GaussianMixture | Categorical
    context: Float[Array, " hidden"]
    action_weights: Float[Array, "act hidden"]
    output_weights: Float[Array, " hidden"]

    def tilt(self, actions: Float[Array, "n act"]) -> Float[Array, " n"]:
        raw = jax.nn.relu(self.context + actions @ self.action_weights) @ self.output_weights
        return _MAX_TILT * jnp.tanh(raw / _MAX_TILT)

    def energy(self, actions: Float[Array, "n act"]) -> Float[Array, " n"]:
        return self.tilt(actions) - self.proposal.log_density(actions)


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
        self.waves = eqx.nn.Linear(shape.observation, sizes.width, key=wave_key)
        # The fewer the inputs, the finer the detail that the labels can pin down.
        self.waves = jax.tree.map(lambda w: w * (1 + 3 / math.sqrt(shape.observation)), self.waves)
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
        # Away from the data, two networks of sines part ways, where two of ReLUs run on alike.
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
class EnergyPolicy:
    """Acts by two models' lowest mean energy. Its uncertainty is their Jeffreys divergence."""

    width: int = 128
    depth: int = 3
    tilt_width: int = 32
    components: int = 8
    min_scale: float = 0.05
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

    def network(self, shape: Shape, key: PRNGKeyArray) -> ResidualEnergy:
        return ResidualEnergy(shape, self, key=key)

    def decide(
        self,
        networks: ResidualEnergy,
        observation: Float[Array, " obs"],
        memory: Memory,
        key: PRNGKeyArray,
    ) -> tuple[Float[Array, " act"], Float[Array, ""]]:
        landscapes = across_members(ResidualEnergy.__call__, networks, observation)
        candidates, energies, divergence = survey(landscapes, self.samples, key)
        distance = jnp.square(candidates - memory.previous_action).sum(axis=1)
        switch_cost = jnp.minimum(self.stickiness * distance, self.max_switch_cost)
        best = jnp.argmin(energies.mean(axis=0) + memory.has_previous * switch_cost)
        return candidates[best], divergence

    def energies(
        self,
        networks: ResidualEnergy,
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
