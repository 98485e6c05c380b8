"""What code is installed here, so that results of different code are never mixed."""

import hashlib
import platform
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path

from fleetlearn.errors import FleetlearnError

_INSTALLERS = "pip", "setuptools", "uv", "wheel"


@cache
def source_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sources)).hexdigest()


@cache
def installation() -> Mapping[str, str]:
    """Return the version of Python, of our source and of every package, by name."""
    # Of two copies of a package, the first on the path is the one that is imported.
    listed = reversed([package.metadata for package in metadata.distributions()])
    packages = {one["Name"]: one["Version"] for one in listed if "Name" in one}
    versions = {name: version for name, version in packages.items() if name not in _INSTALLERS}
    return {
        "Python": platform.python_version(),
        "fleetlearn source": source_digest()[:12],
    } | versions


def require_installation(wanted: Mapping[str, str]) -> None:
    """Refuse to work for a driver with other versions. A package that only one has is no matter."""
    found = installation()
    if names := [name for name in wanted if found.get(name, wanted[name]) != wanted[name]]:
        differences = "; ".join(f"{name} {found[name]}, not {wanted[name]}" for name in names)
        raise FleetlearnError(
            f"The node {platform.node()} has other code than the machine that gave the command: "
            f"{differences}. Install the same on every node."
        )
