"""Between the environment's units and the policies' own."""

from typing import Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import flatdim
from jaxtyping import Array, Float

from fleetlearn.policies.contract import Shape
from fleetlearn.robots.spaces import Spaces

_LINEAR_RANGE = 3.0
"""Past this many deviations an input grows only as its logarithm, so that none can explode."""
_NARROW_USE = 0.25
"""Labels that use less of an action's range than this are scaled by their own range."""
_DRIFT = 2.0
"""The factor by which labels may outgrow a scale before it is fitted again."""


class Scaling(eqx.Module):
    choices: int | None = eqx.field(static=True)
    observation_mean: Float[Array, " obs"]
    observation_scale: Float[Array, " obs"]
    action_centre: Float[Array, " act"]
    action_scale: Float[Array, " act"]
    action_low: Float[Array, " act"]
    action_high: Float[Array, " act"]

    @classmethod
    def fit(
        cls,
        spaces: Spaces,
        observations: Float[np.ndarray, "labels obs"],
        actions: Float[np.ndarray, "labels act"],
    ) -> Self:
        mean = observations.mean(axis=0, dtype=np.float64)
        deviation = observations.std(axis=0, dtype=np.float64)
        # A feature that has been constant, but for rounding, must not explode when it moves.
        constant = deviation <= 1e-6 * np.abs(mean) + 1e-12
        scale = np.where(constant, np.maximum(np.abs(mean), 1.0), deviation)
        low, high = (bound.astype(np.float64) for bound in spaces.action_bounds)
        least, most = actions.min(axis=0), actions.max(axis=0)
        used = most - least
        narrow = (used > 1e-6 * np.abs(most)) & (used < _NARROW_USE * (high - low))
        centre = np.where(narrow, (least + most) / 2, (low + high) / 2)
        half_range = np.where(narrow, used, np.where(high > low, (high - low) / 2, 1.0))
        arrays = (mean, scale, centre, half_range, low, high)
        return cls(spaces.choices, *(jnp.asarray(array, jnp.float32) for array in arrays))

    @classmethod
    def neutral(cls, spaces: Spaces) -> Self:
        return cls.fit(
            spaces, np.zeros((1, spaces.observation_size)), spaces.action_bounds[0][None]
        )

    def outgrown_by(self, newer: Self) -> bool:
        """Whether the labels that `newer` was fitted to no longer suit this scaling."""
        ratios = np.concatenate(
            [
                np.divide(newer.observation_scale, self.observation_scale),
                np.divide(newer.action_scale, self.action_scale),
            ]
        )
        shift = np.abs(np.subtract(newer.action_centre, self.action_centre)) / self.action_scale
        # A scale shrinks that much only when a constant starts to vary a little.
        return bool((ratios > _DRIFT).any() or (ratios < 0.1).any() or (shift > 0.25).any())

    def observation(self, flat: Float[Array, " obs"]) -> Float[Array, " obs"]:
        standard = (flat - self.observation_mean) / self.observation_scale
        excess = jnp.maximum(jnp.abs(standard) - _LINEAR_RANGE, 0.0)
        return jnp.clip(standard, -_LINEAR_RANGE, _LINEAR_RANGE) + jnp.sign(standard) * jnp.log1p(
            excess
        )

    def action(self, flat: Float[Array, " act"]) -> Float[Array, " scaled"]:
        if self.choices:
            return jnp.where(flat - self.action_low == jnp.arange(self.choices), 1.0, -1.0)
        return (flat - self.action_centre) / self.action_scale

    def flat_action(self, scaled: Float[Array, " scaled"]) -> Float[Array, " act"]:
        if self.choices:
            return self.action_low + scaled.argmax()
        flat = self.action_centre + self.action_scale * scaled
        return jnp.clip(flat, self.action_low, self.action_high)


def shape_of(spaces: Spaces) -> Shape:
    return Shape(spaces.observation_size, flatdim(spaces.action), spaces.choices is not None)
