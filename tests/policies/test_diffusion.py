"""The sampler, with the exact denoisers of two Gaussians in place of networks."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fleetlearn.policies.contract import Memory
from fleetlearn.policies.diffusion import GAIN, DiffusionPolicy

DEVIATION = 0.3


class ExactDenoiser(eqx.Module):
    mean: jax.Array

    def observe(self, observation):
        return observation

    def __call__(self, context, noisy, angle):
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        mean, variance = GAIN * self.mean, (GAIN * DEVIATION) ** 2
        surprise = (noisy - cos * mean) / (cos**2 * variance + sin**2)
        action, noise = mean + cos * variance * surprise, sin * surprise
        return cos * noise - sin * action


def sample(means):
    def decide(key):
        memory = Memory(jnp.zeros(1), jnp.array(False))
        networks = ExactDenoiser(jnp.array(means)[:, None])
        return DiffusionPolicy(steps=400).decide(networks, jnp.zeros(1), memory, key)

    return jax.jit(jax.vmap(decide))(jax.random.split(jax.random.key(0), 4000))


def test_denoising_draws_from_the_distribution():
    actions, divergences = sample([0.4, 0.4])

    np.testing.assert_allclose([actions.mean(), actions.std()], [0.4, DEVIATION], atol=0.015)
    assert not divergences.any()


def test_the_uncertainty_is_the_divergence_of_the_two_gaussians():
    _, divergences = sample([0.1, 0.6])

    assert divergences.mean() == pytest.approx(0.5 * (0.5 / DEVIATION) ** 2, rel=0.03)
