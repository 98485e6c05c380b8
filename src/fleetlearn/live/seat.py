"""What the server knows of one connected robot, beside the core's ledger."""

import asyncio
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from fleetlearn.client import wire
from fleetlearn.data.steps import NOBODY, Mode
from fleetlearn.live.outbox import Outbox
from fleetlearn.live.pace import Pace
from fleetlearn.live.reports import Report
from fleetlearn.live.stall import Stall

Need = Literal["untaught", "unsure", "asked", "stalled", "failed"]

_LONGEST_WAIT = 0.2
_MODE_WORDS = [mode.name.lower() for mode in Mode]


class Sighting(NamedTuple):
    """A step that operators can be shown."""

    tick: int
    report: Report


@dataclass(kw_only=True, eq=False)
class Seat:
    robot: int
    name: str
    hello: wire.Hello
    simulated: bool
    """Whether the server itself hosts it, so that an untrained policy can do no harm."""
    outbox: Outbox
    stall: Stall
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    """Set unless a step waits for its command."""
    report: Report = field(init=False)
    commanded: Report = field(init=False)
    """The last that has had its command."""
    unrecorded: bool = False
    """Whether it has had a command, and not yet said what came of it."""
    sighting: Sighting | None = None
    shown_at: dict[int, float] = field(default_factory=dict)
    """When each of its recent sightings arrived, by tick."""
    frame_pace: Pace = field(default_factory=Pace)
    need: Need | None = None
    urgency: tuple[float, ...] = ()
    mode: Mode = Mode.HOLDING
    spoken_at: float = 0.0
    round_trip: float | None = None
    helped: bool = False
    """Whether a person has driven in this episode."""
    trusted_steps: int = 0
    """How long it may still drive alone, however unsure, as an operator has handed it back."""
    verdict: bool | None = None
    """An outcome that an operator has marked, until it has ended the episode."""
    mended: bool = False
    """Whether an operator has confirmed its hard reset, until the robot has heard."""
    told_to_reset: bool = False
    """By its last command."""
    reported_at: float = 0.0
    _driver: int | None = None
    _approached: Float[np.ndarray, " act"] | None = None

    @cached_property
    def patience(self) -> float:
        """How long its command may wait for an operator's input."""
        return min(0.7 / self.hello.hz, _LONGEST_WAIT)

    def is_silent(self, now: float) -> bool:
        return now - self.reported_at > max(1.0, 3 / self.hello.hz)

    def sight(self, tick: int, now: float) -> None:
        """Note its current step, if there is something new to see."""
        has_camera = self.sighting and self.sighting.report.step.frame
        if has_camera and self.report.step.frame is None:
            return
        self.sighting = Sighting(tick, self.report)
        self.shown_at[tick] = now
        if len(self.shown_at) > self.hello.hz + 2:
            del self.shown_at[next(iter(self.shown_at))]

    def ease(
        self, target: Float[np.ndarray, " act"], driver: int = NOBODY
    ) -> Float[np.ndarray, " act"]:
        """After a handover, bring a position-controlled robot to the target at a limited speed."""
        if self.hello.handover_speed is None or self.report.position is None:
            return target
        if driver != self._driver:
            self._driver, self._approached = driver, self.report.position
        if self._approached is None:
            return target
        reach = np.array(self.hello.handover_speed, np.float32) / self.hello.hz
        eased = np.clip(target, self._approached - reach, self._approached + reach)
        self._approached = None if (eased == target).all() else eased
        return eased

    def command(self, action: np.ndarray | None, now: float, *, wants_frame: bool) -> None:
        self.outbox.put(
            {
                "type": "command",
                "number": self.report.step.number,
                "action": wire.floats(action),
                "mode": _MODE_WORDS[self.mode],
                "reset": self.told_to_reset,
                "wants_frame": wants_frame,
            }
        )
        self.unrecorded, self.spoken_at, self.commanded = True, now, self.report
        self.answered.set()

    def rest(self) -> None:
        """Note a hold. Whoever drives next starts from where the robot then is."""
        self._driver = None

    def halt(self) -> None:
        self.outbox.put({"type": "hold"})
        self.mode = Mode.HOLDING
        self.rest()
