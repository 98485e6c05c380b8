"""Importing MetaDrive on a server with no display, or saying why that cannot be done."""

import platform
from functools import cache
from importlib import metadata

from fleetlearn.errors import FleetlearnError
from fleetlearn.tasks.headless import Deferred, import_headless, install_command

VERSION = "0.4.3"
_INSTALL = install_command("metadrive", f"metadrive-simulator=={VERSION}")


def require_metadrive() -> None:
    """Refuse to go on unless the right MetaDrive is installed. This imports nothing."""
    try:
        found = metadata.version("metadrive-simulator")
    except metadata.PackageNotFoundError:
        raise FleetlearnError(
            f"MetaDrive is not installed. Python {platform.python_version()} is too new for its "
            f"pins, so a plain pip install picks an old release. Run: {_INSTALL}"
        ) from None
    if found != VERSION:
        raise FleetlearnError(
            f"MetaDrive {found} is installed, but the task is defined on {VERSION}. Run: {_INSTALL}"
        )


@cache
def import_metadrive() -> None:
    """Leave out seaborn, which would cost each worker time and memory."""
    require_metadrive()
    try:
        import_headless("metadrive", _Seaborn("seaborn"))
    except ImportError as error:
        raise FleetlearnError(f"MetaDrive cannot load: {error}. Run: {_INSTALL}") from error


class _Seaborn(Deferred):
    @staticmethod
    def color_palette(_name: str) -> list[tuple[float, float, float]]:
        """MetaDrive picks one of ten colours for every object, even if nothing is drawn."""
        return [(shade / 10,) * 3 for shade in range(10)]
