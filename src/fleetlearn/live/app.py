"""The server's routes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket, WebSocketDisconnect

from fleetlearn.client import wire
from fleetlearn.errors import FleetlearnError
from fleetlearn.live import overview
from fleetlearn.live.door import Door, Rate
from fleetlearn.live.hub import Hub
from fleetlearn.live.outbox import Message, Outbox
from fleetlearn.live.tokens import Role

MAX_MESSAGE_BYTES = 32 * 2**20

_FAREWELL_SECONDS = 1.0
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_logger = logging.getLogger(__name__)


class _Dialect(NamedTuple):
    role: Role
    decode: Callable[[Any], Any]
    frame: Callable[[Message], dict[str, Any]]
    max_bytes: int
    per_second: int


_ROBOT = _Dialect(
    "robot",
    wire.FROM_ROBOT.decode,
    lambda message: {"type": "websocket.send", "bytes": msgspec.msgpack.encode(message)},
    MAX_MESSAGE_BYTES,
    1000,
)
_OPERATOR = _Dialect(
    "operator",
    wire.FROM_OPERATOR.decode,
    lambda message: {"type": "websocket.send", "text": msgspec.json.encode(message).decode()},
    64 * 2**10,
    500,
)


class _Console(StaticFiles):
    def file_response(self, *given: Any, **named: Any) -> Response:
        response = super().file_response(*given, **named)
        response.headers.update(_PAGE_HEADERS)
        return response


def make_app(hub: Hub, door: Door) -> Starlette:
    async def robot(socket: WebSocket, name: str, outbox: Outbox) -> None:
        messages = _receive(socket, _ROBOT)
        if not isinstance(hello := await anext(messages), wire.Hello):
            raise FleetlearnError("A robot's first message must be hello.")
        seat = hub.seat(name, hello, outbox, simulated=door.is_hosted(socket))
        try:
            async for message in messages:
                await seat.answered.wait()
                hub.hear_robot(seat, message)
        finally:
            hub.unseat(seat)

    async def operator(socket: WebSocket, name: str, outbox: Outbox) -> None:
        desk = hub.open_desk(name, outbox)
        try:
            async for request in _receive(socket, _OPERATOR):
                hub.hear_operator(desk, request)
        finally:
            hub.close_desk(desk)

    async def metrics(request: Request) -> Response:
        try:
            door.identify(request, "monitor", "operator")
        except FleetlearnError as reason:
            return PlainTextResponse(str(reason), 401, {"WWW-Authenticate": "Bearer"})
        return PlainTextResponse(overview.metrics(hub.roster, hub.recorder))

    async def health(_: Request) -> Response:
        return PlainTextResponse("ok")

    return Starlette(
        routes=[
            WebSocketRoute("/robot", _guarded(door, _ROBOT, robot)),
            WebSocketRoute("/operator", _guarded(door, _OPERATOR, operator)),
            WebSocketRoute("/{other:path}", WebSocket.close),
            Route("/metrics", metrics),
            Route("/health", health),
            Mount("/", _Console(packages=[(__package__, "console")], html=True)),
        ]
    )


def _guarded(
    door: Door, dialect: _Dialect, listen: Callable[[WebSocket, str, Outbox], Awaitable[None]]
) -> Callable[[WebSocket], Awaitable[None]]:
    """Whatever goes wrong with one client ends that client alone, with the reason."""

    async def attend(socket: WebSocket, outbox: Outbox) -> None:
        name = None
        try:
            name = door.identify(socket, dialect.role)
            with door.watching(socket, outbox), suppress(WebSocketDisconnect):
                await listen(socket, name, outbox)
        except FleetlearnError as reason:
            if name:  # Strangers could fill the terminal.
                _logger.warning("%s was refused: %s", name, reason)
            outbox.refuse(str(reason))

    async def endpoint(socket: WebSocket) -> None:
        # A browser learns nothing from a failed handshake, so refusals come after it.
        await socket.accept("fleetlearn" if "fleetlearn" in socket.scope["subprotocols"] else None)
        outbox = Outbox()
        async with asyncio.TaskGroup() as group:
            sender = group.create_task(_send(socket, outbox, dialect))
            listener = group.create_task(attend(socket, outbox))
            endings: list[asyncio.Future[Any]] = [listener, outbox.refusal]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            listener.cancel()
            sender.cancel()
        if outbox.refusal.done():
            with suppress(WebSocketDisconnect, RuntimeError, TimeoutError):
                async with asyncio.timeout(_FAREWELL_SECONDS):
                    await socket.send(dialect.frame(outbox.refusal.result()))
                    await socket.close(wire.REFUSED)

    return endpoint


async def _receive(socket: WebSocket, dialect: _Dialect) -> AsyncIterator[Any]:
    rate = Rate(dialect.per_second)
    while (event := await socket.receive())["type"] == "websocket.receive":
        rate.spend()
        content = event.get("bytes") or event.get("text") or b""
        if len(content) > dialect.max_bytes:
            raise FleetlearnError(f"A message may take {dialect.max_bytes:,} bytes at most.")
        try:
            message = dialect.decode(content)
        except (msgspec.MsgspecError, TypeError, RecursionError, UnicodeError) as error:
            raise FleetlearnError(f"The message is malformed: {error!s:.200}") from None
        yield message
    raise WebSocketDisconnect


async def _send(socket: WebSocket, outbox: Outbox, dialect: _Dialect) -> None:
    with suppress(WebSocketDisconnect, RuntimeError):  # The listener hears of it too.
        while True:
            await socket.send(dialect.frame(await outbox.take()))
