"""A connection to the server that keeps itself up, in a thread of its own."""

import asyncio
import logging
import os
import ssl
import threading
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from fleetlearn.errors import FleetlearnError

_TICK_SECONDS = 0.02
_RETRY_SECONDS = 0.5
_DEAD_SECONDS = 3.0
_SCHEMES = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}
_logger = logging.getLogger(__name__)

Reply = dict[str, Any]


class Link(ABC):
    """Enter it to connect. The hooks run in its thread, and `_news` guards what they share."""

    def __init__(self, server: str, route: str, token: str | None, ca: str | Path | None) -> None:
        address = urlsplit(server if "//" in server else f"//{server}", scheme="http")
        if address.scheme not in _SCHEMES or not address.hostname:
            raise FleetlearnError("The server's address must be like http://127.0.0.1:8420.")
        self._url = (
            f"{_SCHEMES[address.scheme]}://{address.netloc}{address.path.rstrip('/')}/{route}"
        )
        self._token = (token or os.environ.get("FLEETLEARN_TOKEN", "")).strip()
        if not (self._token.isascii() and self._token.isprintable() and self._token):
            raise FleetlearnError(
                f"There is no token. Make one with `fleetlearn token DIR --{route} NAME`, and put "
                "it in the environment variable FLEETLEARN_TOKEN."
            )
        secure = self._url.startswith("wss")
        self._tls = ssl.create_default_context(cafile=ca) if secure else None
        self._news = threading.Condition()
        self._outbox: asyncio.Queue[str | bytes] | None = None
        self._failure: BaseException | None = None
        self._heard_at = 0.0
        self.connected = False

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._run())
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._task], daemon=True
        )
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()
        self._loop.close()

    def wait_until_connected(self, seconds: float = 10.0) -> None:
        if not self._wait_for(lambda: self.connected, seconds):
            raise FleetlearnError(
                f"{self._url} gave no answer in {seconds:g} s. Check the address, and that "
                "`fleetlearn serve` is running."
            )

    @abstractmethod
    def _greet(self) -> None:
        """A connection has opened."""

    @abstractmethod
    def _hear(self, reply: Reply) -> None: ...

    @abstractmethod
    def _tick(self, now: float) -> None:
        """Some hundredths of a second have passed, with a connection or without."""

    def _send(self, message: str | bytes) -> None:
        """Never blocks. What is meant for one connection never goes out on the next."""
        if outbox := self._outbox:
            self._loop.call_soon_threadsafe(outbox.put_nowait, message)

    def _wait_for(self, condition: Any, seconds: float | None) -> bool:
        with self._news:
            met = self._news.wait_for(lambda: self._failure or condition(), seconds)
        if self._failure:
            raise self._failure
        return bool(met)

    async def _run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._keep_ticking())
                tasks.create_task(self._keep_connected())
        except asyncio.CancelledError:
            pass
        except ExceptionGroup as failures:
            with self._news:
                self._failure = failures.exceptions[0]
                self._news.notify_all()

    async def _keep_ticking(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            with self._news:
                self._tick(time.monotonic())

    async def _keep_connected(self) -> None:
        options: dict[str, Any] = {"compression": None, "max_size": None, "close_timeout": 0.5}
        options["additional_headers"] = {"Authorization": f"Bearer {self._token}"}
        told_after = None
        while True:
            try:
                async with connect(self._url, ssl=self._tls, proxy=None, **options) as socket:
                    await self._converse(socket)
            except ssl.SSLCertVerificationError as error:
                raise FleetlearnError(
                    f"The certificate of {self._url} is not trusted ({error.verify_message}). "
                    "If it is your own, name its file with --ca, or `ca=`."
                ) from None
            except (OSError, WebSocketException) as error:
                if told_after != self._heard_at:
                    told_after, reason = self._heard_at, str(error) or "no answer"
                    _logger.warning("No link to %s (%s). Trying again.", self._url, reason)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _converse(self, socket: ClientConnection) -> None:
        outbox: asyncio.Queue[str | bytes] = asyncio.Queue()
        self._outbox, sender = outbox, asyncio.create_task(_forward(outbox, socket))
        try:
            with self._news:
                self._greet()
            while True:
                async with asyncio.timeout(_DEAD_SECONDS):
                    content = await socket.recv()
                codec = msgspec.json if isinstance(content, str) else msgspec.msgpack
                self._dispatch(codec.decode(content))
        finally:
            with self._news:
                self._outbox, self.connected = None, False
                self._tick(time.monotonic())  # A refusal ends the ticking too.
                self._news.notify_all()
            with suppress(TimeoutError):  # A last word is lost on a dead link.
                await asyncio.wait_for(outbox.join(), _TICK_SECONDS * 5)
            sender.cancel()

    def _dispatch(self, reply: Reply) -> None:
        if reply["type"] == "refused":
            raise FleetlearnError(f"The server refused this client: {reply['reason']}")
        with self._news:
            self.connected |= reply["type"] == "welcome"
            self._heard_at = time.monotonic()
            self._hear(reply)
            self._news.notify_all()


async def _forward(outbox: asyncio.Queue[str | bytes], socket: ClientConnection) -> None:
    while True:
        message = await outbox.get()
        with suppress(WebSocketException):  # The reader reports it.
            await socket.send(message)
        outbox.task_done()
