"""A robot's end of a live fleet: a few lines round its own control loop."""

import io
import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from gymnasium.spaces import Space
from numpy.typing import ArrayLike
from PIL import Image

from fleetlearn.client import wire
from fleetlearn.client.link import Link, Reply
from fleetlearn.client.termination import termination_as_interrupt
from fleetlearn.data.frames import split_images
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.spaces import Spaces

_LARGEST_FRAME = 640, 640
_WALL_FRAME_SECONDS = 0.4
_MOMENT_SECONDS = 0.25
_LATE_STEPS_TO_WARN = 20
_logger = logging.getLogger(__name__)

Frame = np.ndarray | bytes | None


class Command(NamedTuple):
    action: Any = None
    """To execute now. If None, the robot is to hold, and its stop hook has been called."""
    reset: bool = False
    """Begin a new episode: an operator has confirmed a hard reset, or marked a success."""
    mode: str = "holding"


class Robot(Link):
    """Enter it to connect. It holds while it has no connection, and comes back by itself.

    Leaving it stops the robot. If the main thread has entered it, SIGTERM and SIGHUP do that too.

    Args:
        stop: brings the robot to rest. It is also called from another thread, by the watchdog.
        hz: the control rate. Under 1, an action may be a whole motion, such as a push, of up to
            one period. `report` when it is over. Such a robot asks four times a second while it
            holds, and ignores what an operator chose during a motion.
        patience: the seconds after which an action is too late. By default one period, within
            0.1 to 0.3 s.
        handover_speed: only if actions are positions: the units a second at which to approach a
            new driver's target.
    """

    def __init__(
        self,
        server: str,
        *,
        observation_space: Space,
        action_space: Space,
        stop: Callable[[], object],
        hz: float,
        action_names: Sequence[str] | None = None,
        handover_speed: ArrayLike | None = None,
        patience: float | None = None,
        token: str | None = None,
        ca: str | Path | None = None,
    ) -> None:
        super().__init__(server, "robot", token, ca)
        self.spaces, self._stop = Spaces(observation_space, action_space), stop
        if not 0.01 <= hz <= 1000:
            raise FleetlearnError(f"hz must be from 0.01 to 1,000, not {hz}.")
        self._period, self._is_slow = 1 / hz, hz < 1
        self._patience = patience or min(max(self._period, 0.1), 0.3)
        self._hello = wire.Hello(
            protocol=wire.PROTOCOL,
            spaces=self.spaces.to_json(),
            hz=float(hz),
            action_names=None if action_names is None else list(action_names),
            handover_speed=None if handover_speed is None else np.ravel(handover_speed).tolist(),
        )
        self._number, self._late_steps, self._needs_reset = 0, 0, False
        self._answer: Reply | None = None
        self._last: wire.Last | None = None
        self._moving = True  # Nothing says that it starts at rest.
        self._stop_by = math.inf
        self._command, self._commanded_at, self._was_busy = Command(), 0.0, False
        self._frame_due, self._has_camera = 0.0, False

    def __enter__(self) -> Self:
        super().__enter__()
        self._leaving = ExitStack()
        self._leaving.enter_context(termination_as_interrupt())
        self._leaving.callback(super().__exit__)
        self._leaving.callback(self._say_goodbye)
        self._leaving.callback(self._stop)
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.close()

    def steps(self) -> Iterator[int]:
        """Count for ever, at the control rate."""
        due = time.monotonic()
        for step in itertools.count():
            yield step
            due = max(due + self._pause(), now := time.monotonic())
            time.sleep(due - now)

    def ask(
        self,
        observation: Any,
        *,
        frame: Frame | Callable[[], Frame] = None,
        position: Any = None,
        proposal: Any = None,
        wants_help: bool = False,
    ) -> Command:
        """Return what to do about this observation. Unless that is to move, the robot is stopped.

        Args:
            frame: a new RGB picture or JPEG for operators, or a function that is called for one
                only when somebody would see it. By default the observation's first picture.
            position: with `handover_speed`, where the robot is, in the action's units.
            proposal: an action of your own policy, to take the place of the server's.
        """
        command = Command()
        try:
            numbers, images = self._pack(observation)
            command = self._exchange(
                wire.Step(
                    number=self._number + 1,
                    observation=numbers,
                    images=[image.tobytes() for image in images],
                    frame=_jpeg(self._choose_frame(frame, images)),
                    position=self._pack_action("position", position),
                    proposal=self._pack_action("proposal", proposal),
                    wants_help=bool(wants_help),
                    needs_reset=self._needs_reset,
                )
            )
        finally:
            if command.action is None:
                self._stop_by = math.inf
                # The watchdog may have fired before the last action was executed.
                if self._moving:
                    self._stop()
            self._moving = command.action is not None
        self._needs_reset &= not command.reset
        self._command, self._commanded_at, self._was_busy = command, time.monotonic(), False
        if self._is_slow and command.reset:  # That too may be a motion, which a stop must reach.
            self._set_watchdog(self._commanded_at)
        return command

    def report(
        self,
        *,
        applied_action: Any = None,
        reward: float = 0.0,
        cost: float = 0.0,
        ending: wire.EndingName | None = None,
        success: bool | None = None,
        final_observation: Any = None,
        needs_reset: bool = False,
    ) -> None:
        """Say what came of the last command, in as many calls as suit you.

        After the ending `failed`, the robot is held until a command says `reset`. `needs_reset`
        does the same between episodes, for a reset that has not worked.
        """
        if ending not in (None, "terminated", "truncated", "failed"):
            raise FleetlearnError(f"An ending is terminated, truncated or failed, not {ending!r}.")
        self._needs_reset |= bool(needs_reset) or ending == "failed"
        self._was_busy = self._is_slow and time.monotonic() - self._commanded_at > _MOMENT_SECONDS
        if not (last := self._last):
            return
        applied = self._pack_action("applied action", applied_action)
        last.applied_action, last.ending = applied or last.applied_action, ending or last.ending
        last.reward, last.cost = last.reward + float(reward), last.cost + float(cost)
        last.success = last.success if success is None else bool(success)
        if final_observation is not None:
            last.observation, images = self._pack(final_observation)
            last.images = [image.tobytes() for image in images]

    def _pause(self) -> float:
        """Nobody should wait seconds for a slow robot that is at rest."""
        has_obeyed = self._was_busy and self._command.mode == "human"
        is_at_rest = self._command.action is None or self._needs_reset or has_obeyed
        return _MOMENT_SECONDS if self._is_slow and is_at_rest else self._period

    def _choose_frame(self, frame: Frame | Callable[[], Frame], images: list[np.ndarray]) -> Frame:
        if wanted := (now := time.monotonic()) >= self._frame_due:
            self._frame_due = now + _WALL_FRAME_SECONDS
        if callable(frame):
            frame = frame() if wanted else None
        self._has_camera |= frame is not None
        # Between a camera's frames, the observation's picture would make the view flicker.
        return images[0] if wanted and images and not self._has_camera else frame

    def _exchange(self, step: wire.Step) -> Command:
        with self._news:
            self._number, self._answer, sent_at = step.number, None, time.monotonic()
            step.last, self._last = self._last, None
            if self.connected:
                self._last = wire.Last(executed=False, late=True)
                self._send(msgspec.msgpack.encode(step))
            self._wait_for(lambda: self._answer or not self.connected, self._patience)
            self._late_steps = 0 if self._answer else self._late_steps + self.connected
            if self._late_steps == _LATE_STEPS_TO_WARN:
                _logger.warning("Commands come too late. On a slow link, raise the patience.")
            if not (self._answer and self._last):
                return Command()
            self._last.late = False
            answer, now = self._answer, time.monotonic()
            self._last.round_trip, action = max(now - sent_at, 1e-6), None
            if self._was_busy and answer["mode"] == "human":
                # The operator has yet to see what the last action did.
                return Command(reset=answer["reset"])
            # This thread may itself have been held up since the answer came.
            if answer["action"] is not None and now - sent_at <= self._patience:
                action = self.spaces.native_actions(wire.numbers(answer["action"])[None])[0]
                self._last.executed = True
                self._set_watchdog(now)
            return Command(action, answer["reset"], answer["mode"])

    def _set_watchdog(self, now: float) -> None:
        self._stop_by = now + max(wire.SILENCE_SECONDS, 2 * self._period)

    def _greet(self) -> None:
        self._last = None
        self._send(msgspec.msgpack.encode(self._hello))

    def _say_goodbye(self) -> None:
        self._send(msgspec.msgpack.encode(wire.Bye(last=self._last)))

    def _hear(self, reply: Reply) -> None:
        if reply.get("wants_frame"):
            self._frame_due = 0.0
        if reply["type"] == "command" and reply["number"] == self._number:
            self._answer = reply
        elif reply["type"] == "hold":
            self._answer = self._answer and self._answer | {"action": None}
            self._brake()

    def _tick(self, now: float) -> None:
        silent = not self.connected or now - self._heard_at > wire.SILENCE_SECONDS
        if silent or now > self._stop_by:
            self._brake()

    def _brake(self) -> None:
        if self._stop_by < math.inf:
            # A long motion may begin just after the call, so it is repeated until the next `ask`.
            self._stop_by = -math.inf if self._is_slow else math.inf
            self._stop()

    def _pack(self, observation: Any) -> tuple[wire.Floats, list[np.ndarray]]:
        try:
            flat = self.spaces.flatten_observations([observation])
        except ValueError as error:
            raise FleetlearnError(f"The robot's observation {error}.") from None
        numbers, images = split_images(flat, self.spaces.cameras)
        return wire.floats(numbers) or b"", [image[0].astype(np.uint8) for image in images]

    def _pack_action(self, name: str, action: Any) -> wire.Floats | None:
        try:
            return None if action is None else wire.floats(self.spaces.flatten_action(action))
        except ValueError as error:
            raise FleetlearnError(f"The robot's {name} {error}.") from None


def _jpeg(frame: Frame) -> bytes | None:
    if frame is None or isinstance(frame, bytes):
        return frame
    if frame.dtype != np.uint8 or frame.ndim not in (2, 3):
        raise FleetlearnError(
            f"A frame must be uint8, of shape (height, width, 3). This one is {frame.dtype}, of "
            f"shape {frame.shape}."
        )
    planes = np.atleast_3d(frame)
    picture = Image.fromarray(planes[..., :3] if planes.shape[2] >= 3 else planes[..., 0])
    picture.thumbnail(_LARGEST_FRAME)
    content = io.BytesIO()
    picture.save(content, "jpeg", quality=85)
    return content.getvalue()
