"""The proposals q(a|s) of the fast energy policy: distributions that are easy to draw from."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray


class GaussianMixture(eqx.Module):
    """A mixture of Gaussians with diagonal covariance."""

    log_weights: Float[Array, " components"]
    means: Float[Array, "components act"]
    scales: Float[Array, "components act"]

    @property
    def peaks(self) -> Float[Array, "components act"]:
        return self.means

    def log_density(self, actions: Float[Array, "n act"]) -> Float[Array, " n"]:
        # The many actions go on the last axis, which is the one that a CPU vectorises.
        z = (actions.T - self.means[:, :, None]) * (1 / self.scales)[:, :, None]
        heights = self.log_weights - jnp.log(self.scales * math.sqrt(2 * math.pi)).sum(axis=1)
        return jax.nn.logsumexp(heights[:, None] - 0.5 * (z * z).sum(axis=1), axis=0)

    def sample(self, count: int, key: PRNGKeyArray) -> Float[Array, "count act"]:
        """Draw in mirrored pairs, spread evenly over the components: less noise, less work."""
        size = self.means.shape[1]
        noise = jax.random.normal(key, (count // 2 * size + 1,))
        # JAX's own `ndtr` splits a float into its bits, which an ONNX file cannot do.
        uniform = (1 + jax.lax.erf(noise[0] / math.sqrt(2))) / 2
        chosen = _stratified(self.log_weights, count // 2, uniform)
        centres = chosen @ self.means
        offsets = (chosen @ self.scales) * noise[1:].reshape(-1, size)
        return jnp.concatenate([centres + offsets, centres - offsets])


class Categorical(eqx.Module):
    """A distribution over Discrete actions, each written as +1 at the choice and -1 elsewhere."""

    log_weights: Float[Array, " choices"]

    @property
    def peaks(self) -> Float[Array, "choices choices"]:
        return 2 * jnp.eye(len(self.log_weights)) - 1

    def log_density(self, actions: Float[Array, "n choices"]) -> Float[Array, " n"]:
        return (actions + 1) / 2 @ self.log_weights

    def sample(self, count: int, key: PRNGKeyArray) -> Float[Array, "count choices"]:
        return 2 * _stratified(self.log_weights, count, jax.random.uniform(key)) - 1


def _stratified(
    log_weights: Float[Array, " k"], count: int, offset: Float[Array, ""]
) -> Float[Array, "count k"]:
    """Pick one-hot rows at `count` evenly spaced quantiles, shifted by `offset` in [0, 1]."""
    quantiles = (jnp.arange(count) + offset) / count
    picks = (quantiles[:, None] > jnp.cumsum(jnp.exp(log_weights))[:-1]).sum(axis=1)
    return jax.nn.one_hot(picks, len(log_weights))
