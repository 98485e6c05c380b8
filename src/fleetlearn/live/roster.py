"""Which operator has which robot. The core decides, and this keeps the desks in step with it."""

import numpy as np

from fleetlearn.data.steps import NOBODY, Mode
from fleetlearn.fleet.core import Fleet
from fleetlearn.live.desk import Desk
from fleetlearn.live.seat import Seat
from fleetlearn.live.takeovers import Takeovers

_BENCH_SECONDS = 1.0


class Roster:
    """A person keeps a robot until they hand it back, its episode ends, or they are gone."""

    def __init__(self, seed: int, takeovers: Takeovers) -> None:
        self._takeovers = takeovers
        self.seats: dict[int, Seat] = {}
        self.desks: dict[int, Desk] = {}
        self.changed: set[Desk] = set()
        """The desks whose consoles have yet to hear of it."""
        self._rng = np.random.default_rng(seed)

    @property
    def assigned(self) -> dict[int, Desk]:
        """By robot."""
        return {desk.seat.robot: desk for desk in self.desks.values() if desk.seat}

    @property
    def abandoned(self) -> set[int]:
        """The robots whose takeovers broke off. The policy must not drive on from there."""
        return self._takeovers.unfinished.keys() - self.assigned.keys()

    def desk_of(self, seat: Seat) -> Desk | None:
        return next((desk for desk in self.desks.values() if desk.seat is seat), None)

    def in_view_of(self, desk: Desk) -> Seat | None:
        return desk.seat or (None if desk.watching is None else self.seats.get(desk.watching))

    def check_on_operators(self, core: Fleet, now: float) -> None:
        for desk in self.desks.values():
            if desk.seat and desk.is_gone(now):
                self.withdraw(core, desk, now)
            elif desk.seat and desk.seat.mode == Mode.HUMAN and desk.has_lapsed(now):
                desk.seat.halt()

    def allocate(self, core: Fleet, now: float) -> None:
        free = []
        for desk in self.desks.values():
            if desk.seat:
                # Renewed before each step, the core's hold never runs out.
                if not core.ledger.hold[desk.seat.robot]:
                    core.assign(supervisor=desk.number, robot=desk.seat.robot)
            elif desk.present and now >= desk.benched_until:
                free.append(desk)
        asking = [seat for seat in self.seats.values() if seat.need] if free else []
        # A robot that has gone quiet would keep the head of the queue for ever.
        for seat in asking:
            if seat.is_silent(now) and not self.desk_of(seat):
                seat.need = None
                core.retire(np.array([seat.robot]))
        if not asking:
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
        """End a takeover in good order, so that the policy may drive on."""
        if desk.seat:
            self._takeovers.finish(desk.seat.robot)
            core.leave(desk.number)
            self._give(desk, None, now)

    def withdraw(self, core: Fleet, desk: Desk, now: float) -> None:
        """Break a takeover off: stop the robot, and queue it again."""
        if seat := desk.seat:
            seat.halt()
            desk.benched_until = now + _BENCH_SECONDS
            core.leave(desk.number)
            self._give(desk, None, now)

    def _give(self, desk: Desk, seat: Seat | None, now: float) -> None:
        desk.give(seat, now)
        self.changed.add(desk)
        if seat:
            self._takeovers.begin(seat.robot)
