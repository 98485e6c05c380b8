"""A first layer of sines. Away from the data two of them part ways, where ReLUs run on alike."""

import math

import equinox as eqx
import jax
from jaxtyping import PRNGKeyArray


def waves(inputs: int, width: int, *, key: PRNGKeyArray) -> eqx.nn.Linear:
    """Return the layer whose outputs are the sines' phases."""
    # The fewer the inputs, the finer the detail that the labels can pin down.
    gain = 1 + 3 / math.sqrt(inputs)
    return scaled(eqx.nn.Linear(inputs, width, key=key), gain)


def scaled(layer: eqx.nn.Linear, gain: float) -> eqx.nn.Linear:
    return jax.tree.map(lambda weights: weights * gain, layer)
