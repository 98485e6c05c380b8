"""The live driver: it takes whichever robots have reported through the fleet's core."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from fleetlearn.client import wire
from fleetlearn.data.steps import NOBODY, Ending, Mode, moves
from fleetlearn.errors import FleetlearnError
from fleetlearn.fleet.core import Fleet, Ids, Question, Rules
from fleetlearn.fleet.gates import Gate, Situation
from fleetlearn.live.desk import Desk
from fleetlearn.live.pilot import Pilot, prioritise, propose
from fleetlearn.live.recorder import MAX_NAMES, Recorder
from fleetlearn.live.reports import Report, Result
from fleetlearn.live.roster import Roster
from fleetlearn.live.seat import Seat
from fleetlearn.live.takeovers import Takeover
from fleetlearn.policies.recall import Recall
from fleetlearn.policies.span import PLAIN, Span
from fleetlearn.robots.spaces import Spaces

_UNTIL_CONFIRMED = 10**9
"""As a number of reset steps."""
_MODES = list(Mode)


class Station:
    """It runs in the server's one event loop, and never waits."""

    def __init__(
        self,
        spaces: Spaces,
        gate: Gate,
        roster: Roster,
        recorder: Recorder,
        *,
        takeover_steps: int,
        span: Span = PLAIN,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.spaces, self.roster, self.recorder, self.clock = spaces, roster, recorder, clock
        self.core = Fleet(
            robots=MAX_NAMES,
            observation_size=spaces.observation_size,
            action_size=spaces.action_size,
            rules=Rules(takeover_steps=takeover_steps, reset_steps=_UNTIL_CONFIRMED),
        )
        recorder.restore(self.core.ledger)
        self.pilot: Pilot | None = None
        self._recall = Recall(span, spaces)
        self._gate, self._rng = gate, np.random.default_rng(0)
        self._arrived: list[Seat] = []
        self._awaiting_input: dict[Seat, float] = {}

    def receive(self, seat: Seat, step: wire.Step) -> None:
        """Queue a step for the next turn. The seat's last must have been answered."""
        report = Report.read(step, self.spaces)
        if seat.hello.handover_speed and report.position is None:
            raise FleetlearnError("A robot with a handover_speed must send its position.")
        seat.report, seat.reported_at = report, self.clock()
        if step.last and step.last.round_trip:
            seat.round_trip = step.last.round_trip
        seat.answered.clear()
        self._arrived.append(seat)

    def dismiss(self, seat: Seat, result: Result | None = None) -> None:
        """Close the books of a robot that has gone. Its episode stays without an ending."""
        if self.roster.seats.get(seat.robot) is not seat:
            return
        if seat in self._arrived:
            self.turn()
        if desk := self.roster.desk_of(seat):
            self.roster.withdraw(self.core, desk, self.clock())
        if self._awaiting_input.pop(seat, None) is not None:
            self._command([seat], np.ones(1, bool))
        if seat.unrecorded:
            self._record([seat], [result or Result()])
        del self.roster.seats[seat.robot]
        robots, ledger = _ids([seat]), self.core.ledger
        self.core.retire(robots)
        ledger.failed[robots] |= seat.verdict is False
        ledger.begin_episodes(robots[(ledger.step[robots] > 0) & ~ledger.failed[robots]])

    def turn(self) -> None:
        """Answer all that can be answered."""
        arrived, self._arrived, now = self._arrived, [], self.clock()
        if finished := [seat for seat in arrived if seat.unrecorded]:
            self._record(finished, [seat.report.result for seat in finished])
        if arrived:
            self._observe(arrived, now)
        self.roster.check_on_operators(self.core, now)
        self.roster.allocate(self.core, now)
        self._awaiting_input |= {seat: now + seat.patience for seat in arrived}
        # Holding back a command lets an operator's next input act at once.
        idle = {d.seat for d in self.roster.desks.values() if not d.is_ready(now)}
        due = [
            seat
            for seat, deadline in self._awaiting_input.items()
            if seat not in idle or now >= deadline or not self._may_move(seat)
        ]
        if due:
            for seat in due:
                del self._awaiting_input[seat]
            abandoned = self.roster.abandoned
            grounded = [s.need or s.robot in abandoned or not self._may_move(s) for s in due]
            self._command(due, np.array(grounded, bool))

    @property
    def next_deadline(self) -> float | None:
        return min(self._awaiting_input.values(), default=None)

    def _is_stopped(self, seat: Seat) -> bool:
        return bool(self.recorder.fault) or self.recorder.standing.is_stopped(seat.robot)

    def _may_move(self, seat: Seat) -> bool:
        failed = self.core.ledger.failed[seat.robot]
        return not (self._is_stopped(seat) or failed) and seat.verdict is None

    def _observe(self, seats: Sequence[Seat], now: float) -> None:
        robots, ledger = _ids(seats), self.core.ledger
        # A failure may have come while the link was down, or a confirmation been lost.
        ledger.failed[robots] |= [seat.report.step.needs_reset for seat in seats]
        observations = np.array([seat.report.observation for seat in seats])
        proposal = propose(self.pilot, self._recall, seats, observations, ledger)
        actions = np.asarray(proposal.action)
        situation = Situation(
            observation=observations,
            step=ledger.step[robots],
            failed=ledger.failed[robots],
            uncertainty=np.asarray(proposal.uncertainty),
            threshold=proposal.threshold,
            rationed=False,
            rng=self._rng,
        )
        untaught = np.isnan(actions[:, 0])
        priority = prioritise(self._gate, seats, situation, untaught, self.roster.abandoned)
        # Nobody is sent to a stopped robot, unless it needs a reset.
        stopped = [self.recorder.standing.is_stopped(seat.robot) for seat in seats]
        priority[stopped & ~situation.failed] = 0
        self.core.observe(robots, observations, proposal, priority)
        for seat, tick in zip(seats, ledger.tick[robots].tolist(), strict=True):
            seat.sight(tick, now)

    def _command(self, seats: Sequence[Seat], grounded: np.ndarray) -> None:
        desks, now = self.roster.assigned, self.clock()
        watched = set(map(self.roster.in_view_of, self.roster.desks.values()))
        self._hear_desks(seats, now)
        modes, actions = self.core.command(_ids(seats), grounded)
        rows = zip(seats, modes.tolist(), moves(modes).tolist(), actions, strict=True)
        for seat, mode, moving, action in rows:
            desk, seat.mode = desks.get(seat.robot), _MODES[mode]
            if not moving:
                seat.rest()
            elif seat.hello.handover_speed:
                driver = desk.number if desk else NOBODY
                action = self.core.amend(seat.robot, seat.ease(action, driver))
            # A reset may move a robot to its start, so it too waits for a stop to be lifted.
            seat.told_to_reset = bool(seat.mended or seat.verdict) and not self._is_stopped(seat)
            wants_frame = bool(desk) or (seat in watched and seat.frame_pace.is_due(now))
            seat.command(action if moving else None, now, wants_frame=wants_frame)

    def _hear_desks(self, seats: Sequence[Seat], now: float) -> None:
        for desk in self.roster.desks.values():
            seat = self.roster.in_view_of(desk)
            if seat and desk.seat and seat in seats:
                self._answer(desk, seat, now)
            elif seat and desk.present and seat in seats:
                self.core.watch(supervisor=desk.number, robot=seat.robot)

    def _answer(self, desk: Desk, seat: Seat, now: float) -> None:
        action, tick = desk.take_action(now), int(self.core.ledger.tick[seat.robot])
        if action is None or not self._may_move(seat):
            return
        self.core.answer(Question(desk.number, seat.robot, tick), action)
        takeovers, desk.engaged = self.recorder.takeovers, True
        if desk.number not in takeovers.last:
            self.roster.changed.add(desk)
        step = Takeover(seat.robot, tick, tick, self.recorder.standing.next_version)
        takeovers.note_step(desk.number, step, now)

    def _record(self, seats: Sequence[Seat], results: Sequence[Result]) -> None:
        settled = [self._settle(*pair) for pair in zip(seats, results, strict=True)]
        steps = self.recorder.record(self.core, seats, settled)
        self._recall.record(steps)
        rows = steps.mode.tolist(), steps.reward.tolist(), steps.ending.tolist()
        for seat, mode, reward, ending in zip(seats, *rows, strict=True):
            seat.unrecorded = False
            if mode == Mode.POLICY:
                seat.trusted_steps = max(seat.trusted_steps - 1, 0)
            elif mode != Mode.HUMAN:
                seat.rest()
            if ending or reward > 0 or mode == Mode.HUMAN:
                seat.stall.restart()
            elif mode == Mode.POLICY:
                seat.stall.add(seat.commanded.observation)
            if ending:
                self._end_episode(seat)

    def _settle(self, seat: Seat, result: Result) -> Result:
        """Add what operators have said. A reset counts once the robot has heard of it."""
        has_reset = seat.told_to_reset and not result.late
        if seat.mended and has_reset:
            self.core.finish_reset(seat.robot)
        if seat.verdict is False:
            return result._replace(ending=Ending.FAILED, success=0)
        if seat.verdict and (has_reset or result.ending) and result.ending != Ending.FAILED:
            return result._replace(ending=Ending.TERMINATED, success=1)
        return result

    def _end_episode(self, seat: Seat) -> None:
        by_surprise = seat.verdict is None
        self.recorder.takeovers.end_episode(seat.robot, self.clock(), by_surprise=by_surprise)
        seat.verdict, seat.mended = None, False
        seat.rest()
        # Whoever saw it fail is the one to reset it.
        if not self.core.ledger.failed[seat.robot] and (desk := self.roster.desk_of(seat)):
            self.roster.release(self.core, desk, self.clock())


def _ids(seats: Sequence[Seat]) -> Ids:
    return np.array([seat.robot for seat in seats])
