"""Pictures of a Gymnasium environment, for people. Policies never see them."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import gymnasium as gym
import numpy as np
from jaxtyping import UInt8

Picture = UInt8[np.ndarray, "height width 3"]

_logger = logging.getLogger(__name__)


class Camera:
    """Renders the copies of one task, and gives up for good if one of them cannot draw."""

    def __init__(self) -> None:
        self._broken = False

    def shoot(self, env: gym.Env) -> Picture | None:
        core = env.unwrapped
        modes = (*core.metadata.get("render_modes", ()), core.render_mode)
        if self._broken or "rgb_array" not in modes:
            return None
        try:
            with _drawing(core), warnings.catch_warnings(action="ignore"):
                picture = np.asarray(env.render())
            if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
                raise ValueError(f"it returned {picture.dtype} of shape {picture.shape}, not RGB")
        except Exception as error:
            # A missing package or OpenGL raises all kinds of things, and none should stop a fleet.
            self._broken = True
            _logger.warning("There will be no pictures, as the task's render failed: %s", error)
            return None
        return picture


@contextmanager
def _drawing(core: gym.Env) -> Iterator[None]:
    """Set the mode for one call only, as some environments draw in every step while it is set."""
    if (mode := core.render_mode) == "rgb_array":
        yield
        return
    core.render_mode = "rgb_array"
    try:
        yield
    finally:
        core.render_mode = mode
