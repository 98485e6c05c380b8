"""Diffusion Policy (Chi et al., 2023): an action is what is left when noise is taken away.

On the cosine schedule a noisy action is x = a·cos φ + ε·sin φ, for an angle φ from 0 to π/2. The
network predicts v = ε·cos φ − a·sin φ, which gives both a and ε, and unlike ε alone stays well
conditioned in a few large steps (Salimans and Ho, 2022).
"""

import math
from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.policies.contract import Memory, Shape, across_members
from fleetlearn.policies.residual import Residual

Action = Float[Array, " act"]

GAIN = 4.0
"""Actions are enlarged by this against the noise, or the last step would blur close modes."""

_HARMONICS = np.arange(1, 9, dtype=np.float32)


class Denoiser(eqx.Module):
    trunk: Residual
    entry: eqx.nn.Linear

    def __init__(self, shape: Shape, width: int, depth: int, *, key: PRNGKeyArray) -> None:
        trunk_key, entry_key = jax.random.split(key)
        self.trunk = Residual(shape.observation, shape.action, width, depth, key=trunk_key)
        self.entry = eqx.nn.Linear(shape.action + len(_HARMONICS), width, key=entry_key)

    def observe(self, observation: Float[Array, " obs"]) -> Float[Array, " width"]:
        return self.trunk.observe(observation)

    def __call__(
        self, context: Float[Array, " width"], noisy: Action, angle: Float[Array, ""]
    ) -> Action:
        return self.trunk(context + self.entry(jnp.append(noisy, jnp.cos(_HARMONICS * angle))))


@dataclass(frozen=True, kw_only=True)
class DiffusionPolicy:
    """Two models denoise one action together, by deterministic steps (Song et al., 2021).

    The uncertainty is the divergence between their processes along that path,
    ½ ∫ ‖â₁ − â₂‖² d(cot² φ). Models that hold the same two modes agree on the way to either.
    """

    width: int = 128
    depth: int = 3
    steps: int = 10

    @property
    def members(self) -> int:
        return 2

    def network(self, shape: Shape, key: PRNGKeyArray) -> Denoiser:
        return Denoiser(shape, self.width, self.depth, key=key)

    def decide(
        self,
        networks: Denoiser,
        observation: Float[Array, " obs"],
        memory: Memory,
        key: PRNGKeyArray,
    ) -> tuple[Action, Float[Array, ""]]:
        contexts = across_members(lambda network: network.observe(observation), networks)
        stride = math.pi / 2 / self.steps
        angles = np.linspace(math.pi / 2, stride, self.steps, dtype=np.float32)

        def denoise(noisy: Action, angle: Array) -> tuple[Action, Array]:
            turns = eqx.filter_vmap(lambda net, seen: net(seen, noisy, angle))(networks, contexts)
            gap = jnp.square(jnp.sin(angle) * (turns[0] - turns[1])).sum()
            return math.cos(stride) * noisy - math.sin(stride) * turns.mean(axis=0), gap

        noise = jax.random.normal(key, memory.previous_action.shape)
        action, gaps = jax.lax.scan(denoise, noise, jnp.asarray(angles))
        clarity_gained = np.diff(np.tan(angles) ** -2, prepend=0).astype(np.float32)
        return action / GAIN, 0.5 * gaps @ clarity_gained
