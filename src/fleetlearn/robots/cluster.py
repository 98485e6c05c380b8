"""Joining a Ray cluster that the user has started. Ray is imported only when one is named."""

import logging
import socket
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from fleetlearn.errors import FleetlearnError

_KNOCKING_SECONDS = 10.0


@contextmanager
def joining(address: str, runtime_env: dict[str, Any] | None = None) -> Iterator[None]:
    """Be connected to the cluster at `address`. A connection that the caller made is used as is."""
    if not find_spec("ray"):
        raise FleetlearnError("--cluster needs Ray. Run: pip install 'fleetlearn[ray]'")
    if address != "auto":
        _knock(address)
    import ray

    if ray.is_initialized():
        yield
        return
    try:
        try:
            ray.init(address, runtime_env=runtime_env, logging_level=logging.WARNING)
        except ray.exceptions.RuntimeEnvSetupError as error:
            raise FleetlearnError(
                f"Cannot send {Path.cwd()} to the cluster. List what the task does not need in a "
                f"file named .rayignore. Ray said: {error}"
            ) from error
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise FleetlearnError(
                f"Cannot join the cluster at {address}. Give the command on one of its nodes, "
                f"with its token. Ray said: {error}"
            ) from error
        yield
    finally:
        ray.shutdown()


def cores() -> list[str]:
    """Return a living node's id for each of its cores, with the nodes taking turns."""
    import ray

    nodes = [node for node in ray.nodes() if node["Alive"]]
    turns = [(i, n["NodeID"]) for n in nodes for i in range(int(n["Resources"].get("CPU", 0)))]
    if not turns:
        raise FleetlearnError("The cluster has no cores. Add a node with `ray start --address`.")
    return [node for _, node in sorted(turns)]


def last_words(error: Exception) -> str:
    """Return the cause from one of Ray's errors, which are pages long."""
    return textwrap.shorten(str(error).strip().rpartition("\n")[2], 160, placeholder=" ...")


def own_code(out: Path) -> dict[str, Any] | None:
    """Return what makes Ray copy the current folder to its nodes, if a module came from there."""
    here = Path.cwd()
    if not any(_came_from(here, *entry) for entry in list(sys.modules.items())):
        return None
    # Hidden files are where secrets are kept. To Ray, ".*" would match the folder itself.
    left_out = [".?*", f"/{out.resolve().relative_to(here, walk_up=True)}"]
    return {"working_dir": str(here), "excludes": left_out}


def _came_from(folder: Path, name: str, module: ModuleType) -> bool:
    place, file = folder.joinpath(*name.split(".")), getattr(module, "__file__", None)
    return file in (f"{place}.py", str(place / "__init__.py"))


def _knock(address: str) -> None:
    """Ray would try a wrong address for minutes, and takes some words to mean a new cluster."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise FleetlearnError(
            f"--cluster must be auto, or the HOST:PORT that `ray start` printed, not {address!r}."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _KNOCKING_SECONDS).close()
    except OSError as error:
        raise FleetlearnError(
            f"No cluster answers at {address} ({error}). Start one with `ray start --head`."
        ) from error
