"""Importing MuJoCo when a task first needs it, or saying why that cannot be done."""

import importlib
import os
from typing import Any

from fleetlearn.errors import FleetlearnError

_INSTALL = "pip install 'fleetlearn[mujoco]'"
OPENGL_ADVICE = (
    "On a server, install OSMesa (apt install libosmesa6) and set MUJOCO_GL=osmesa; with a GPU, "
    "set MUJOCO_GL=egl."
)


def import_mujoco() -> Any:
    """Return the `mujoco` module, with `mujoco.batch` loaded."""
    try:
        mujoco = importlib.import_module("mujoco")
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "mujoco":
            raise FleetlearnError(f"MuJoCo is not installed. Run: {_INSTALL}") from None
        # MuJoCo loads the OpenGL library that this names even if nothing is ever drawn.
        if backend := os.environ.get("MUJOCO_GL"):
            raise FleetlearnError(
                f"MuJoCo cannot load with MUJOCO_GL={backend}: {error}. Unset it to run without "
                f"pictures. {OPENGL_ADVICE}"
            ) from error
        raise FleetlearnError(f"MuJoCo cannot load: {error}. Run: {_INSTALL}") from error
    try:
        importlib.import_module("mujoco.batch")
    except ImportError:
        raise FleetlearnError(
            f"MuJoCo {mujoco.__version__} is too old to step robots in batches. Run: {_INSTALL}"
        ) from None
    return mujoco
