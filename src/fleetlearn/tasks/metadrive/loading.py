"""Importing MetaDrive on a server with no display, or saying why that cannot be done."""

import importlib
import os
import sys
from functools import cache
from importlib import metadata
from types import ModuleType
from typing import Any

from fleetlearn.errors import FleetlearnError

VERSION = "0.4.3"
_INSTALL = "pip install 'fleetlearn[metadrive]'"


def require_metadrive() -> None:
    """Refuse to go on unless the right MetaDrive is installed. This imports nothing."""
    if tuple(sys.version_info) >= (3, 12):
        raise FleetlearnError(
            f"Python {sys.version_info[0]}.{sys.version_info[1]} is too new for MetaDrive "
            f"{VERSION}, which needs Python below 3.12. Make an environment with Python 3.11, "
            f"and run there: {_INSTALL}"
        )
    try:
        found = metadata.version("metadrive-simulator")
    except metadata.PackageNotFoundError:
        raise FleetlearnError(f"MetaDrive is not installed. Run: {_INSTALL}") from None
    if found != VERSION:
        raise FleetlearnError(
            f"MetaDrive {found} is installed, but the task is defined on {VERSION}. Run: {_INSTALL}"
        )


@cache
def import_metadrive() -> None:
    """Import MetaDrive without the libraries that it needs only for drawing.

    OpenCV cannot load where libGL is missing, and seaborn costs each worker time and memory.
    MetaDrive gets stand-ins, which load the real thing if it ever does draw.
    """
    require_metadrive()
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    stand_ins = (_Deferred("cv2"), _Seaborn("seaborn"))
    lent = {module.__name__: module for module in stand_ins if module.__name__ not in sys.modules}
    sys.modules.update(lent)
    try:
        importlib.import_module("metadrive")
    except ImportError as error:
        raise FleetlearnError(f"MetaDrive cannot load: {error}. Run: {_INSTALL}") from error
    finally:
        for name in lent:
            del sys.modules[name]


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(importlib.import_module(self.__name__), name)


class _Seaborn(_Deferred):
    @staticmethod
    def color_palette(_name: str) -> list[tuple[float, float, float]]:
        """MetaDrive picks one of ten colours for every object, even if nothing is drawn."""
        return [(shade / 10,) * 3 for shade in range(10)]
