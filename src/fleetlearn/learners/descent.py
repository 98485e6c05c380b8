"""Gradient descent on all members at once, compiled as whole runs of updates."""

from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.learners.objectives import Objective
from fleetlearn.policies.batching import map_rows, rows_per_call
from fleetlearn.policies.contract import across_members
from fleetlearn.policies.devices import main_device
from fleetlearn.policies.version import noise_for
from fleetlearn.policies.vision import Sight
from fleetlearn.policies.weights import Weights

_ADAM = optax.scale_by_adam()


def cosine(peak: float, updates: int) -> Float[np.ndarray, " updates"]:
    """Learning rates that rise quickly to `peak`, and then fall to zero."""
    progress = (np.arange(updates) + 0.5) / updates
    warm_up = np.minimum(progress / 0.05, 1.0)
    return (peak * warm_up * (1 + np.cos(np.pi * progress)) / 2).astype(np.float32)


@eqx.filter_jit
def start_optimizer(weights: Weights) -> optax.OptState:
    return _ADAM.init(eqx.filter(weights, _learned(weights)))


@eqx.filter_jit
def descend(
    objective: Objective,
    weights: Weights,
    optimizer: optax.OptState,
    observations: Sight,
    actions: Float[Array, "updates members batch act"],
    rates: Float[Array, " updates"],
    key: PRNGKeyArray,
    weight_decay: float | None = None,
) -> tuple[Weights, optax.OptState]:
    """Take one Adam step for each of `rates`, every member on its own batch."""
    trainable, fixed = eqx.partition(weights, _learned(weights))

    def total_loss(trainable: Weights, observations: Sight, actions: Array, key: Array) -> Array:
        weights = eqx.combine(trainable, fixed)
        members, batch = actions.shape[:2]
        keys = jax.vmap(lambda key: jax.random.split(key, batch))(jax.random.split(key, members))
        perceived = jax.vmap(jax.vmap(weights.perceive))(observations, keys)
        scaled = jax.vmap(jax.vmap(weights.target))(observations, actions)
        losses = eqx.filter_vmap(_losses)(weights.networks, objective, perceived, scaled, keys)
        return losses.mean(axis=1).sum()

    def update(state: tuple[Any, Any], inputs: tuple[Any, ...]) -> tuple[tuple[Any, Any], None]:
        (trainable, optimizer), (rate, *batch) = state, inputs
        direction, optimizer = _ADAM.update(jax.grad(total_loss)(trainable, *batch), optimizer)
        trainable = _decay(trainable, 1 - rate * weight_decay) if weight_decay else trainable
        return (jax.tree.map(lambda w, d: w - rate * d, trainable, direction), optimizer), None

    inputs = rates, observations, actions, jax.random.split(key, len(rates))
    (trainable, optimizer), _ = jax.lax.scan(update, (trainable, optimizer), inputs)
    return eqx.combine(trainable, fixed), optimizer


def measure_losses(
    objective: Objective,
    weights: Weights,
    observations: Sight,
    actions: Float[np.ndarray, "labels act"],
    seed: int,
) -> Float[np.ndarray, " labels"]:
    """Return the members' mean loss on each label."""
    noise = noise_for(np.full(len(actions), seed), np.arange(len(actions)))
    size = rows_per_call(len(actions), main_device(), heavy=bool(weights.encoders))
    (losses,) = map_rows(
        partial(_mean_losses, objective, weights), observations, actions, noise, size=size
    )
    return losses


@eqx.filter_jit
def _mean_losses(
    objective: Objective, weights: Weights, observations: Sight, actions: Array, noise: Array
) -> tuple[Array]:
    keys = jax.random.wrap_key_data(noise, impl="threefry2x32")
    targets = jax.vmap(weights.target)(observations, actions)
    rows = jax.vmap(weights.perceive)(observations), targets, keys
    return (across_members(_losses, weights.networks, objective, *rows).mean(0),)


def _losses(network: Any, objective: Objective, *rows: Array) -> Float[Array, " batch"]:
    return jax.vmap(lambda *row: objective(network, *row))(*rows)


def _decay(weights: Weights, factor: Array) -> Weights:
    """Shrink the matrices of linear layers alone."""

    def shrink(path: Any, array: Array) -> Array:
        # With the members' axis, a matrix has three.
        is_matrix = path[-1] == jax.tree_util.GetAttrKey("weight") and array.ndim > 2
        return factor * array if is_matrix else array

    return jax.tree.map_with_path(shrink, weights)


def _learned(weights: Weights) -> Any:
    """Mark the arrays that descend, which are all but the scaling's."""
    marks = jax.tree.map(eqx.is_inexact_array, weights)
    return eqx.tree_at(lambda marks: marks.scaling, marks, False)
