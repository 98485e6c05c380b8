"""Between the environment's units and the policies' own."""

from dataclasses import replace
from typing import NamedTuple, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import flatdim
from jaxtyping import Array, Bool, Float, Int

from fleetlearn.data.frames import ImageShape
from fleetlearn.policies.anchors import NO_ANCHOR, find_anchors
from fleetlearn.policies.angles import find_angles, wrap
from fleetlearn.policies.contract import Shape
from fleetlearn.policies.span import WideSpaces
from fleetlearn.policies.vision import FEATURES
from fleetlearn.robots.spaces import Spaces

_LINEAR_RANGE = 3.0
"""Past this many deviations an input grows only as its logarithm, so that none can explode."""
_NARROW_USE = 0.25
"""Labels that use less of an action's range than this are scaled by their own range."""
_STEP_DEVIATIONS = 4.0
"""An anchored action's unit, in deviations of its steps from the anchor."""
_DRIFT = 2.0
"""The factor by which labels may outgrow a scale before it is fitted again."""


class Moments(NamedTuple):
    """The mean and variance of all observations so far, but for their pictures."""

    rows: Float[np.ndarray, ""]
    mean: Float[np.ndarray, " obs"]
    variance: Float[np.ndarray, " obs"]

    @classmethod
    def of(cls, observations: Float[np.ndarray, "rows obs"]) -> Self:
        mean, variance = observations.mean(0, np.float64), observations.var(0, np.float64)
        return cls(np.array(float(len(observations))), mean, variance)

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(np.zeros(()), np.zeros(size), np.zeros(size))

    def including(self, observations: Float[np.ndarray, "rows obs"]) -> Self:
        new = self.of(observations)
        share, shift = new.rows / (self.rows + new.rows), new.mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * new.variance
        return type(self)(np.array(self.rows + new.rows), self.mean + share * shift, variance)


class Scaling(eqx.Module):
    choices: int | None = eqx.field(static=True)
    cameras: tuple[ImageShape, ...] = eqx.field(static=True)
    observation_mean: Float[Array, " obs"]
    observation_scale: Float[Array, " obs"]
    action_centre: Float[Array, " act"]
    action_scale: Float[Array, " act"]
    action_low: Float[Array, " act"]
    action_high: Float[Array, " act"]
    angles: Bool[Array, " obs"]
    """The entries that wrap round, which they then do opposite their mean."""
    anchors: Int[Array, " act"]
    """The observed entry from which each entry of an action is measured, or `NO_ANCHOR`."""

    @classmethod
    def fit(
        cls,
        spaces: Spaces,
        observations: Float[np.ndarray, "labels obs"],
        actions: Float[np.ndarray, "labels act"],
    ) -> Self:
        angles = find_angles(observations, shape_of(spaces).history)
        moments, turning = Moments.of(observations), observations[:, angles]
        moments.mean[angles] = np.angle(np.exp(1j * turning).mean(axis=0))
        moments.variance[angles] = np.square(wrap(turning - moments.mean[angles])).mean(axis=0)
        scaling = replace(cls.standardising(spaces, moments, actions), angles=jnp.asarray(angles))
        return scaling if spaces.choices else scaling._anchored(spaces, observations, actions)

    def _anchored(
        self,
        spaces: Spaces,
        observations: Float[np.ndarray, "labels obs"],
        actions: Float[np.ndarray, "labels act"],
    ) -> Self:
        # A chunk's later actions stray further, and keep the anchors of its first.
        horizon = spaces.horizon if isinstance(spaces, WideSpaces) else 1
        first_actions = actions[:, : actions.shape[1] // horizon]
        anchors = np.tile(find_anchors(observations, first_actions), horizon)
        if not (anchored := anchors != NO_ANCHOR).any():
            return self
        steps = actions - observations[:, anchors]
        unit = np.maximum(_STEP_DEVIATIONS * steps.std(axis=0), 1e-3 * self.action_scale)
        return replace(
            self,
            action_centre=jnp.where(anchored, steps.mean(axis=0), self.action_centre),
            action_scale=jnp.where(anchored, unit, self.action_scale),
            anchors=jnp.asarray(anchors),
        )

    @classmethod
    def standardising(
        cls,
        spaces: Spaces,
        moments: Moments,
        actions: Float[np.ndarray, "labels act"] | None = None,
    ) -> Self:
        """Without `actions`, they are scaled by the bounds of their space."""
        mean, deviation = moments.mean, np.sqrt(moments.variance)
        # A feature that has been constant, but for rounding, must not explode when it moves.
        constant = deviation <= 1e-6 * np.abs(mean) + 1e-12
        scale = np.where(constant, np.maximum(np.abs(mean), 1.0), deviation) / spaces.emphasis
        low, high = (bound.astype(np.float64) for bound in spaces.action_bounds)
        least, most = (low, high) if actions is None else (actions.min(0), actions.max(0))
        used = most - least
        narrow = (used > 1e-6 * np.abs(most)) & (used < _NARROW_USE * (high - low))
        centre = np.where(narrow, (least + most) / 2, (low + high) / 2)
        half_range = np.where(narrow, used, np.where(high > low, (high - low) / 2, 1.0))
        arrays = [jnp.asarray(a, jnp.float32) for a in (mean, scale, centre, half_range, low, high)]
        arrays += jnp.zeros(len(mean), bool), jnp.asarray(np.full(len(low), NO_ANCHOR))
        return cls(spaces.choices, spaces.cameras, *arrays)

    @classmethod
    def neutral(cls, spaces: Spaces) -> Self:
        return cls.standardising(spaces, Moments.empty(spaces.vector_size))

    def outgrown_by(self, newer: Self) -> bool:
        """Whether the labels that `newer` was fitted to no longer suit this scaling."""
        if not np.array_equal(newer.anchors, self.anchors):
            return True
        ratios = np.concatenate(
            [
                np.divide(newer.observation_scale, self.observation_scale),
                np.divide(newer.action_scale, self.action_scale),
            ]
        )
        shift = np.abs(np.subtract(newer.action_centre, self.action_centre)) / self.action_scale
        # A scale shrinks that much only when a constant starts to vary a little.
        return bool((ratios > _DRIFT).any() or (ratios < 0.1).any() or (shift > 0.25).any())

    def at(self, numbers: Float[Array, " obs"]) -> Self:
        """Return the scaling of the actions taken at this observation."""
        origin = jnp.append(numbers, 0.0)[self.anchors]  # NO_ANCHOR picks the zero.
        return replace(self, action_centre=self.action_centre + origin)

    def observation(self, flat: Float[Array, " obs"]) -> Float[Array, " obs"]:
        offset = flat - self.observation_mean
        standard = jnp.where(self.angles, wrap(offset), offset) / self.observation_scale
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
    features, discrete = FEATURES * len(spaces.cameras), spaces.choices is not None
    history = spaces.history if isinstance(spaces, WideSpaces) else 1
    return Shape(spaces.vector_size + features, flatdim(spaces.action), discrete, history, features)
