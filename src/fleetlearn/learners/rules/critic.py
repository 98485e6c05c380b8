"""The network that gives one number for an observation, or for an observation and an action."""

from collections.abc import Callable
from itertools import pairwise

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray


class Critic(eqx.Module):
    """Two hidden layers. It takes whole batches, so several sets of actions can share one pass."""

    weights: list[Float[Array, "in out"]]
    biases: list[Float[Array, " out"]]
    activation: Callable[[Array], Array] = eqx.field(static=True)

    def __init__(
        self,
        inputs: int,
        width: int,
        key: PRNGKeyArray,
        activation: Callable[[Array], Array] = jax.nn.relu,
    ) -> None:
        fans = zip(pairwise([inputs, width, width, 1]), jax.random.split(key, 3), strict=True)
        layers = [eqx.nn.Linear(*fan, key=key) for fan, key in fans]
        self.weights = [layer.weight.T for layer in layers]
        self.biases = [jnp.asarray(layer.bias) for layer in layers]
        self.activation = activation

    def __call__(
        self,
        observations: Float[Array, "batch obs"],
        actions: Float[Array, "*sets batch act"] | None = None,
    ) -> Float[Array, "*sets batch"]:
        size = observations.shape[1]
        signal = observations @ self.weights[0][:size] + self.biases[0]
        if actions is not None:
            signal += actions @ self.weights[0][size:]
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            signal = self.activation(signal) @ weight + bias
        return signal[..., 0]


Twins = tuple[Critic, Critic]


def twins(inputs: int, width: int, key: PRNGKeyArray) -> Twins:
    first, second = jax.random.split(key)
    return Critic(inputs, width, first), Critic(inputs, width, second)


def both(critics: Twins, *inputs: Array) -> Float[Array, "2 *rows"]:
    return jnp.stack([critic(*inputs) for critic in critics])
