"""A fleet of make-believe robots that any sequence of events can drive.

A robot's observation is its number and its count of steps, and a supervisor's action repeats the
observation and signs it. So the log alone shows which observation each action answered.
"""

import math

import numpy as np

from fleetlearn.data.steps import Ending, Mode, Steps, moves
from fleetlearn.fleet.core import Fleet, Proposal, Question, Rules
from fleetlearn.robots.batch import Outcome

POLICY_SIGNATURE = -7.0
FINAL = 0.5
"""Added to the count of steps in the observation with which an episode ends."""


class ScriptedFleet:
    def __init__(self, robots, humans, *, takeover_steps=5, reset_steps=5, budget=math.inf, seed=0):
        self.rules = Rules(takeover_steps=takeover_steps, reset_steps=reset_steps)
        self.core = Fleet(robots=robots, observation_size=2, action_size=3, rules=self.rules)
        self.everyone, self.budget = np.arange(robots), budget
        self.rng = np.random.default_rng(seed)
        self.ticks = np.zeros(robots, int)
        self.broken = np.zeros(robots, bool)
        self.modes = np.zeros(robots, int)
        self.parts = []
        self.executed = []
        """The signed actions that were sent to robots."""
        for person in range(humans):
            self.core.join(person)

    @property
    def log(self):
        return Steps.concatenate(self.parts)

    def observe(self, robots, uncertainty=0.0):
        """Report. Uncertain robots ask first, and then failed ones."""
        robots = np.asarray(robots)
        observation = np.column_stack([robots, self.ticks[robots]])
        action = np.column_stack([observation, np.full(len(robots), POLICY_SIGNATURE)])
        uncertainty = np.broadcast_to(uncertainty, robots.shape).astype(float)
        priority = np.column_stack([uncertainty, self.broken[robots]])
        self.core.observe(robots, observation, Proposal(action, uncertainty, 0.5, 1), priority)

    def questions(self):
        ledger = self.core.ledger
        return [Question(ledger.supervisor[r], r, ledger.tick[r]) for r in self.core.unanswered()]

    def allocate(self):
        self.core.allocate(self.rng, self.budget)

    def answer(self, question):
        signed = np.array([question.robot, question.tick, question.supervisor])
        return self.core.answer(question, signed)

    def command(self, robots):
        mode, action = self.core.command(np.asarray(robots))
        self.modes[robots] = mode
        self.executed += [tuple(row) for row in action[mode == Mode.HUMAN].tolist()]
        return mode, action

    def record(self, robots, ending=Ending.NONE):
        """Finish the step. A robot that moved earns 1 and may end its episode."""
        robots = np.asarray(robots)
        moved = moves(self.modes[robots])
        outcome = Outcome.uneventful(np.column_stack([robots, self.ticks[robots] + FINAL]), 3)
        outcome.reward[:] = moved
        outcome.ending[:] = np.where(moved, ending, Ending.NONE)
        steps = self.core.record(robots, outcome, 0.0)
        self.ticks[robots] += 1
        self.broken[robots[outcome.ending == Ending.FAILED]] = self.rules.reset_steps > 0
        self.broken[robots[steps.ending == Ending.RESET]] = False
        self.parts.append(steps)
        return steps

    def step(self, uncertainty=0.0, ending=Ending.NONE):
        """Take every robot through one step, with supervisors who answer at once."""
        self.observe(self.everyone, uncertainty)
        self.allocate()
        for question in self.questions():
            assert self.answer(question)
        self.command(self.everyone)
        return self.record(self.everyone, ending)

    def story(self, robot):
        """One letter for each step: Policy, Human, hOlding, Waiting or Resetting."""
        log = self.log
        return "".join("PHOWR"[mode] for mode in log.mode[log.robot == robot])
