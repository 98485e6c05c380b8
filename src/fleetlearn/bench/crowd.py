"""Scripted robots and operators that load a live server, from a process of their own."""

import asyncio
import gc
import io
import itertools
import math
import time
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import msgspec
import numpy as np
import uvloop
from gymnasium.spaces import Box
from PIL import Image
from websockets.asyncio.client import ClientConnection, connect

from fleetlearn.client import wire
from fleetlearn.robots.spaces import Spaces

HZ = 20
_SPACES = Spaces(Box(-4, 4, (60,)), Box(-1, 1, (8,)))
_EPISODE_STEPS = 200
_TAKEOVER_STEPS = 30
_LESSON = np.random.default_rng(0).normal(0, 0.1, (60, 8))


class Crowd(NamedTuple):
    url: str
    robot_tokens: list[str]
    operator_tokens: list[str]
    cameras: bool
    delay: float
    """Seconds added between a view and the input that answers it."""


@dataclass
class Tally:
    steps: int = 0
    round_trips: list[float] = field(default_factory=list)
    """From when each step was due. Infinite for one with no command before the next."""
    first_inputs: list[float] = field(default_factory=list)
    """From the first input of each takeover to its robot, with any added delay."""
    steered: list[bool] = field(default_factory=list)
    """Whether the operator drove each step from then until their hand back."""
    lapses: int = 0
    pressed_at: dict[str, float] = field(default_factory=dict)
    steering: set[str] = field(default_factory=set)


def main(pipe: Connection) -> None:
    """Take a `Crowd`, run until the parent sends anything more, and return a `Tally`."""
    pipe.send(uvloop.run(_run(pipe.recv(), pipe)))


async def _run(crowd: Crowd, pipe: Connection) -> Tally:
    tally, ending = Tally(), asyncio.Event()
    sockets = [await _greet(crowd.url, token) for token in crowd.robot_tokens]
    rng = np.random.default_rng(0)
    robots = [_Robot(socket, name, rng, tally, crowd.cameras) for socket, name in sockets]
    gc.freeze()  # A pause in this process would be counted against the server.
    start = time.monotonic() + 0.1
    async with asyncio.TaskGroup() as group:
        for number, robot in enumerate(robots):
            group.create_task(robot.run(start + number / len(sockets) / HZ, ending))
        operators = [group.create_task(_operate(crowd, t, tally)) for t in crowd.operator_tokens]
        await asyncio.to_thread(pipe.recv)
        ending.set()
        for operator in operators:
            operator.cancel()
    return tally


def _connect(url: str, token: str) -> connect:
    headers = {"Authorization": f"Bearer {token}"}
    address = url.replace("http", "ws", 1)
    return connect(
        address, additional_headers=headers, compression=None, proxy=None, open_timeout=60
    )


async def _greet(url: str, token: str) -> tuple[ClientConnection, str]:
    socket = await _connect(f"{url}/robot", token)
    hello = wire.Hello(protocol=wire.PROTOCOL, spaces=_SPACES.to_json(), hz=HZ)
    await socket.send(msgspec.msgpack.encode(hello))
    return socket, msgspec.msgpack.decode(await socket.recv(decode=False))["name"]


class _Robot:
    """It sends on a fixed clock, so a slow server cannot lighten its own load."""

    def __init__(
        self,
        socket: ClientConnection,
        name: str,
        rng: np.random.Generator,
        tally: Tally,
        camera: bool,
    ) -> None:
        self._socket, self._name, self._tally = socket, name, tally
        phases = rng.uniform(0, math.tau, 60) + np.arange(997)[:, None] * rng.uniform(0, 0.1, 60)
        self._observations = [wire.floats(row) or b"" for row in np.sin(phases)]
        self._frames = [_frame(rng) if camera else None for _ in range(5)]
        self._number, self._due = 0, 0.0
        self._round_trip, self._moved = math.inf, False

    async def run(self, start: float, ending: asyncio.Event) -> None:
        listener, last = asyncio.create_task(self._listen()), None
        await asyncio.sleep(start - time.monotonic())
        for number in itertools.count():
            self._number, self._due = number, start + number / HZ
            self._round_trip, self._moved = math.inf, False
            seen, frame = self._observations[number % 997], self._frames[number % 5]
            step = wire.Step(number=number, observation=seen, frame=frame, last=last)
            await self._socket.send(msgspec.msgpack.encode(step))
            await asyncio.sleep(self._due + 1 / HZ - time.monotonic())
            self._tally.steps += 1
            self._tally.round_trips.append(self._round_trip)
            if over := number % _EPISODE_STEPS == _EPISODE_STEPS - 1:
                self._tally.steering.discard(self._name)
            last = wire.Last(
                executed=self._moved,
                late=self._round_trip == math.inf,
                reward=0.1,
                ending="truncated" if over else None,
            )
            if ending.is_set():
                break
        await self._socket.send(msgspec.msgpack.encode(wire.Bye(last=last)))
        await self._socket.close()
        await listener

    async def _listen(self) -> None:
        async for content in self._socket:
            reply, now = msgspec.msgpack.decode(content), time.monotonic()  # type: ignore[arg-type]
            if reply["type"] == "command" and reply["number"] == self._number:
                self._round_trip, self._moved = now - self._due, reply["action"] is not None
                self._note_driver(reply["mode"] == "human", now)

    def _note_driver(self, human: bool, now: float) -> None:
        tally = self._tally
        if human and (pressed_at := tally.pressed_at.pop(self._name, 0)):
            tally.first_inputs.append(now - pressed_at)
            tally.steering.add(self._name)
        if self._name in tally.steering:
            tally.steered.append(human)


async def _operate(crowd: Crowd, token: str, tally: Tally) -> None:
    """Take a moment to react, drive for a while, and hand back."""
    rng, fleet, driven, since = np.random.default_rng(0), dict[str, Any](), 0, 0.0

    async def send(message: wire.Request, after: float = 0.0, pressing: str = "") -> None:
        await asyncio.sleep(after)
        if pressing:
            tally.pressed_at[pressing] = time.monotonic() - crowd.delay
        await socket.send(msgspec.json.encode(message).decode())

    async with _connect(f"{crowd.url}/operator", token) as socket, asyncio.TaskGroup() as group:
        await send(wire.Presence(present=True))
        async for content in socket:
            news = msgspec.json.decode(content)
            if news["type"] == "fleet":
                if not fleet or news["you"]["assignment"] != fleet["you"]["assignment"]:
                    robot = fleet and fleet["you"]["robot"]
                    tally.lapses += any(
                        r["robot"] == robot and r["need"] == "asked" for r in news["robots"]
                    )
                    driven, since = 0, time.monotonic()
                fleet = news
            elif news["type"] == "view" and time.monotonic() > since + 0.2 and driven >= 0:
                action = np.tanh(np.array(news["observation"]) @ _LESSON).tolist()
                given = wire.Input(robot=news["robot"], tick=news["tick"], action=action)
                name = next(r["name"] for r in fleet["robots"] if r["robot"] == news["robot"])
                # A person presses at any point of the robot's period.
                wait = crowd.delay + (0 if driven else rng.uniform(0, 1 / HZ))
                group.create_task(send(given, wait, "" if driven else name))
                if (driven := driven + 1) == _TAKEOVER_STEPS:
                    driven = -1
                    tally.steering.discard(name)
                    group.create_task(send(wire.HandBack(), wait + 1 / HZ))


def _frame(rng: np.random.Generator) -> bytes:
    """A JPEG of 640 × 480, about as large as a real camera's."""
    blotches, content = (
        Image.fromarray(rng.integers(256, size=(24, 32, 3), dtype=np.uint8)),
        io.BytesIO(),
    )
    blotches.resize((640, 480), Image.Resampling.BICUBIC).save(content, "jpeg", quality=70)
    return content.getvalue()
