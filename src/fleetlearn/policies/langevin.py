"""The IIFL paper's implicit policy: spectrally normalised energies, sampled by Langevin chains."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.policies.contract import Memory, Shape, across_members
from fleetlearn.policies.jeffreys import jeffreys_from_own_samples

Energy = Callable[[Float[Array, "n act"]], Float[Array, " n"]]

_POWER_ITERATIONS = 16


@dataclass(frozen=True)
class Sampler:
    """Langevin dynamics in [-1, 1], with a step size that falls from 0.1 to 1e-5."""

    noise: float
    """Chains settle at exp(−E / noise²)."""
    max_move: float

    def run(
        self, energy: Energy, start: Float[Array, "n act"], steps: int, key: PRNGKeyArray
    ) -> Float[Array, "n act"]:
        slope = jax.grad(lambda actions: energy(actions).sum())
        rates = 0.1 + (1e-5 - 0.1) * jnp.linspace(0, 1, steps) ** 2

        def move(actions: Array, step: tuple[Array, Array]) -> tuple[Array, None]:
            rate, kick = step
            change = self.noise * jnp.sqrt(2 * rate) * kick - rate * slope(actions)
            return jnp.clip(actions + jnp.clip(change, -self.max_move, self.max_move), -1, 1), None

        return jax.lax.scan(move, start, (rates, jax.random.normal(key, (steps, *start.shape))))[0]

    def draw(
        self, energy: Energy, shape: tuple[int, int], steps: int, key: PRNGKeyArray
    ) -> Float[Array, "n act"]:
        """Return the end points of chains that start uniformly."""
        start_key, noise_key = jax.random.split(key)
        start = jax.random.uniform(start_key, shape, minval=-1, maxval=1)
        return self.run(energy, start, steps, noise_key)


COLD = Sampler(noise=0.33, max_move=0.1)
"""The released sampler. It gathers at the modes, which suits acting and finding negatives."""
FAITHFUL = Sampler(noise=1.0, max_move=2.0)
"""Samples the policy itself, as the Jeffreys identity needs."""


class SpectralEnergy(eqx.Module):
    """An MLP on [observation, action], whose hidden layers each have a gain of at most 1."""

    hidden: list[eqx.nn.Linear]
    output: eqx.nn.Linear
    action_size: int = eqx.field(static=True)
    langevin_steps: int = eqx.field(static=True)
    observation_gain: float = eqx.field(static=True)

    def __init__(self, shape: Shape, sizes: "LangevinPolicy", *, key: PRNGKeyArray) -> None:
        widths = [shape.observation + shape.action, *[sizes.width] * sizes.depth, 1]
        layers = zip(pairwise(widths), jax.random.split(key, sizes.depth + 1), strict=True)
        *self.hidden, self.output = (eqx.nn.Linear(*fan, key=key) for fan, key in layers)
        self.action_size, self.langevin_steps = shape.action, sizes.steps
        self.observation_gain = sizes.observation_gain

    def __call__(self, observation: Float[Array, " obs"], *, for_chains: bool = False) -> Energy:
        """Return the energy over actions, with all done that does not depend on the action.

        `for_chains` gives up precision, and the gradient in the weights, for speed.
        """
        first, *weights = (layer.weight.T / _largest_gain(layer.weight) for layer in self.hidden)
        first_bias, *biases = (jnp.asarray(layer.bias) for layer in self.hidden)
        layers = [(_rough_layer if for_chains else _layer)(weight) for weight in weights]
        context = self.observation_gain * observation @ first[: len(observation)] + first_bias

        def energy(actions: Float[Array, "n act"]) -> Float[Array, " n"]:
            features = jax.nn.relu(context + actions @ first[len(observation) :])
            for layer, bias in zip(layers, biases, strict=True):
                features = jax.nn.relu(layer(features) + bias)
            return jax.vmap(self.output)(features)[:, 0]

        return energy


@dataclass(frozen=True, kw_only=True)
class LangevinPolicy:
    """Acts by the first model's lowest energy. The sizes default to the paper's."""

    width: int = 256
    depth: int = 6
    chains: int = 512
    """For each model."""
    steps: int = 50
    finalists: int = 16
    """The first model's best end points, which cold chains then take down to the modes."""
    observation_gain: float = 1.0
    """Spectral norms blur nearby observations together. A small network needs them spread out."""

    @property
    def members(self) -> int:
        return 2

    def network(self, shape: Shape, key: PRNGKeyArray) -> SpectralEnergy:
        return SpectralEnergy(shape, self, key=key)

    def decide(
        self,
        networks: SpectralEnergy,
        observation: Float[Array, " obs"],
        memory: Memory,
        key: PRNGKeyArray,
    ) -> tuple[Float[Array, " act"], Float[Array, ""]]:
        models = [jax.tree.map(partial(jnp.take, indices=i, axis=0), networks) for i in range(2)]
        first, second = (model(observation, for_chains=True) for model in models)
        faithful_key, cold_key = jax.random.split(key)
        shape = (self.chains, networks.action_size)
        samples, divergence = compare(first, second, shape, self.steps, faithful_key)
        finalists = samples[jnp.argsort(first(samples))[: self.finalists]]
        candidates = COLD.run(first, finalists, self.steps, cold_key)
        return candidates[first(candidates).argmin()], divergence

    def energies(
        self,
        networks: SpectralEnergy,
        observation: Float[Array, " obs"],
        actions: Float[Array, "n act"],
    ) -> Float[Array, "2 n"]:
        return across_members(lambda network: network(observation)(actions), networks)


def compare(
    first: Energy, second: Energy, shape: tuple[int, int], steps: int, key: PRNGKeyArray
) -> tuple[Float[Array, "chains act"], Float[Array, ""]]:
    """Return samples of the first model, and the Jeffreys divergence between the two."""
    # With the same noise for both, sampling error cancels where the models agree.
    samples = [FAITHFUL.draw(energy, shape, steps, key) for energy in (first, second)]
    energies = jnp.array([[energy(points) for points in samples] for energy in (first, second)])
    return samples[0], jeffreys_from_own_samples(energies)


def _layer(weight: Array) -> Callable[[Array], Array]:
    return lambda features: features @ weight


def _rough_layer(weight: Array) -> Callable[[Array], Array]:
    """Multiply in bfloat16, whose error is far below the noise that a chain gets anyway."""
    # A transpose inside a product would lose the fast kernel, so it is made once, here.
    there, back = jax.lax.optimization_barrier([w.astype(jnp.bfloat16) for w in (weight, weight.T)])

    def multiply(rows: Array, matrix: Array) -> Array:
        return jnp.matmul(rows.astype(jnp.bfloat16), matrix, preferred_element_type=jnp.float32)

    @jax.custom_gradient
    def layer(features: Array) -> tuple[Array, Callable[[Array], Array]]:
        return multiply(features, there), lambda slope: multiply(slope, back)

    return layer


def _largest_gain(weight: Float[Array, "out in"]) -> Float[Array, ""]:
    """Find the largest singular value by power iteration, afresh, so that no state is kept."""
    fixed = jax.lax.stop_gradient(weight)

    def refine(_: int, vector: Array) -> Array:
        vector = fixed.T @ (fixed @ vector)
        return vector / jnp.linalg.norm(vector)

    direction = jax.lax.fori_loop(0, _POWER_ITERATIONS, refine, jnp.ones(weight.shape[1]))
    return jnp.linalg.norm(weight @ direction)
