"""What the server knows of one connected operator, and whether their input still counts."""

import math
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from fleetlearn.live.outbox import Outbox
from fleetlearn.live.pace import Pace
from fleetlearn.live.seat import Seat, Sighting

INPUT_SECONDS = 0.3
VIEW_SECONDS = 0.45
"""With the watch's own beat, a frozen picture stops a robot within half a second."""
_GRACE_SECONDS = 1.0
"""How long a stopped robot stays with its operator, so that a hiccup ends no takeover."""


@dataclass(kw_only=True, eq=False)
class Desk:
    number: int
    name: str
    outbox: Outbox
    present: bool = False
    benched_until: float = 0.0
    """After a lapse, others get the first chance at the robot."""
    watching: int | None = None
    seat: Seat | None = None
    assignment: int = 0
    engaged: bool = False
    """Whether they have driven in this assignment."""
    _shown: Sighting | None = None
    _watching_pace: Pace = field(default_factory=Pace)
    _alive_until: float = 0.0
    _action: Float[np.ndarray, " act"] | None = None
    _tap: Float[np.ndarray, " act"] | None = None
    _tap_until: float = 0.0
    _void_through: int = -1
    _released: bool = False

    def give(self, seat: Seat | None, now: float) -> None:
        self.seat, self.assignment, self.engaged = seat, self.assignment + 1, False
        self._alive_until, self._action, self._tap, self._released = now, None, None, False
        self._void_through = -1

    def is_owed_view(self, seat: Seat, now: float) -> bool:
        """Say so once for each sighting of their own robot, and less often for one they watch."""
        is_new = seat.sighting is not None and seat.sighting is not self._shown
        if owed := is_new and (seat is self.seat or self._watching_pace.is_due(now)):
            self._shown = seat.sighting
        return owed

    def hear(
        self, tick: int, action: np.ndarray | None, *, once: bool, current: int, now: float
    ) -> None:
        """Take an input for the view of `tick`, unless that is stale. `current` is the robot's."""
        assert self.seat
        shown_at = self.seat.shown_at.get(tick, -math.inf)
        # A slow robot's latest view is old, but no less true.
        period = 1 / self.seat.hello.hz
        lifetime = max(VIEW_SECONDS, 1.5 * period) if tick >= current - 1 else VIEW_SECONDS
        until = min(now + INPUT_SECONDS, shown_at + lifetime)
        action = action if tick > self._void_through else None
        if until > now:
            self._released = action is None and (self._released or self._action is not None)
            self._alive_until, self._action = until, None if once else action
            # A press that is released before the robot's next step still counts for one.
            if action is not None and (once or not self.engaged):
                self._tap, self._tap_until = action, until + period

    def drop_input(self) -> None:
        """Forget the input, and its repeats: only an answer to a later view counts."""
        self._action = self._tap = None
        if self.seat and self.seat.sighting:
            self._void_through = self.seat.sighting.tick

    def is_ready(self, now: float) -> bool:
        """Whether their robot can be told at once: they are driving, or have just let go."""
        given = self._action is not None or self._tap is not None or self._released
        return given and now < self._alive_until

    def take_action(self, now: float) -> Float[np.ndarray, " act"] | None:
        tap = self._tap if now < self._tap_until else None
        action = tap if self._action is None else self._action
        self._tap, self._released = None, False
        return action if now < self._alive_until else None

    def has_lapsed(self, now: float) -> bool:
        return now >= self._alive_until

    def is_gone(self, now: float) -> bool:
        return self.has_lapsed(now - _GRACE_SECONDS)
