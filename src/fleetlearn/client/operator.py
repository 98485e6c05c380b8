"""An operator in Python, so that any device can drive in place of the browser."""

import base64
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from PIL import Image

from fleetlearn.client import wire
from fleetlearn.client.link import Link, Reply
from fleetlearn.errors import FleetlearnError

_REPEAT_SECONDS = 0.08
_ACK_SECONDS = 10.0


class View(NamedTuple):
    """One step of the robot that an operator has or watches."""

    robot: int
    tick: int
    observation: np.ndarray
    """Flat, and without pictures."""
    position: np.ndarray | None
    need: str | None
    """Why the robot asks for help, such as `unsure` or `failed`. None if it could go on alone."""
    jpeg: bytes | None

    @property
    def image(self) -> np.ndarray | None:
        return None if self.jpeg is None else np.asarray(Image.open(io.BytesIO(self.jpeg)))


class Operator(Link):
    """Enter it to go on duty. Each request returns once the server has carried it out."""

    def __init__(
        self, server: str, *, token: str | None = None, ca: str | Path | None = None
    ) -> None:
        super().__init__(server, "operator", token, ca)
        self.fleet: Reply = {}
        """The server's last `fleet` message."""
        self._present = True
        self._watching: int | None = None
        self._view: Reply | None = None
        self._input: wire.Input | None = None
        self._repeat_at = 0.0
        self._ids = itertools.count()
        self._acks: dict[int, Reply] = {}

    @property
    def robot(self) -> int | None:
        """The number of the robot that this operator has."""
        return self.fleet["you"]["robot"] if self.fleet and self.connected else None

    def views(self, timeout: float | None = None) -> Iterator[View]:
        """Yield the newest view of their robot, or else a watched one, until none for `timeout`."""
        while self._wait_for(lambda: self._view, timeout):
            with self._news:
                view, self._view = self._view, None
            if view and view["robot"] == (self._watching if self.robot is None else self.robot):
                position, image = view["position"], view["image"]
                yield View(
                    robot=view["robot"],
                    tick=view["tick"],
                    observation=np.array(view["observation"], np.float32),
                    position=position and np.array(position, np.float32),
                    need=view["need"],
                    jpeg=image and base64.b64decode(image),
                )

    def drive(self, view: View, action: Any, *, once: bool = False) -> None:
        """Answer a view, with None to keep the robot but hold it. With `once`, for one step."""
        flat = None if action is None else np.asarray(action, float).ravel()
        if flat is not None and not np.isfinite(flat).all():
            raise FleetlearnError(f"An operator's action must be finite, unlike {action}.")
        given = None if flat is None else flat.tolist()
        with self._news:
            self._post(wire.Input(robot=view.robot, tick=view.tick, action=given, once=once))
            self._input = wire.Input(
                robot=view.robot, tick=view.tick, action=None if once else given
            )

    def set_present(self, present: bool) -> None:
        self._present = present
        self._request(wire.Presence(present=present))

    def watch(self, robot: int | None) -> None:
        """Get this robot's views while none is assigned. To `drive` it, `take` it first."""
        self._watching = robot
        self._request(wire.Watch(robot=robot))

    def take(self, robot: int) -> None:
        self._request(wire.Take(robot=robot))

    def hand_back(self) -> None:
        self._request(wire.HandBack())

    def reset_done(self, robot: int) -> None:
        self._request(wire.ResetDone(robot=robot))

    def mark(self, robot: int, *, success: bool) -> None:
        self._request(wire.Outcome(robot=robot, success=success))

    def discard(self) -> None:
        self._request(wire.Discard())

    def stop(self, robot: int | None = None) -> None:
        self._request(wire.Stop(robot=robot))

    def lift(self, robot: int | None = None) -> None:
        self._request(wire.Lift(robot=robot))

    def pin(self, version: int | None) -> None:
        self._request(wire.Pin(version=version))

    def roll_back(self) -> None:
        self._request(wire.RollBack())

    def _request(self, request: wire.Request) -> None:
        self.wait_until_connected()
        request.id = number = next(self._ids)
        self._post(request)
        self._wait_for(lambda: number in self._acks or not self.connected, _ACK_SECONDS)
        ack = self._acks.pop(number, {"error": "The server did not answer. Try again."})
        if ack["error"]:
            raise FleetlearnError(ack["error"])

    def _post(self, request: wire.Request) -> None:
        self._send(msgspec.json.encode(request).decode())

    def _greet(self) -> None:
        self.fleet, self._view, self._input = {}, None, None
        self._post(wire.Presence(present=self._present))
        self._post(wire.Watch(robot=self._watching))

    def _hear(self, reply: Reply) -> None:
        if reply["type"] == "fleet":
            if self.fleet.get("you", {}).get("assignment") != reply["you"]["assignment"]:
                self._input = None
            self.fleet = reply
        elif reply["type"] == "view":
            self._view = reply
        elif reply["type"] == "ack":
            self._acks[reply["id"]] = reply

    def _tick(self, now: float) -> None:
        # The repeat names the same view, so it lapses if the caller stops answering.
        if self._input and self.robot is not None and now >= self._repeat_at:
            self._repeat_at = now + _REPEAT_SECONDS
            self._post(self._input)
