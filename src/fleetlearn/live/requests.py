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
            seat = _available(station, desk, robot)
            if not desk.present:
                raise FleetlearnError("Come back from your break first.")
            roster.take(core, desk, seat, now)
        case wire.HandBack():
            _hand_back(desk, station)
        case wire.ResetDone(robot=robot):
            seat = _available(station, desk, robot)
            if not core.ledger.failed[robot]:
                raise FleetlearnError(f"{seat.name} needs no reset.")
            seat.mended = True
        case wire.Outcome(robot=robot, success=success):
            seat = _available(station, desk, robot)
            if core.ledger.failed[robot] or (
                success and np.isnan(core.ledger.last_action[robot, 0])
            ):
                raise FleetlearnError(f"{seat.name} has no episode under way.")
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


def _available(station: Station, desk: Desk, robot: int) -> Seat:
    if not (seat := station.roster.seats.get(robot)):
        raise FleetlearnError("That robot is not connected.")
    if (other := station.roster.desk_of(seat)) and other is not desk:
        raise FleetlearnError(f"{other.name} has {seat.name}.")
    return seat


def _hand_back(desk: Desk, station: Station) -> None:
    if seat := desk.seat:
        seat.trusted_steps = station.core.rules.takeover_steps
        seat.stall.restart()
        station.roster.release(station.core, desk, station.clock())
        if seat.need in ("unsure", "stalled"):
            seat.need = None
        station.core.retire(np.array([seat.robot]))


def _discard(desk: Desk, station: Station) -> None:
    if not (takeovers := station.recorder.takeovers.pop(desk.number)):
        raise FleetlearnError("You have no takeover to discard.")
    desk.drop_input()
    try:
        # Otherwise a crash could hand the ticks that the event names to other steps.
        station.recorder.folder.steps.flush()
    except OSError as error:
        raise station.recorder.fail(error) from error
    for takeover in sorted(takeovers):
        station.recorder.event("discarded", **takeover._asdict(), operator=desk.number)


def _pin(version: int | None, desk: Desk, station: Station) -> None:
    if version is not None and version not in station.recorder.standing.versions:
        raise FleetlearnError(f"There is no version {version} that can go live.")
    station.recorder.event("pinned", version=version, operator=desk.number)
