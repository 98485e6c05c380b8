"""Finding CARLA's servers and borrowing one. A server has one clock, so it serves one robot."""

import logging
import os
import re
from contextlib import ExitStack, closing, suppress
from typing import Any, NamedTuple
from urllib.parse import quote

import filelock
import platformdirs

from fleetlearn.errors import FleetlearnError
from fleetlearn.tasks.carla.link import ClientError, Link

LOCKS = platformdirs.user_cache_path("fleetlearn") / "carla"
_logger = logging.getLogger(__name__)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def addresses() -> list[Address]:
    host = os.environ.get("CARLA_HOST") or "127.0.0.1"
    ports = os.environ.get("CARLA_PORT") or "2000"
    words = [word.strip() for word in ports.split(",")]
    if not all(word.isdecimal() and 0 < int(word) < 2**16 for word in words):
        raise FleetlearnError(
            f"CARLA_PORT is {ports!r}. Give a port such as 2000, or several, such as 2000,2010."
        )
    return [Address(host, port) for port in dict.fromkeys(map(int, words))]


def too_few(problem: str) -> FleetlearnError:
    return FleetlearnError(
        f"{problem} Each robot needs a CARLA server of its own. Use fewer --robots, or start more "
        "servers with -carla-rpc-port and list them all, as in CARLA_PORT=2000,2010."
    )


class Server:
    """Checks at once that every listed server answers, but borrows one only in `take`.

    A run keeps its robots open, though unused, while others collect the demonstrations.
    """

    def __init__(self) -> None:
        self._addresses = addresses()
        self._found: dict[str, Any] | None = None
        """The settings of the server that we have borrowed."""
        self._locks = ExitStack()
        self._link = Link()
        try:
            for address in self._addresses:
                self._connect(address)
        except BaseException:
            self.close()
            raise

    def take(self, town: str, step_seconds: float) -> dict[str, Any]:
        """Borrow the first server that is free until `close`, and return the town's survey."""
        with ExitStack() as attempt:
            self._connect(self._lock_one(attempt))
            settings = self.call("settings")
            if settings["synchronous_mode"]:
                raise FleetlearnError(
                    f"The CARLA server at {self._address} is in synchronous mode, so another "
                    "client steps it, or did until it crashed. End that client, or restart CARLA."
                )
            self._found = settings
            self._locks.push(attempt.pop_all())
        return self.call("take", town=town, step_seconds=step_seconds)

    def call(self, name: str, **arguments: Any) -> Any:
        try:
            return self._link.call(name, **arguments)
        except ClientError as error:
            raise FleetlearnError(
                f"CARLA at {self._address} failed: {error}. Restart the server."
            ) from None

    def close(self) -> None:
        found, self._found = self._found, None
        with self._locks:
            if not self._link.close() and found:
                self._salvage(found)

    def _connect(self, address: Address) -> None:
        self._address = address
        try:
            versions = self._link.call("connect", **address._asdict())
        except ClientError:
            raise FleetlearnError(
                f"No CARLA server answers at {address}. Start one with ./CarlaUE4.sh "
                f"-carla-rpc-port={address.port} and let it load, or set CARLA_HOST and CARLA_PORT."
            ) from None
        # A build from source may give a commit's hash instead, from which nothing follows.
        server, client = (re.match(r"\d+\.\d+\.\d+", versions[end]) for end in ("server", "client"))
        if server and client and server[0] != client[0]:
            raise FleetlearnError(
                f"The CARLA server at {address} is version {server[0]}, but the client is "
                f"{client[0]}. Start a server of {client[0]}, or set CARLA_HOST and CARLA_PORT to "
                f"one, or CARLA_PYTHON to a Python that has carla=={server[0]}."
            )

    def _lock_one(self, stack: ExitStack) -> Address:
        LOCKS.mkdir(parents=True, exist_ok=True)
        for address in self._addresses:
            file = LOCKS / f"{quote(str(address), safe='')}.lock"
            with suppress(filelock.Timeout):
                stack.enter_context(filelock.FileLock(file, blocking=False, thread_local=False))
                return address
        raise too_few(f"Other robots are using {', '.join(map(str, self._addresses))}.")

    def _salvage(self, settings: dict[str, Any]) -> None:
        """The client is native code, and can crash without a chance to tidy up."""
        try:
            with closing(Link()) as link:
                link.call("connect", **self._address._asdict())
                link.call("salvage", settings=settings)
        except ClientError:
            _logger.warning("CARLA at %s could not be tidied up. Restart it.", self._address)
