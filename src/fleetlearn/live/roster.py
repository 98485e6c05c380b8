"""Which operator has which robot. The core decides, and this keeps the desks in step with it."""

import numpy as np

from fleetlearn.data.steps import NOBODY
from fleetlearn.fleet.core import Fleet
from fleetlearn.live.desk import Desk, Takeover
from fleetlearn.live.seat import Seat

_BENCH_SECONDS = 1.0


class Roster:
    """A person keeps a robot until they hand it back, its episode ends, or they lapse."""

    def __init__(self, seed: int) -> None:
        self.seats: dict[int, Seat] = {}
        self.desks: dict[int, Desk] = {}
        self.changed: set[Desk] = set()
        """The desks whose consoles have yet to hear of it."""
        self.last_takeovers: dict[int, Takeover | None] = {}
        """Of operators who have gone, to discard when they come back."""
        self._rng = np.random.default_rng(seed)

    def desk_of(self, seat: Seat) -> Desk | None:
        return next((desk for desk in self.desks.values() if desk.seat is seat), None)

    def allocate(self, core: Fleet, now: float) -> None:
        free = []
        for desk in self.desks.values():
            if desk.seat:
                # Renewed at each step, the core's hold never runs out.
                core.assign(supervisor=desk.number, robot=desk.seat.robot)
            elif desk.present and now >= desk.benched_until:
                free.append(desk)
        if not (free and any(seat.need for seat in self.seats.values())):
            return
        for desk in free:
            core.join(desk.number)
        core.allocate(self._rng)
        robots = np.flatnonzero(core.ledger.supervisor != NOBODY)
        given = dict(zip(core.ledger.supervisor[robots].tolist(), robots.tolist(), strict=True))
        for desk in free:
            if desk.number in given:
                self._give(desk, self.seats[given[desk.number]], now)
            else:
                core.leave(desk.number)

    def take(self, core: Fleet, desk: Desk, seat: Seat, now: float) -> None:
        """Give an operator the robot of their choice, which nobody else has."""
        if desk.seat is not seat:
            self.release(core, desk, now)
            core.join(desk.number)
            core.assign(supervisor=desk.number, robot=seat.robot)
            self._give(desk, seat, now)

    def release(self, core: Fleet, desk: Desk, now: float) -> None:
        if desk.seat:
            core.leave(desk.number)
            self._give(desk, None, now)

    def withdraw(self, core: Fleet, desk: Desk, now: float) -> None:
        """Stop the robot of an operator who has gone, and queue it for another."""
        if seat := desk.seat:
            seat.halt()
            # The policy must not drive on from wherever a takeover broke off.
            seat.abandoned = True
            desk.benched_until = now + _BENCH_SECONDS
            self.release(core, desk, now)

    def _give(self, desk: Desk, seat: Seat | None, now: float) -> None:
        desk.give(seat, now)
        self.changed.add(desk)
        if seat:
            seat.abandoned = False
