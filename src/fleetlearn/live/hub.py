"""Where clients meet the fleet: joining, leaving, requests, and the beat of the server."""

import asyncio
import gc
import logging
import math
import time
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from typing import Any

from fleetlearn.client import wire
from fleetlearn.errors import FleetlearnError
from fleetlearn.live import overview
from fleetlearn.live.charter import Charter
from fleetlearn.live.desk import Desk
from fleetlearn.live.outbox import Outbox
from fleetlearn.live.pace import Pace
from fleetlearn.live.recorder import Recorder
from fleetlearn.live.reports import Result, read_action
from fleetlearn.live.requests import carry_out
from fleetlearn.live.roster import Roster
from fleetlearn.live.seat import Seat
from fleetlearn.live.stall import Stall
from fleetlearn.live.station import Station
from fleetlearn.live.storage import Storage
from fleetlearn.live.teacher import Teacher

_BEAT_SECONDS = 0.04
_NEWS_SECONDS = {"alive": _BEAT_SECONDS, "fleet": 0.2, "wall": 0.5, "history": 1.0}
_LONGEST_PAUSE = 0.008
_PAUSE_PER_WORK = 2
"""Turns are spaced by their cost, so that a busy server answers in fewer, larger batches."""
_REPLACED = "Another connection has taken this name."
_logger = logging.getLogger(__name__)


class Hub:
    """There is no station until the spaces are known, which may take the first robot."""

    def __init__(self, charter: Charter) -> None:
        self._charter = charter
        self.recorder = Recorder(charter.folder)
        self.roster = Roster(charter.options.seed, self.recorder.takeovers)
        self.station: Station | None = None
        self._teacher: Teacher | None = None
        self._history, self._wake = overview.History(), asyncio.Event()
        self._tasks, self._closer = asyncio.TaskGroup(), ExitStack()
        self._paces = {kind: Pace(seconds) for kind, seconds in _NEWS_SECONDS.items()}
        self._fault: str | None = None

    async def run(self) -> None:
        with self._closer:
            async with self._tasks:
                storage = Storage(self.recorder, self._charter.options.disk_bytes)
                self._closer.callback(storage.close)
                self._start(storage.keep())
                if self._charter.spaces:
                    self._open_station()
                await self._keep_turning()

    def seat(self, name: str, hello: wire.Hello, outbox: Outbox, *, simulated: bool) -> Seat:
        news = self._charter.admit(hello, simulated=simulated)
        station = self.station or self._open_station()
        robot = self.recorder.number_of("robot", name)
        if earlier := self.roster.seats.get(robot):
            station.dismiss(earlier)
            earlier.outbox.refuse(_REPLACED)
        steps = math.ceil(self._charter.options.stall_seconds * hello.hz)
        stall = Stall(steps, station.spaces.observation_size)
        seat = Seat(
            robot=robot, name=name, hello=hello, simulated=simulated, outbox=outbox, stall=stall
        )
        seat.answered.set()
        self.roster.seats[robot] = seat
        outbox.put({"type": "welcome", "name": name})
        for desk in self.roster.desks.values() if news else ():
            desk.outbox.put(self._charter.welcome(desk.name))
        return seat

    def hear_robot(self, seat: Seat, message: wire.Message) -> None:
        assert self.station
        if self.roster.seats.get(seat.robot) is not seat:
            return
        if isinstance(message, wire.Step):
            self.station.receive(seat, message)
            self._wake.set()
        elif isinstance(message, wire.Bye):
            self.station.dismiss(seat, Result.read(message.last, self.station.spaces))
        else:
            raise FleetlearnError("A robot says hello only once.")

    def unseat(self, seat: Seat) -> None:
        assert self.station
        self.station.dismiss(seat)

    def open_desk(self, name: str, outbox: Outbox) -> Desk:
        desk = Desk(number=self.recorder.number_of("operator", name), name=name, outbox=outbox)
        if earlier := self.roster.desks.get(desk.number):
            self.close_desk(earlier)
            earlier.outbox.refuse(_REPLACED)
        self.roster.desks[desk.number] = desk
        outbox.put(self._charter.welcome(name))
        self.roster.changed.add(desk)
        return desk

    def hear_operator(self, desk: Desk, request: wire.Request) -> None:
        """Raise only for what no console would send. Anything else gets its `ack`."""
        if self.roster.desks.get(desk.number) is not desk:
            return
        self._wake.set()
        if isinstance(request, wire.Input):
            self._hear_input(desk, request)
            return
        error = None
        try:
            self._carry_out(desk, request)
        except FleetlearnError as reason:
            error = str(reason)
        # First the new state, so that whoever has the ack has that too.
        self.roster.changed.add(desk)
        self._tell_changes()
        if request.id is not None:
            desk.outbox.put({"type": "ack", "id": request.id, "error": error})

    def close_desk(self, desk: Desk) -> None:
        if self.roster.desks.get(desk.number) is desk:
            self._withdraw(desk)
            del self.roster.desks[desk.number]

    def _hear_input(self, desk: Desk, given: wire.Input) -> None:
        if station := self.station:
            action = read_action("action", given.action, station.spaces)
            if desk.seat and desk.seat.robot == given.robot:
                current = int(station.core.ledger.tick[given.robot])
                desk.hear(given.tick, action, once=given.once, current=current, now=station.clock())

    def _carry_out(self, desk: Desk, request: wire.Request) -> None:
        if isinstance(request, wire.Presence):
            desk.present = request.present
            if not desk.present:
                self._withdraw(desk)
        elif isinstance(request, wire.Stop | wire.Lift):
            self._stop_or_lift(desk, request)
        elif self.station and self._teacher:
            try:
                carry_out(request, desk, self.station, self._teacher.unlearn)
            finally:
                self._teacher.reconsider()
        elif not isinstance(request, wire.Watch):
            raise FleetlearnError("No robot has joined yet.")

    def _stop_or_lift(self, desk: Desk, request: wire.Stop | wire.Lift) -> None:
        if request.robot is not None and request.robot >= len(
            self.recorder.standing.numbers["robot"]
        ):
            raise FleetlearnError("There is no such robot.")
        if isinstance(request, wire.Lift) and self.recorder.fault:
            raise FleetlearnError(self.recorder.fault)
        for seat in self.roster.seats.values():
            if request.robot in (None, seat.robot) and isinstance(request, wire.Stop):
                seat.halt()
        kind = "stopped" if isinstance(request, wire.Stop) else "lifted"
        self.recorder.event(kind, robot=request.robot, operator=desk.number)

    def _withdraw(self, desk: Desk) -> None:
        if self.station:
            self.roster.withdraw(self.station.core, desk, self.station.clock())

    def _open_station(self) -> Station:
        charter = self._charter
        assert charter.spaces
        self._closer.enter_context(charter.folder.steps.with_cameras(charter.spaces.cameras))
        self.station = Station(
            charter.spaces,
            charter.method.gate,
            self.roster,
            self.recorder,
            takeover_steps=charter.settings.takeover_steps,
            span=charter.span,
        )
        self._closer.callback(self._dismiss_all)
        self._teacher = Teacher(self.station, charter.job())
        self._start(self._teacher.keep_live())
        if not charter.options.frozen:
            self._teacher.rehearse()
            self._start(self._teacher.keep_learning())
        # A full collection of JAX's heap would pause every robot for a tenth of a second.
        gc.freeze()
        self._closer.callback(gc.unfreeze)
        return self.station

    def _dismiss_all(self) -> None:
        for seat in list(self.roster.seats.values()):
            self.unseat(seat)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.create_task(work)

    async def _keep_turning(self) -> None:
        while True:
            self._wake.clear()
            began = time.monotonic()
            if self.station:
                self.station.turn()
            self._tell_changes()
            self._show(began)
            self._beat(now := time.monotonic())
            pause = min(_PAUSE_PER_WORK * (now - began), _LONGEST_PAUSE)
            await asyncio.sleep(pause)
            deadline = (self.station and self.station.next_deadline) or math.inf
            with suppress(TimeoutError):
                async with asyncio.timeout(min(deadline - now, _BEAT_SECONDS) - pause):
                    await self._wake.wait()

    def _show(self, now: float) -> None:
        for desk in self.roster.desks.values():
            seat = self.roster.in_view_of(desk)
            if self.station and seat and desk.is_owed_view(seat, now):
                desk.outbox.put(overview.view(seat, self.station))

    def _tell_changes(self) -> None:
        changed, self.roster.changed = self.roster.changed, set()
        if changed:
            status = self._teacher.status if self._teacher else "waiting for a robot"
            pilot = self.station.pilot if self.station else None
            live = pilot.policy.number if pilot else None
            fleet = overview.fleet(self.roster, self.recorder, status, live)
            for desk in changed:
                desk.outbox.put(fleet | {"you": overview.you(desk, self.recorder)})

    def _beat(self, now: float) -> None:
        desks = self.roster.desks.values()
        if self._paces["alive"].is_due(now):
            for seat in self.roster.seats.values():
                if now - seat.spoken_at > wire.ALIVE_SECONDS:
                    seat.outbox.put({"type": "alive"})
                    seat.spoken_at = now
        if self._paces["fleet"].is_due(now):
            self.roster.changed.update(desks)
        messages = []
        if self._paces["wall"].is_due(now) and self.station and desks:
            messages.append(overview.wall(self.station))
        if self._paces["history"].is_due(now):
            self._history.add(self.roster, self.recorder)
            messages.append({"type": "history", "points": self._history.points})
        for desk in desks:
            for message in messages:
                desk.outbox.put(message)
        if (fault := self.recorder.fault) != self._fault:
            self._fault = fault
            _logger.warning(fault or "There is room again. An operator can lift the stop.")
