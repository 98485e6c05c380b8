"""One numbered, trained policy, and the compiled call with which it decides for a fleet."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32
from numpy.typing import ArrayLike

from fleetlearn.data.files import pack_arrays, read_arrays, reading, write_atomically
from fleetlearn.policies.batching import map_rows, rows_per_call
from fleetlearn.policies.contract import Memory, Policy
from fleetlearn.policies.devices import is_cpu, main_device, nearest_device
from fleetlearn.policies.langevin import LangevinPolicy
from fleetlearn.policies.span import PLAIN, Span
from fleetlearn.policies.vision import Sight
from fleetlearn.policies.weights import Weights, fill_arrays, initial_weights, name_arrays
from fleetlearn.robots.spaces import Spaces

_FEW_ROWS = 32
"""A small network has decided for so many on the CPU before a GPU would have answered."""


@dataclass(frozen=True, kw_only=True)
class PolicyVersion:
    """Works on flat observations and actions, in the environment's units and its span's spaces."""

    policy: Policy
    weights: Weights
    threshold: float = float("inf")
    """The uncertainty at which a robot asks for help."""
    number: int = 0
    tick: int = 0
    """The fleet step at which it was published."""
    span: Span = PLAIN

    def decide(
        self,
        observations: Float[np.ndarray, "robots obs"] | Sight,
        previous_actions: Float[np.ndarray, "robots act"],
        noise: UInt32[np.ndarray, "robots 2"],
        *,
        with_uncertainty: bool = True,
    ) -> tuple[Float[np.ndarray, "robots act"], Float[np.ndarray, " robots"]]:
        """Return actions and uncertainties. A previous action of NaN starts an episode."""
        device = self.device_for(len(noise))
        actions, uncertainties = map_rows(
            self._decision(device, with_uncertainty),
            *(self._see(observations), previous_actions, noise),
            size=rows_per_call(len(noise), device, heavy=self._is_heavy),
        )
        return actions, uncertainties

    def device_for(self, robots: int) -> Any:
        """Return the device that decides for so many robots at once."""
        return main_device() if self._is_heavy or robots > _FEW_ROWS else nearest_device()

    def energies(
        self, observation: Float[np.ndarray, " obs"], actions: Float[np.ndarray, "n act"]
    ) -> Float[np.ndarray, "members n"] | None:
        """Return each member's energy at these actions, or None if single steps have none."""
        if not (hasattr(self.policy, "energies") and self.span.is_plain):
            return None
        return np.asarray(
            _energies(self.policy, self.weights, self._see(observation[None]), actions)
        )

    def save(self, path: Path) -> None:
        labels = {"threshold": self.threshold, "number": self.number, "tick": self.tick}
        write_atomically(path, pack_arrays(name_arrays(self.weights) | labels | vars(self.span)))

    @classmethod
    def load(cls, path: Path, policy: Policy, spaces: Spaces) -> Self:
        arrays = read_arrays(path)
        with reading(path):
            span = Span(arrays["history"].item(), arrays["chunk"].item())
        template = initial_weights(policy, span.widen(spaces), seed=0)
        with reading(path):
            if not all(np.isfinite(arrays[name]).all() for name in name_arrays(template)):
                raise ValueError("a weight is not finite")
            labels = {name: arrays[name].item() for name in ("threshold", "number", "tick")}
            return cls(policy=policy, weights=fill_arrays(template, arrays), span=span, **labels)

    def _see(self, given: np.ndarray | Sight) -> Sight:
        return given if isinstance(given, Sight) else Sight.of(given, self.weights.scaling.cameras)

    @property
    def _is_heavy(self) -> bool:
        return bool(self.weights.encoders) or isinstance(self.policy, LangevinPolicy)

    @cached_property
    def _decision(self) -> Callable[[Any, bool], Callable[..., Any]]:
        # Flattening the modules once, not in every call, saves as long as a decision takes.
        return cache(partial(_bind, self.policy, self.weights))


def noise_for(episode_seeds: ArrayLike, steps: ArrayLike) -> UInt32[np.ndarray, "robots 2"]:
    """Return the random key of each robot's step."""
    return np.array([episode_seeds, steps], np.uint32).T


def decide_one(
    policy: Policy,
    weights: Weights,
    sight: Sight,
    previous: Float[Array, " act"],
    noise: UInt32[Array, " 2"],
) -> tuple[Float[Array, " act"], Float[Array, ""]]:
    """One robot's action and uncertainty, in the environment's units."""
    scaling, has_previous = weights.scaling.at(sight.numbers), ~jnp.isnan(previous[0])
    memory = Memory(jnp.where(has_previous, scaling.action(previous), 0.0), has_previous)
    key = jax.random.wrap_key_data(noise, impl="threefry2x32")
    action, uncertainty = policy.decide(weights.networks, weights.perceive(sight), memory, key)
    # An uncertainty that overflowed is the highest.
    return scaling.flat_action(action), jnp.nan_to_num(uncertainty, nan=jnp.inf)


def _bind(
    policy: Policy, weights: Weights, device: Any, with_uncertainty: bool
) -> Callable[..., Any]:
    leaves, structure = jax.tree.flatten(weights)
    arrays, constants = eqx.partition(leaves, eqx.is_array)
    # A GPU would round each factor to 10 bits, and so act otherwise than a CPU or an export does.
    precision = None if is_cpu(device) else "float32"
    compiled = _compile(policy, structure, tuple(constants), precision, with_uncertainty)
    return partial(compiled, jax.device_put(arrays, device))


@cache
def _compile(
    policy: Policy,
    structure: Any,
    constants: tuple[Any, ...],
    precision: str | None,
    with_uncertainty: bool,
) -> Callable[..., Any]:
    def decide(arrays: list[Any], sight: Sight, previous: Array, noise: Array) -> Any:
        weights = structure.unflatten(eqx.combine(arrays, list(constants)))
        with jax.default_matmul_precision(precision):
            action, uncertainty = decide_one(policy, weights, sight, previous, noise)
        # Left unused, the uncertainty is compiled away.
        return action, uncertainty if with_uncertainty else jnp.nan

    return jax.jit(jax.vmap(decide, in_axes=(None, 0, 0, 0)))


@eqx.filter_jit
def _energies(policy: Any, weights: Weights, sight: Sight, actions: Any) -> Array:
    scaled = jax.vmap(weights.scaling.at(sight.numbers[0]).action)(actions)
    return policy.energies(weights.networks, jax.vmap(weights.perceive)(sight)[0], scaled)
