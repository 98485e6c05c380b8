"""The network that gives one number for an observation, or for an observation and an action."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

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
        signal = observations @ self.weights[0][:size]
        if actions is not None:
            signal += actions @ self.weights[0][size:]
        return self._finish(signal, self.biases)[0]

    def trace(self, observations: Float[Array, "batch obs"]) -> Trace:
        def total(biases: list[Array]) -> tuple[Array, tuple[Array, list[Array]]]:
            values, features = self._finish(observations @ self.weights[0], biases)
            return values.sum(), (values, features)

        # With a bias for each row, the gradient holds each row's own slope at every layer.
        biases = [jnp.tile(bias, (len(observations), 1)) for bias in self.biases]
        slopes, (values, features) = jax.grad(total, has_aux=True)(biases)
        return Trace(self, values, [observations, *features], slopes)

    def _finish(self, signal: Array, biases: list[Array]) -> tuple[Array, list[Array]]:
        features = []
        for weight, bias in zip(self.weights[1:], biases, strict=False):
            features.append(self.activation(signal + bias))
            signal = features[-1] @ weight
        return (signal + biases[-1])[..., 0], features


class Trace(NamedTuple):
    """One pass forward and back, from which the gradient of any weighted sum of rows follows."""

    critic: Critic
    values: Float[Array, " batch"]
    inputs: list[Float[Array, "batch in"]]
    slopes: list[Float[Array, "batch out"]]

    def gradient(self, weights: Float[Array, " batch"]) -> Critic:
        slopes = [weights[:, None] * slope for slope in self.slopes]
        layers = [inputs.T @ slope for inputs, slope in zip(self.inputs, slopes, strict=True)]
        parts = layers, [slope.sum(axis=0) for slope in slopes]
        return eqx.tree_at(lambda critic: (critic.weights, critic.biases), self.critic, parts)

    def overlaps(self, weights: Float[Array, " first"]) -> Float[Array, " batch"]:
        """Return the dot product of each row's gradient with that of the first rows, weighted.

        It goes through the rows' Gram matrices, which are far smaller than a gradient.
        """
        count, layers = len(weights), list(zip(self.inputs, self.slopes, strict=True))
        *hidden, (features, _) = layers
        kernel = sum((x @ x[:count].T + 1) * (slope @ slope[:count].T) for x, slope in hidden)
        return kernel @ weights + features @ (weights @ features[:count]) + weights.sum()


Twins = tuple[Critic, Critic]


def twins(inputs: int, width: int, key: PRNGKeyArray) -> Twins:
    first, second = jax.random.split(key)
    return Critic(inputs, width, first), Critic(inputs, width, second)


def both(critics: Twins, *inputs: Array) -> Float[Array, "2 *rows"]:
    return jnp.stack([critic(*inputs) for critic in critics])
