"""What one network loses on one label, in nats. The caller batches."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.learners.contract import MisfitError
from fleetlearn.policies.contract import Policy, Shape, across_members
from fleetlearn.policies.diffusion import GAIN, Denoiser
from fleetlearn.policies.energy import ResidualEnergy
from fleetlearn.policies.hypotheses import Hypotheses
from fleetlearn.policies.langevin import COLD, SpectralEnergy
from fleetlearn.policies.mixture import MixtureNetwork
from fleetlearn.policies.proposals import Categorical
from fleetlearn.policies.transformer import Transformer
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


def likelihood(
    network: MixtureNetwork, observation: Observation, action: Action, key: Array
) -> Loss:
    """L = −log Σₘ pₘ·Normal(a; μₘ, σₘ²), the loss of a mixture-density network."""
    return -network(observation).proposal.log_density(action[None])[0]


def sharp_likelihood(
    network: Hypotheses, observation: Observation, action: Action, key: Array
) -> Loss:
    """The mixture's loss, and three times more the error of the hypotheses nearest to the label.

    So an error well within their broad spread is news, while a toss between two of them is not.
    Nearest is regardless of weight, or one hypothesis could come to stand between two routes.
    """
    proposal = network(observation).proposal
    surprise = -proposal.log_density(action[None])[0]
    if isinstance(proposal, Categorical):
        return surprise
    errors = 0.5 * jnp.square((proposal.means - action) / proposal.scales).sum(axis=1)
    shares = jax.nn.softmax(-jax.lax.stop_gradient(errors))
    return surprise + 3 * shares @ errors


def denoising(network: Denoiser, observation: Observation, action: Action, key: Array) -> Loss:
    """L = ½‖v − v̂‖², which is the noise's squared error over cos² φ, at one random angle φ."""
    action, (angle_key, noise_key) = GAIN * action, jax.random.split(key)
    angle = jax.random.uniform(angle_key, maxval=jnp.pi / 2)
    noise, cos, sin = jax.random.normal(noise_key, action.shape), jnp.cos(angle), jnp.sin(angle)
    predicted = network(network.observe(observation), cos * action + sin * noise, angle)
    return 0.5 * jnp.square(predicted - (cos * noise - sin * action)).sum()


def bin_and_offset(
    network: Transformer, observation: Observation, action: Action, key: Array
) -> Loss:
    """Focal loss on the action's bin, and squared error on that bin's offset alone."""
    proposal = network(observation).proposal
    if isinstance(proposal, Categorical):
        return _focal(proposal.log_density(action[None])[0])
    nearest = jnp.square(network.centres - action).sum(axis=1).argmin()
    chosen = jax.nn.one_hot(nearest, len(network.centres))
    error = (chosen @ proposal.means - action) / _CLONING_DEVIATION
    return _focal(chosen @ proposal.log_weights) + 0.5 * jnp.square(error).mean()


def _focal(log_chance: Float[Array, ""]) -> Loss:
    """−(1 − p)² log p (Lin et al., 2017)."""
    return -jnp.square(jnp.expm1(log_chance)) * log_chance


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
