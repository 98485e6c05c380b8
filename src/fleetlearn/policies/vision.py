"""The encoders that turn a camera's picture into a few numbers, for every kind of policy."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt8

from fleetlearn.data.frames import ImageShape, split_images

_LONGEST_SIDE = 96
_PATCH = 4
_WIDTH = 16
_KEYPOINTS = 16
FEATURES = 2 * _KEYPOINTS

_LONGEST_MASK_SIDE = 21
_MASK_PACE = 0.2
"""Slows the projection's learning, since thousands of its inputs push a feature the same way."""

_MAX_SHIFT = 2
_MAX_TINT = 0.15


class Sight(NamedTuple):
    """Observations as a learner stores them and a compiled call takes them."""

    numbers: Any
    images: tuple[Any, ...] = ()
    """Bytes, for each camera."""

    @classmethod
    def of(cls, flat: Float[np.ndarray, "rows obs"], cameras: Sequence[ImageShape]) -> Self:
        if not cameras:
            return cls(flat)
        numbers, images = split_images(flat, cameras)
        return cls(numbers, tuple(map(_shrink, images)))


class Encoder(eqx.Module):
    """A convolution and a separable one, then where each of 16 maps peaks (Levine et al., 2016)."""

    patches: Float[Array, "patch width"]
    neighbours: Float[Array, "3 3 width"]
    mixing: Float[Array, "width width"]
    biases: Float[Array, "2 width"]
    maps: Float[Array, "width keypoints"]

    def __init__(self, channels: int, *, key: PRNGKeyArray) -> None:
        keys, draw = jax.random.split(key, 4), jax.nn.initializers.lecun_uniform()
        self.patches = draw(keys[0], (_PATCH**2 * channels, _WIDTH))
        self.neighbours = draw(keys[1], (9, _WIDTH)).reshape(3, 3, _WIDTH)
        self.mixing = draw(keys[3], (_WIDTH, _WIDTH))
        self.biases = jnp.zeros((2, _WIDTH))
        self.maps = draw(keys[2], (_WIDTH, _KEYPOINTS))

    def __call__(
        self, image: UInt8[Array, "h w c"], key: PRNGKeyArray | None = None
    ) -> Float[Array, " features"]:
        """With a key, the picture is first augmented."""
        rows, columns = (side // _PATCH for side in image.shape[:2])
        light = image / 255 if key is None else _augment(image, key)
        # Patches do not overlap, so a matrix product does, and is three times as fast.
        tiles = light.reshape(rows, _PATCH, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
        sums = tiles @ self.patches
        local = jax.nn.relu(2 * (sums - sums.mean(axis=0)) + self.biases[0])
        # Inside a loop of updates, XLA's own convolution is eight times slower on a CPU.
        padded = jnp.pad(local.reshape(rows, columns, -1), ((1, 1), (1, 1), (0, 0)))
        shifts = np.ndindex(3, 3)
        around = sum(
            padded[i : i + rows, j : j + columns] * self.neighbours[i, j] for i, j in shifts
        )
        wider = local + jax.nn.relu(jnp.reshape(around, local.shape) @ self.mixing + self.biases[1])
        # Maps that start flat can all settle on the largest thing, and never find a small one.
        attention = jax.nn.softmax(8 * wider @ self.maps, axis=0)
        places = np.mgrid[-2 : 2 : rows * 1j, -2 : 2 : columns * 1j].reshape(2, -1)
        return jnp.matmul(places, attention).ravel()


class MaskEncoder(eqx.Module):
    """A projection of a map round the robot, in which each place has a meaning of its own.

    It augments nothing, since a shift of the map changes the right action.
    """

    projection: Float[Array, "cells features"]

    def __init__(self, shape: ImageShape, *, key: PRNGKeyArray) -> None:
        cells = math.prod(_small_shape(shape))
        self.projection = jax.nn.initializers.lecun_uniform()(key, (cells, FEATURES)) / _MASK_PACE

    def __call__(
        self, image: UInt8[Array, "h w c"], key: PRNGKeyArray | None = None
    ) -> Float[Array, " features"]:
        return image.ravel() @ self.projection * (_MASK_PACE / 255)


def encoder_for(shape: ImageShape, key: PRNGKeyArray) -> Encoder | MaskEncoder:
    return MaskEncoder(shape, key=key) if _is_masks(shape) else Encoder(shape[2], key=key)


def _is_masks(shape: ImageShape) -> bool:
    """A photograph has at most four channels, or is a stack of RGB frames."""
    return shape[2] > 4 and shape[2] % 3 > 0


def _small_shape(shape: ImageShape) -> ImageShape:
    """Masks can be coarse, as the share of a cell that one covers still says where its edge is."""
    height, width = (
        min(side, _LONGEST_MASK_SIDE)
        if _is_masks(shape)
        else min(side // _PATCH * _PATCH, _LONGEST_SIDE)
        for side in shape[:2]
    )
    return height, width, shape[2]


def _augment(image: UInt8[Array, "h w c"], key: PRNGKeyArray) -> Float[Array, "h wc"]:
    """Shift and tint it a little. No flip or turn is safe, since they change the right action."""
    (height, width, channels), (shift_key, tint_key) = image.shape, jax.random.split(key)
    down, right = jax.random.randint(shift_key, (2,), 0, 2 * _MAX_SHIFT + 1)
    padded = jnp.pad(image, ((_MAX_SHIFT,) * 2, (_MAX_SHIFT,) * 2, (0, 0)), mode="edge")
    # A CPU vectorises the last axis, and a few channels would make a short one.
    lines = padded.reshape(len(padded), -1)
    shifted = jax.lax.dynamic_slice(lines, (down, right * channels), (height, width * channels))
    tint = jax.random.uniform(tint_key, (channels,), minval=-_MAX_TINT, maxval=_MAX_TINT)
    return shifted * jnp.tile((1 + tint) / 255, width)


def _shrink(images: Float[np.ndarray, "rows h w c"]) -> UInt8[np.ndarray, "rows y x c"]:
    """Average neighbouring pixels, down to the size that the encoder takes."""
    _, height, width, channels = images.shape
    for axis, small in enumerate(_small_shape((height, width, channels))[:2], start=1):
        if (side := images.shape[axis]) != small:
            edges = np.linspace(0, side, small + 1).astype(int)
            lengths = np.diff(edges).astype(np.float32).reshape(-1, *[1] * (3 - axis))
            images = np.add.reduceat(images, edges[:-1], axis) / lengths
    return images.round().astype(np.uint8)
