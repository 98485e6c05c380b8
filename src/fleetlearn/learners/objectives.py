"""What one network loses on one label, in nats. The caller batches."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.learners.contract import MisfitError
from fleetlearn.policies.contract import Policy, Shape, across_members
from fleetlearn.policies.energy import ResidualEnergy
from fleetlearn.policies.langevin import COLD, SpectralEnergy
from fleetlearn.policies.weights import stack_members

Observation = Float[Array, " obs"]
Action = Float[Array, " act"]
Loss = Float[Array, ""]
Objective = Callable[[Any, Observation, Action, PRNGKeyArray], Loss]
"""`(network, observation, action, key) -> loss`, in the policies' scaled units.

A label counts as news to the policy when its loss is a nat above the usual, so keep to nats.
"""

_NEGATIVES = 8
_CLONING_DEVIATION = 0.1


def check_objective(objective: Objective, policy: Policy, shape: Shape) -> None:
    key = jax.random.key(0)
    networks = eqx.filter_eval_shape(stack_members, policy, shape, key)
    label = jnp.zeros(shape.observation), jnp.zeros(shape.action), key
    if extra := eqx.filter_eval_shape(across_members, objective, networks, *label).shape[1:]:
        raise MisfitError(f"its objective must give one loss, and not an array of shape {extra}")


def cloning(network: eqx.nn.MLP, observation: Observation, action: Action, key: Array) -> Loss:
    """Squared error, as the log-likelihood of a Gaussian. Adam is blind to the scale."""
    return 0.5 * jnp.square((network(observation) - action) / _CLONING_DEVIATION).sum()


def ranking_contrastive(
    network: ResidualEnergy, observation: Observation, action: Action, key: Array
) -> Loss:
    """Maximum likelihood for the proposal, and ranking noise-contrastive estimation for the tilt.

    L = −log q(a₀) + tilt(a₀) + log Σⱼ exp(−tilt(aⱼ)), with negatives from q (Singh et al., 2023).
    """
    landscape = network(observation)
    negatives = jax.lax.stop_gradient(landscape.proposal).sample(_NEGATIVES, key)
    tilts = landscape.tilt(jnp.concatenate([action[None], negatives]))
    return -landscape.proposal.log_density(action[None])[0] - jax.nn.log_softmax(-tilts)[0]


def info_nce(network: SpectralEnergy, observation: Observation, action: Action, key: Array) -> Loss:
    """InfoNCE against Langevin negatives, with a gradient penalty (Florence et al., 2021).

    L = E(a₀) + log Σⱼ exp(−E(aⱼ)) + mean over negatives of max(0, ‖∇ₐE‖∞ − 1)²
    """
    frozen = jax.lax.stop_gradient(network)(observation, for_chains=True)
    negatives = COLD.draw(frozen, (_NEGATIVES, len(action)), network.langevin_steps, key)
    energies, pull_back = jax.vjp(network(observation), jnp.concatenate([action[None], negatives]))
    (slopes,) = pull_back(jnp.ones_like(energies))
    penalty = jnp.square(jax.nn.relu(jnp.abs(slopes[1:]).max(axis=1) - 1)).mean()
    return penalty - jax.nn.log_softmax(-energies)[0]
