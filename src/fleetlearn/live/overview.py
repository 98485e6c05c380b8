"""What operators and Prometheus are told."""

import base64
import statistics
from collections import Counter

import numpy as np

from fleetlearn.data.steps import Mode
from fleetlearn.fleet.metrics import return_on_human_effort
from fleetlearn.live.desk import Desk
from fleetlearn.live.outbox import Message
from fleetlearn.live.recorder import Recorder
from fleetlearn.live.roster import Roster
from fleetlearn.live.seat import Seat
from fleetlearn.live.station import Station

_WALL_ROBOTS = 48
_LISTED_VERSIONS = 50
_MOST_POINTS = 300


def view(seat: Seat, station: Station, numbers: int = 512) -> Message:
    assert seat.sighting
    tick, report = seat.sighting
    action = station.core.ledger.last_action[seat.robot]
    return {
        "type": "view",
        "robot": seat.robot,
        "tick": tick,
        "image": report.step.frame and base64.b64encode(report.step.frame).decode(),
        "observation": report.observation[: min(numbers, station.spaces.vector_size)].tolist(),
        "position": None if report.position is None else report.position.tolist(),
        "action": None if np.isnan(action[0]) else action.tolist(),
        "mode": seat.mode.name.lower(),
        "need": seat.need,
    }


def wall(station: Station) -> Message:
    seats = [seat for seat in _by_need(station.roster) if seat.sighting][:_WALL_ROBOTS]
    return {"type": "wall", "views": [view(seat, station, numbers=32) for seat in seats]}


def fleet(roster: Roster, recorder: Recorder, learner: str, live: int | None) -> Message:
    """All but `you`."""
    standing, drivers = recorder.standing, {r: desk.name for r, desk in roster.assigned.items()}
    versions = list(standing.versions.items())[-_LISTED_VERSIONS:]
    return {
        "type": "fleet",
        "robots": [
            {
                "robot": seat.robot,
                "name": seat.name,
                "mode": seat.mode.name.lower(),
                "driver": drivers.get(seat.robot),
                "stopped": standing.is_stopped(seat.robot),
                "failed": seat.need == "failed",
                "latency_ms": seat.round_trip and 1e3 * seat.round_trip,
                "need": seat.need,
            }
            for seat in _by_need(roster)
        ],
        "operators": [
            {"name": desk.name, "present": desk.present, "robot": desk.seat and desk.seat.robot}
            for desk in roster.desks.values()
        ],
        "versions": [{"version": number, "error": event["error"]} for number, event in versions],
        "live": live,
        "pinned": standing.pinned,
        "all_stopped": None in standing.stopped,
        "human_steps": int(recorder.human_steps),
        "learner": learner,
        "notice": recorder.fault,
    }


def you(desk: Desk, recorder: Recorder) -> Message:
    return {
        "robot": desk.seat and desk.seat.robot,
        "assignment": desk.assignment,
        "watching": desk.watching,
        "present": desk.present,
        "can_discard": desk.number in recorder.takeovers.last,
    }


class History:
    """One point a second at first. When full, it keeps every other and halves its pace."""

    def __init__(self) -> None:
        self.points: list[Message] = []
        self._spacing, self._due = 1.0, 0.0

    def add(self, roster: Roster, recorder: Recorder) -> None:
        if recorder.seconds < self._due:
            return
        self.points.append({"seconds": recorder.seconds, **_gauges(roster, recorder)})
        if len(self.points) >= _MOST_POINTS:
            self.points, self._spacing = self.points[1::2], 2 * self._spacing
        self._due = recorder.seconds + 0.9 * self._spacing


def metrics(roster: Roster, recorder: Recorder) -> str:
    """In the text format of Prometheus. No label holds a name."""
    seats, gauges = roster.seats.values(), _gauges(roster, recorder)
    modes = Counter(seat.mode for seat in seats)
    latency = gauges["latency_ms"]
    families: dict[str, dict[str, float | None]] = {
        "steps_total": {"": recorder.steps},
        "human_steps_total": {"": recorder.human_steps},
        "policies_total": {"": recorder.standing.next_version},
        "robots": {f'{{mode="{mode.name.lower()}"}}': modes[mode] for mode in Mode},
        "robots_asking": {"": sum(seat.need is not None for seat in seats)},
        "operators_present": {"": sum(desk.present for desk in roster.desks.values())},
        "policy_version": {"": recorder.standing.live},
        "round_trip_seconds": {"": latency and latency / 1e3},
        "unaided_success": {"": gauges["unaided_success"]},
        "rohe": {"": gauges["rohe"]},
        "fault": {"": recorder.fault is not None},
    }
    lines = []
    for name, samples in families.items():
        lines.append(
            f"# TYPE fleetlearn_{name} {'counter' if name.endswith('_total') else 'gauge'}"
        )
        lines += [f"fleetlearn_{name}{k} {float(v)}" for k, v in samples.items() if v is not None]
    return "\n".join(lines) + "\n"


def _gauges(roster: Roster, recorder: Recorder) -> dict[str, float | None]:
    # A command to an operator's robot may wait for them on purpose.
    taken = roster.assigned
    trips = [s.round_trip for r, s in roster.seats.items() if s.round_trip and r not in taken]
    robots, humans = (len(names) for names in recorder.standing.numbers.values())
    totals = recorder.reward, recorder.human_steps
    return {
        "latency_ms": 1e3 * statistics.median(trips) if trips else None,
        "unaided_success": statistics.fmean(recorder.unaided) if recorder.unaided else None,
        "rohe": return_on_human_effort(*totals, robots=robots, humans=humans) if robots else None,
    }


def _by_need(roster: Roster) -> list[Seat]:
    return sorted(roster.seats.values(), key=lambda seat: (seat.urgency, -seat.robot), reverse=True)
