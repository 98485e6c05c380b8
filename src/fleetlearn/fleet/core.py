"""Who controls which robot: a state machine with no clock, no I/O and no simulator.

Each robot goes round `observe` -> `command` -> `record` at its own pace, and every timer counts
that robot's own steps. In between, `allocate` pairs supervisors with robots, and `answer` takes
their input. The rules are those of Fleet-DAgger (Hoque et al., 2022) as IIFL uses them.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from fleetlearn.data.files import Arrays
from fleetlearn.data.steps import NO_POLICY, NOBODY, UNREPORTED, Ending, Mode, Steps, moves
from fleetlearn.fleet.ledger import Ledger
from fleetlearn.robots.batch import Outcome

Ids = Int[np.ndarray, " robots"]


@dataclass(frozen=True, kw_only=True)
class Rules:
    takeover_steps: int = 5
    """The least that a new assignment lasts: the paper's t_T."""
    reset_steps: int = 5
    """What a hard reset takes: the paper's t_R. At 0, failed robots reset by themselves."""


class Proposal(NamedTuple):
    """What the policy would do. The defaults stand for having no policy."""

    action: Float[np.ndarray, "robots act"] | float = math.nan
    uncertainty: Float[np.ndarray, " robots"] | float = math.nan
    threshold: float = math.nan
    version: Int[np.ndarray, " robots"] | int = NO_POLICY


class Question(NamedTuple):
    """A supervisor is to say what a robot should do about its observation number `tick`."""

    supervisor: int
    robot: int
    tick: int


class Commands(NamedTuple):
    mode: Int[np.ndarray, " robots"]
    action: Float[np.ndarray, "robots act"]
    """NaN for a robot that is to stand still."""


class _Phase(IntEnum):
    UNSEEN = 0
    OBSERVED = 1
    COMMANDED = 2


class Fleet:
    def __init__(
        self, *, robots: int, observation_size: int, action_size: int, rules: Rules
    ) -> None:
        self.rules = rules
        self.ledger = Ledger.blank(robots, action_size)
        self.everyone = np.arange(robots)
        self._present: set[int] = set()
        # The step that each robot is in the middle of.
        self._phase = np.full(robots, _Phase.UNSEEN, np.int8)
        self._priority = np.zeros((robots, 1))
        self._observation = np.zeros((robots, observation_size), np.float32)
        self._proposed = np.zeros((robots, action_size), np.float32)
        self._action = np.zeros((robots, action_size), np.float32)
        self._answered = np.zeros(robots, bool)
        self._uncertainty = np.zeros(robots, np.float32)
        self._threshold = np.zeros(robots, np.float32)
        self._version = np.zeros(robots, np.int32)
        self._mode = np.zeros(robots, np.int8)
        self._attendant = np.zeros(robots, np.int32)
        self._onlooker = np.full(robots, NOBODY, np.int32)
        self._finishing_reset = np.zeros(robots, bool)

    def rows_of(self, robots: Ids) -> Ids | slice:
        """Return an index for these robots. For `everyone`, a slice is many times quicker."""
        return slice(None) if robots is self.everyone else robots

    def join(self, supervisor: int) -> None:
        self._present.add(supervisor)

    def leave(self, supervisor: int) -> None:
        """Put the leaver's robot back in the queue. An unfinished reset starts again."""
        self._present.discard(supervisor)
        self._release(self.ledger.supervisor == supervisor)

    def observe(
        self,
        robots: Ids,
        observation: Float[np.ndarray, "robots obs"],
        proposal: Proposal,
        priority: Float[np.ndarray, "robots classes"] | None = None,
    ) -> None:
        """Begin a step. A robot asks for help if any class of its priority is above zero."""
        self._advance(robots, _Phase.UNSEEN, _Phase.OBSERVED)
        rows = self.rows_of(robots)
        self._observation[rows] = observation
        self._proposed[rows] = proposal.action
        self._uncertainty[rows] = proposal.uncertainty
        self._threshold[rows] = proposal.threshold
        self._version[rows] = proposal.version
        self._priority[rows] = 0
        if priority is not None:
            classes = priority.shape[1]
            if (extra := classes - self._priority.shape[1]) > 0:
                self._priority = np.pad(self._priority, ((0, 0), (0, extra)))
            self._priority[rows, :classes] = priority

    def watch(self, *, supervisor: int, robot: int) -> None:
        """Note that a supervisor has their eyes on a robot for its current step."""
        self._onlooker[self._onlooker == supervisor] = NOBODY
        self._onlooker[robot] = supervisor

    def assign(self, *, supervisor: int, robot: int, allowance: float = math.inf) -> bool:
        """Let a supervisor take a robot by their own choice, if neither has another."""
        ledger = self.ledger
        clash = (ledger.supervisor == supervisor) != (self.everyone == robot)
        if supervisor not in self._present or (clash & (ledger.supervisor != NOBODY)).any():
            return False
        owed = self.rules.takeover_steps if ledger.supervisor[robot] == NOBODY else 1
        hold = ledger.hold.copy()
        hold[robot] = max(hold[robot], owed)
        if allowance < math.inf and ledger.spent + self._committed(hold).sum() > allowance:
            return False
        ledger.supervisor[robot], ledger.hold[robot] = supervisor, hold[robot]
        return True

    def allocate(self, rng: np.random.Generator, allowance: float = math.inf) -> None:
        """Send the free supervisors to the most urgent robots that have no locked one.

        Nothing is begun that could take the total of human steps past `allowance`.
        """
        ledger = self.ledger
        assigned = ledger.supervisor != NOBODY
        # Whether a robot still needs its supervisor is known only when it reports again.
        locked = assigned & (self._bound() | (self._phase != _Phase.OBSERVED))
        free = self._present.difference(ledger.supervisor[locked].tolist())
        chosen = self._rank(~locked, rng)[: len(free)]
        hold = np.where(assigned[chosen], 1, self.rules.takeover_steps)
        if allowance < math.inf:
            committed = self._committed(ledger.hold)[locked].sum()
            affordable = np.cumsum(self._worst_case(hold)) <= allowance - ledger.spent - committed
            chosen, hold = chosen[affordable], hold[affordable]

        dropped = assigned & ~locked
        dropped[chosen] = False
        self._release(np.flatnonzero(dropped))
        newcomers = chosen[~assigned[chosen]]
        spare = sorted(free.difference(ledger.supervisor[chosen].tolist()))
        ledger.supervisor[newcomers] = rng.permutation(spare)[: len(newcomers)]
        ledger.hold[chosen] = hold

    def unanswered(self) -> Ids:
        """Return the robots that wait for a supervisor's action."""
        return np.flatnonzero(self._expects_answer(slice(None)))

    def answer_all(self, robots: Ids, actions: Float[np.ndarray, "robots act"]) -> None:
        """Take actions for robots that are `unanswered`, from supervisors who are never late."""
        self._action[robots], self._answered[robots] = actions, True

    def answer(self, question: Question, action: Float[np.ndarray, " act"]) -> bool:
        """Take a supervisor's action. One that is late, repeated or not theirs is dropped."""
        supervisor, robot, tick = question
        ledger = self.ledger
        current = ledger.supervisor[robot] == supervisor and ledger.tick[robot] == tick
        if not (current and self._expects_answer(robot)):
            return False
        self._action[robot], self._answered[robot] = action, True
        return True

    def command(
        self, robots: Ids, grounded: Bool[np.ndarray, " robots"] | bool = False
    ) -> Commands:
        """Decide for good what these robots do. Those that are `grounded` do not move alone."""
        self._advance(robots, _Phase.OBSERVED, _Phase.COMMANDED)
        ledger, rows = self.ledger, self.rows_of(robots)
        if len(unbound := robots[(~self._bound() & (ledger.supervisor != NOBODY))[rows]]):
            self._release(unbound)
        supervisor, failed = ledger.supervisor[rows], ledger.failed[rows]
        helped, action = supervisor != NOBODY, self._proposed.take(robots, axis=0)
        mode = np.full(len(robots), Mode.POLICY, np.int8)
        mode[helped | np.isnan(action[:, 0]) | grounded] = Mode.HOLDING
        mode[self._answered[rows]] = Mode.HUMAN
        mode[failed] = np.where(helped[failed], Mode.RESETTING, Mode.WAITING)

        driven = np.flatnonzero(mode == Mode.HUMAN)
        action[driven] = self._action.take(robots[driven], axis=0)
        action[np.flatnonzero(~moves(mode))] = np.nan
        # Whoever has been sent to another robot since is no longer looking at this one.
        onlooker = self._onlooker[robots]
        if len(watched := np.flatnonzero(onlooker != NOBODY)):
            onlooker[watched[np.isin(onlooker[watched], ledger.supervisor)]] = NOBODY
        self._attendant[rows] = np.where(helped, supervisor, onlooker)
        self._mode[rows], self._action[rows] = mode, action
        self._onlooker[rows], self._answered[rows] = NOBODY, False

        served = robots[_takes_effort(mode)]
        ledger.spent += len(served)
        ledger.hold[served] = np.maximum(ledger.hold[served] - 1, 0)
        if len(resetting := robots[mode == Mode.RESETTING]):
            ledger.reset_progress[resetting] += 1
            finishing = resetting[ledger.reset_progress[resetting] >= self.rules.reset_steps]
            ledger.reset_progress[finishing], self._finishing_reset[finishing] = 0, True
            self._priority[finishing] = 0
        return Commands(mode, action)

    def withhold(self, robots: Ids) -> None:
        """Note that these robots stood still after all, as their commands came too late."""
        robots = robots[moves(self._mode[robots])]
        self.ledger.spent -= (self._mode[robots] == Mode.HUMAN).sum()
        self._mode[robots], self._action[robots] = Mode.HOLDING, np.nan

    def finish_reset(self, robot: int) -> None:
        """End a failed robot's hard reset with the step that it has been commanded."""
        self.ledger.reset_progress[robot], self._finishing_reset[robot] = 0, True

    def amend(self, robot: int, action: Float[np.ndarray, " act"]) -> Float[np.ndarray, " act"]:
        """Log this in place of the action just commanded."""
        self._action[robot] = action
        return action

    def retire(self, robots: Ids) -> None:
        """Take robots out of the queue and away from their supervisors, until they next report."""
        self._release(robots)
        self._priority[robots] = 0

    def record(self, robots: Ids, outcome: Outcome, time: float) -> Steps:
        """End a step and return its rows. A robot at step 0 afterwards needs a new episode."""
        self._advance(robots, _Phase.COMMANDED, _Phase.UNSEEN)
        ledger, rows = self.ledger, self.rows_of(robots)
        mode, attendant = self._mode[robots], self._attendant[robots]
        # A failed robot does and earns nothing, whatever it reports.
        working = ~ledger.failed[rows]
        over = (outcome.ending != Ending.NONE) & working
        ending = np.where(over, outcome.ending, Ending.NONE).astype(np.int8)
        ending[self._finishing_reset[rows]] = Ending.RESET
        # The log's columns keep their types, whichever ones a driver passes.
        action = self._action.take(robots, axis=0)
        if not (unreported := np.isnan(outcome.applied_action)).all():
            np.copyto(action, outcome.applied_action, where=~unreported & working[:, None])
        final, last = np.full(outcome.observation.shape, np.nan, np.float32), np.flatnonzero(over)
        final[last] = outcome.observation[last]
        steps = Steps(
            robot=robots.astype(np.int32),
            episode=ledger.episode[robots],
            step=ledger.step[robots],
            tick=ledger.tick[robots],
            time=np.full(len(robots), time, float),
            observation=self._observation.take(robots, axis=0),
            action=action,
            proposed_action=self._proposed.take(robots, axis=0),
            mode=mode,
            controller=np.where(_takes_effort(mode), attendant, NOBODY),
            watcher=attendant,
            uncertainty=self._uncertainty[robots],
            threshold=self._threshold[robots],
            policy_version=self._version[robots],
            reward=np.where(working, outcome.reward.astype(float), 0.0),
            cost=outcome.cost.astype(float),
            ending=ending,
            success=np.where(over, outcome.success, UNREPORTED).astype(np.int8),
            final_observation=final,
        )
        ledger.tick[rows] += 1
        ledger.step[rows] += 1
        still = robots[~steps.moved]
        earlier = ledger.last_action[still]
        ledger.last_action[rows], ledger.last_action[still] = action, earlier
        self._finishing_reset[rows] = False
        if len(ended := np.flatnonzero(ending != Ending.NONE)):
            broken = (ending[ended] == Ending.FAILED) & (self.rules.reset_steps > 0)
            self._priority[robots[ended]], ledger.failed[robots[ended]] = 0, broken
            ledger.begin_episodes(robots[ended[~broken]])
        return steps

    def snapshot(self) -> Arrays:
        """Copy all that `restore` needs, when no robot is in the middle of a step."""
        return {name: np.array(value) for name, value in vars(self.ledger).items()}

    def restore(self, snapshot: Arrays) -> None:
        self.ledger = Ledger(**{name: snapshot[name].copy() for name in vars(self.ledger)})

    def _advance(self, robots: Ids, current: _Phase, following: _Phase) -> None:
        rows = self.rows_of(robots)
        if (out_of_turn := self._phase[rows] != current).any():
            raise ValueError(f"Robots {robots[out_of_turn]} are not {current.name.lower()}.")
        self._phase[rows] = following

    def _bound(self) -> Bool[np.ndarray, " robots"]:
        """Whether each robot's supervisor owes it more steps."""
        return (self.ledger.hold > 0) | (self.ledger.reset_progress > 0)

    def _expects_answer(self, robots: int | slice) -> np.ndarray:
        observed = self._phase[robots] == _Phase.OBSERVED
        unanswerable = self.ledger.failed[robots] | self._answered[robots]
        return observed & (self.ledger.hold[robots] > 0) & ~unanswerable

    def _rank(self, eligible: Bool[np.ndarray, " robots"], rng: np.random.Generator) -> Ids:
        """Return the eligible robots that ask for help, most urgent first."""
        asking = np.flatnonzero(eligible & reduce(np.logical_or, self._priority.T > 0))
        # Failed robots often tie; breaking ties by index would starve the last ones.
        return asking[np.lexsort((rng.random(len(asking)), *-self._priority[asking].T[::-1]))]

    def _worst_case(self, hold: Int[np.ndarray, " robots"]) -> Int[np.ndarray, " robots"]:
        """The most that a hold can cost: a reset may begin on its last step."""
        return np.where(hold > 0, hold + max(self.rules.reset_steps - 1, 0), 0)

    def _committed(self, hold: Int[np.ndarray, " robots"]) -> Int[np.ndarray, " robots"]:
        """The most that each robot's supervisor may still have to spend on it."""
        progress = self.ledger.reset_progress
        reset_left = np.where(progress > 0, self.rules.reset_steps - progress, 0)
        return np.maximum(self._worst_case(hold), reset_left)

    def _release(self, robots: np.ndarray) -> None:
        ledger = self.ledger
        ledger.supervisor[robots] = NOBODY
        ledger.hold[robots] = ledger.reset_progress[robots] = 0
        self._answered[robots] = False


def _takes_effort(mode: Int[np.ndarray, " robots"]) -> Bool[np.ndarray, " robots"]:
    return (mode == Mode.HUMAN) | (mode == Mode.RESETTING)
