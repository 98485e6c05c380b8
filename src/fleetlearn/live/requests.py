"""Carrying out what an operator asks. A request that cannot be met raises, with words to show."""

from collections.abc import Callable

import numpy as np

from fleetlearn.client import wire
from fleetlearn.errors import FleetlearnError
from fleetlearn.live.desk import Desk
from fleetlearn.live.seat import Seat
from fleetlearn.live.station import Station


def carry_out(
    request: wire.Request, desk: Desk, station: Station, unlearn: Callable[[], None]
) -> None:
    """`unlearn` is told when data has been discarded."""
    core, roster, recorder, now = station.core, station.roster, station.recorder, station.clock()
    match request:
        case wire.Watch(robot=robot):
            desk.watching = robot
        case wire.Take(robot=robot):
            seat = _connected(station, robot)
            if (other := roster.desk_of(seat)) not in (None, desk):
                raise FleetlearnError(f"{other and other.name} has {seat.name}.")
            if not desk.present:
                raise FleetlearnError("Come back from your break first.")
            roster.take(core, desk, seat, now)
        case wire.HandBack():
            _hand_back(desk, station)
        case wire.ResetDone(robot=robot):
            seat = _own(desk, robot)
            if not core.ledger.failed[robot]:
                raise FleetlearnError(f"{seat.name} needs no reset.")
            core.finish_reset(robot)
        case wire.Outcome(robot=robot, success=success):
            seat = _connected(station, robot)
            if roster.desk_of(seat) not in (None, desk) or core.ledger.failed[robot]:
                raise FleetlearnError(f"{seat.name} has failed already, or is someone else's.")
            seat.verdict = success
            recorder.event("outcome", robot=robot, success=success, operator=desk.number)
        case wire.Discard():
            _discard(desk, station)
            unlearn()
        case wire.Pin(version=version):
            _pin(version, desk, station)
        case wire.RollBack():
            live = recorder.standing.live
            earlier = [v for v in recorder.standing.versions if live is not None and v < live]
            if not earlier:
                raise FleetlearnError("There is no earlier version.")
            _pin(max(earlier), desk, station)


def _connected(station: Station, robot: int) -> Seat:
    if not (seat := station.roster.seats.get(robot)):
        raise FleetlearnError("That robot is not connected.")
    return seat


def _own(desk: Desk, robot: int) -> Seat:
    if not (desk.seat and desk.seat.robot == robot):
        raise FleetlearnError("Take that robot over first.")
    return desk.seat


def _hand_back(desk: Desk, station: Station) -> None:
    if seat := desk.seat:
        seat.trusted_steps = station.core.rules.takeover_steps
        seat.stall.restart()
        station.roster.release(station.core, desk, station.clock())
        if seat.need in ("unsure", "stalled"):
            seat.need = None
        station.core.retire(np.array([seat.robot]))


def _discard(desk: Desk, station: Station) -> None:
    if not (takeover := desk.takeover):
        raise FleetlearnError("You have no takeover to discard.")
    desk.takeover = None
    desk.drop_input()
    try:
        # Otherwise a crash could hand the ticks that the event names to other steps.
        station.recorder.folder.steps.flush()
    except OSError as error:
        raise station.recorder.fail(error) from error
    station.recorder.event("discarded", **takeover._asdict(), operator=desk.number)


def _pin(version: int | None, desk: Desk, station: Station) -> None:
    if version is not None and version not in station.recorder.standing.versions:
        raise FleetlearnError(f"There is no version {version} that can go live.")
    station.recorder.event("pinned", version=version, operator=desk.number)
