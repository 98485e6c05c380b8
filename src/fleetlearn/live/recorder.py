"""Writing a live run: its steps, its events, and the totals that the console shows."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.standing import Standing
from fleetlearn.data.steps import UNREPORTED, Mode, Steps
from fleetlearn.errors import FleetlearnError
from fleetlearn.fleet.core import Fleet
from fleetlearn.fleet.ledger import Ledger
from fleetlearn.live.reports import Result
from fleetlearn.live.seat import Seat
from fleetlearn.live.takeovers import Takeovers
from fleetlearn.robots.batch import Outcome

MAX_NAMES = 1000
"""Of robots, and again of operators."""

_LASTING = "tick", "episode", "step", "failed"
_RECENT_EPISODES = 20


class Recorder:
    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.standing = folder, Standing.of(folder.events())
        self._bookmark = folder.steps.bookmark() or {}
        totals = self._bookmark.get("totals", np.zeros(5)).tolist()
        seconds, self.steps, self.moves, self.human_steps, self.reward = totals
        self._tick = int(max(self._bookmark.get("tick", [0])))
        self._started = time.monotonic() - seconds
        self.takeovers = Takeovers(self._bookmark, self.standing.discards)
        self.unaided: deque[bool] = deque(maxlen=_RECENT_EPISODES)
        """Whether each of the last episodes was a success with no help."""
        self.frames: list[dict[str, Any]] = []
        """Those of remote robots, until they are stored."""
        self.fault: str | None = None
        """Why nothing more can be logged, and so why no robot may move."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def event(self, kind: str, **details: Any) -> None:
        """It takes effect even if it cannot be stored, which a stop must."""
        self.standing.apply({"kind": kind, **details})
        try:
            self.folder.record_event(self._tick, kind, seconds=self.seconds, **details)
        except OSError as error:
            raise self.fail(error) from error

    def fail(self, error: OSError) -> FleetlearnError:
        self.fault = (
            f"The fleet is stopped, as {self.folder.path} cannot be written: {error.strerror}. "
            "Make room, and start the server again with --resume."
        )
        return FleetlearnError(self.fault)

    def number_of(self, role: str, name: str) -> int:
        numbers = self.standing.numbers[role]
        if name not in numbers and len(numbers) >= MAX_NAMES:
            raise FleetlearnError(f"A run takes at most {MAX_NAMES:,} names of {role}s.")
        # On a full disk nothing moves, and a refusal would keep the client away for good.
        with suppress(FleetlearnError):
            self.event("joined", role=role, name=name, number=numbers.get(name, len(numbers)))
        return numbers[name]

    def restore(self, ledger: Ledger) -> None:
        for name in set(_LASTING).intersection(self._bookmark):
            getattr(ledger, name)[: len(self._bookmark[name])] = self._bookmark[name]
        ledger.begin_episodes(np.flatnonzero((ledger.step > 0) & ~ledger.failed))

    def record(self, core: Fleet, seats: Sequence[Seat], results: Sequence[Result]) -> Steps:
        robots = np.array([seat.robot for seat in seats])
        if still := [seat.robot for seat, r in zip(seats, results, strict=True) if not r.executed]:
            core.withhold(np.array(still))
        outcome = _outcome(seats, results, core.ledger.last_action.shape[1])
        steps = core.record(robots, outcome, self.seconds)
        self._count(seats, steps)
        known = len(self.standing.numbers["robot"])
        bookmark = {name: getattr(core.ledger, name)[:known].copy() for name in _LASTING}
        bookmark |= self.takeovers.bookmark()
        totals = self.seconds, self.steps, self.moves, self.human_steps, self.reward
        if not self.fault or steps.moved.any():
            self._keep_frames(seats, steps)
            try:
                self.folder.steps.append(steps, bookmark | {"totals": np.array(totals)})
            except OSError as error:
                self.fail(error)
        return steps

    def _count(self, seats: Sequence[Seat], steps: Steps) -> None:
        self.steps += len(steps)
        self._tick = max(self._tick, int(steps.tick.max()))
        self.moves += int(steps.moved.sum())
        self.human_steps += int((steps.controller >= 0).sum())
        self.reward += float(steps.reward.sum())
        rows = steps.ending.tolist(), (steps.mode == Mode.HUMAN).tolist(), steps.success.tolist()
        for seat, ending, human, success in zip(seats, *rows, strict=True):
            seat.helped |= human
            if success != UNREPORTED:
                self.unaided.append(bool(success) and not seat.helped)
            seat.helped &= not ending

    def _keep_frames(self, seats: Sequence[Seat], steps: Steps) -> None:
        for row, seat in enumerate(seats):
            if (jpeg := seat.commanded.step.frame) and not seat.simulated:
                tick, human = int(steps.tick[row]), bool(steps.mode[row] == Mode.HUMAN)
                self.frames.append(
                    {"robot": seat.robot, "tick": tick, "human": human, "jpeg": jpeg}
                )


def _outcome(seats: Sequence[Seat], results: Sequence[Result], action_size: int) -> Outcome:
    outcome = Outcome.uneventful(np.array([seat.report.observation for seat in seats]), action_size)
    outcome.reward[:], outcome.cost[:] = [r.reward for r in results], [r.cost for r in results]
    for row, (seat, result) in enumerate(zip(seats, results, strict=True)):
        _, _, applied, _, _, ending, success, final = result
        if applied is not None:
            outcome.applied_action[row] = applied
        if ending:
            outcome.ending[row], outcome.success[row] = ending, success
            outcome.observation[row] = seat.commanded.observation if final is None else final
    return outcome
