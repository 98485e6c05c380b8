"""Pictures of a Gymnasium environment, for people. Policies never see them."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import gymnasium as gym
import numpy as np
from jaxtyping import UInt8

Picture = UInt8[np.ndarray, "height width 3"]

_OPENING = threading.RLock()
"""An environment's own `render` may take it again."""
_UNDRAWABLE: set[type] = set()
"""The environments whose first picture failed. Trying OpenGL again can hang the process."""
_logger = logging.getLogger(__name__)


class Camera:
    """Renders the copies of one task, and gives up for good if one of them cannot draw."""

    def __init__(self) -> None:
        self._opened = self._broken = False

    def shoot(self, env: gym.Env) -> Picture | None:
        core = env.unwrapped
        modes = (*core.metadata.get("render_modes", ()), core.render_mode)
        if self._broken or "rgb_array" not in modes:
            return None
        if self._opened:
            picture = _render(env)
        else:
            with opening_graphics():
                picture = None if type(core) in _UNDRAWABLE else _render(env)
                if picture is None:
                    _UNDRAWABLE.add(type(core))
        self._opened, self._broken = True, picture is None
        return picture


@contextmanager
def opening_graphics() -> Iterator[None]:
    """Go quietly and in turn, as a server's robots are threads."""
    with _OPENING, warnings.catch_warnings(action="ignore"):
        yield


def _render(env: gym.Env) -> Picture | None:
    try:
        with _drawing(env.unwrapped):
            picture = np.asarray(env.render())
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise ValueError(f"it returned {picture.dtype} of shape {picture.shape}, not RGB")
    except Exception as error:
        # A missing package or OpenGL raises all kinds of things, and none should stop a fleet.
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
