"""Gradient descent on all members at once, compiled as whole runs of updates."""

from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.learners.objectives import Objective
from fleetlearn.policies.batching import map_rows
from fleetlearn.policies.contract import across_members
from fleetlearn.policies.scaling import Scaling
from fleetlearn.policies.version import noise_for
from fleetlearn.policies.weights import Weights

_ADAM = optax.scale_by_adam()


def cosine(peak: float, updates: int) -> Float[np.ndarray, " updates"]:
    """Learning rates that rise quickly to `peak`, and then fall to zero."""
    progress = (np.arange(updates) + 0.5) / updates
    warm_up = np.minimum(progress / 0.05, 1.0)
    return (peak * warm_up * (1 + np.cos(np.pi * progress)) / 2).astype(np.float32)


@eqx.filter_jit
def start_optimizer(weights: Weights) -> optax.OptState:
    return _ADAM.init(eqx.filter(weights.networks, eqx.is_inexact_array))


@eqx.filter_jit
def descend(
    objective: Objective,
    weights: Weights,
    optimizer: optax.OptState,
    observations: Float[Array, "updates members batch obs"],
    actions: Float[Array, "updates members batch act"],
    rates: Float[Array, " updates"],
    key: PRNGKeyArray,
) -> tuple[Weights, optax.OptState]:
    """Take one Adam step for each of `rates`, every member on its own batch."""
    trainable, fixed = eqx.partition(weights.networks, eqx.is_inexact_array)

    @eqx.filter_vmap
    def member_loss(network: Any, observations: Array, actions: Array, key: Array) -> Array:
        keys = jax.random.split(key, len(actions))
        return _losses(network, objective, weights.scaling, observations, actions, keys).mean()

    def total_loss(trainable: Any, observations: Array, actions: Array, key: Array) -> Array:
        keys = jax.random.split(key, len(actions))
        return member_loss(eqx.combine(trainable, fixed), observations, actions, keys).sum()

    def update(state: tuple[Any, Any], inputs: tuple[Array, ...]) -> tuple[tuple[Any, Any], None]:
        (trainable, optimizer), (rate, *batch) = state, inputs
        direction, optimizer = _ADAM.update(jax.grad(total_loss)(trainable, *batch), optimizer)
        return (jax.tree.map(lambda w, d: w - rate * d, trainable, direction), optimizer), None

    inputs = rates, observations, actions, jax.random.split(key, len(rates))
    (trainable, optimizer), _ = jax.lax.scan(update, (trainable, optimizer), inputs)
    return Weights(eqx.combine(trainable, fixed), weights.scaling), optimizer


def measure_losses(
    objective: Objective,
    weights: Weights,
    observations: Float[np.ndarray, "labels obs"],
    actions: Float[np.ndarray, "labels act"],
    seed: int,
) -> Float[np.ndarray, " labels"]:
    """Return the members' mean loss on each label."""
    noise = noise_for(np.full(len(actions), seed), np.arange(len(actions)))
    (losses,) = map_rows(
        lambda *rows: _mean_losses(objective, weights, *rows), observations, actions, noise
    )
    return losses


@eqx.filter_jit
def _mean_losses(
    objective: Objective, weights: Weights, observations: Array, actions: Array, noise: Array
) -> tuple[Array]:
    keys = jax.random.wrap_key_data(noise, impl="threefry2x32")
    rows = observations, actions, keys
    return (across_members(_losses, weights.networks, objective, weights.scaling, *rows).mean(0),)


def _losses(
    network: Any,
    objective: Objective,
    scaling: Scaling,
    observations: Float[Array, "batch obs"],
    actions: Float[Array, "batch act"],
    keys: PRNGKeyArray,
) -> Float[Array, " batch"]:
    def loss(observation: Array, action: Array, key: Array) -> Array:
        return objective(network, scaling.observation(observation), scaling.action(action), key)

    return jax.vmap(loss)(observations, actions, keys)
