"""Where JAX computes: on a GPU if it finds one, which other processes may be using too."""

import os
from functools import cache
from typing import Any

import jax
import platformdirs
from jax.extend.backend import backends


def set_up() -> None:
    """Choose defaults where the user has not. JAX reads them when it first computes."""
    # Otherwise the first process takes three quarters of the card, and the next finds it full.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_path("fleetlearn") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@cache
def main_device() -> Any:
    return jax.local_devices()[0]


@cache
def nearest_device() -> Any:
    """Return the CPU, unless the user has ruled it out with JAX_PLATFORMS."""
    return jax.local_devices(backend="cpu")[0] if "cpu" in backends() else main_device()


def is_cpu(device: Any) -> bool:
    return device.platform == "cpu"
