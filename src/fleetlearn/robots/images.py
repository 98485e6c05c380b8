"""Which Box spaces are pictures, and their pixels as bytes in height, width, channel order."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from jaxtyping import Float

from fleetlearn.data.frames import ImageShape

_LEAST_SIDE = 16
_MOST_CHANNELS = 15


def image_shape(space: Any) -> ImageShape | None:
    """A picture is a Box from 0 to 1 or 255, with channels first, last or absent."""
    if not isinstance(space, Box) or len(space.shape) not in (2, 3):
        return None
    height, width, channels = _channels_last(np.broadcast_to(0, (1, *space.shape))).shape[1:]
    if min(height, width) < _LEAST_SIDE or not 0 < channels <= _MOST_CHANNELS:
        return None
    top = space.high.flat[0]
    bounded = top in (1, 255) and (space.high == top).all() and not space.low.any()
    return (height, width, channels) if bounded else None


def pixels(space: Box, images: Float[np.ndarray, "batch ..."]) -> Float[np.ndarray, "batch pixels"]:
    """Return whole numbers from 0 to 255."""
    top = float(space.high.flat[0])
    if images.size and not 0 <= images.min() <= images.max() <= top:
        raise ValueError(
            f"has pixels from {images.min():g} to {images.max():g}, but its space has 0 to {top:g}"
        )
    return (_channels_last(images) * (255 / top)).round().reshape(len(images), space.low.size)


def _channels_last(images: np.ndarray) -> np.ndarray:
    if images.ndim == 3:
        return images[..., None]
    return np.moveaxis(images, 1, -1) if images.shape[1] < images.shape[3] else images
