"""Simulated people: each watches one robot, and takes over on their own judgement, but late."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float

from fleetlearn.data.files import Arrays
from fleetlearn.data.steps import NOBODY
from fleetlearn.errors import blaming
from fleetlearn.fleet.core import Fleet
from fleetlearn.robots.spaces import Spaces
from fleetlearn.supervisors.supervisor import NamedSupervisor, Scene

_HAND_BACK_AFTER = 3
"""Steps in a row on which the policy would have done something acceptable."""
_ATTENTION_STEPS = 500
"""How long a person watches one episode, if other robots go unwatched meanwhile."""
_SECOND_THOUGHTS = 8
"""How often a supervisor is asked before an action counts as none of theirs: some toss coins."""


@dataclass(frozen=True, kw_only=True)
class Person:
    """What turns a supervisor into a person."""

    delay_steps: int
    """From seeing a mistake to having the controls. The policy drives meanwhile."""
    tolerance: float
    """How far an action may be from a supervisor's, in half-ranges of the action space."""
    noise: float = 0.0
    """The tremor of their hands in the same units, or the chance of a random Discrete action."""
    practice_steps: int | None = None
    """The fleet steps in which that noise halves."""

    def hands(self, supervisor: NamedSupervisor, spaces: Spaces) -> NamedSupervisor:
        """Return the supervisor as this person plays them at the controls."""
        low, high = spaces.action_bounds

        def advise(scene: Scene) -> Any:
            action, rng = supervisor.ask(scene, spaces), scene.rng
            noise = self.noise * 0.5 ** (scene.tick / (self.practice_steps or np.inf))
            if not spaces.choices:
                action = np.clip(action + rng.normal(0, noise * (high - low) / 2), low, high)
            elif rng.random() < noise:
                action = low + rng.integers(spaces.choices)
            return spaces.native_actions(action[None])[0]

        return replace(supervisor, advise=advise) if self.noise else supervisor

    def objects(
        self,
        supervisors: Sequence[NamedSupervisor],
        scene: Scene,
        action: Float[np.ndarray, " act"],
        spaces: Spaces,
    ) -> bool:
        """Whether none of the task's supervisors would stand for this action."""
        if np.isnan(action).any():
            return True
        return not any(self._accepts(one, scene, action, spaces) for one in supervisors)

    def _accepts(
        self, supervisor: NamedSupervisor, scene: Scene, action: np.ndarray, spaces: Spaces
    ) -> bool:
        if supervisor.objects:
            with blaming(f"The supervisor {supervisor.name}"):
                return not supervisor.objects(scene, spaces.native_actions(action[None])[0])
        low, high = spaces.action_bounds
        slack = 0.0 if spaces.choices else self.tolerance * (high - low) / 2
        ways = (supervisor.ask(scene, spaces) for _ in range(_SECOND_THOUGHTS))
        return any((np.abs(way - action) <= slack).all() for way in ways)


class Watch:
    """The people on duty: whom each watches, and how near each is to taking or leaving control."""

    def __init__(
        self, person: Person, supervisors: Sequence[NamedSupervisor], spaces: Spaces, humans: int
    ) -> None:
        self._person, self._supervisors, self._spaces = person, supervisors, spaces
        self._state = np.zeros((4, humans), np.int64)
        self._robot, self._watched_for, self._countdown, self._content_for = self._state
        self._robot[:] = np.arange(humans)

    def look(
        self,
        core: Fleet,
        proposed: Float[np.ndarray, "robots act"],
        scene_of: Callable[[int], Scene],
        allowance: float,
    ) -> None:
        """Let everyone react to this step, between the core's `observe` and `allocate`."""
        ledger = core.ledger
        held = np.flatnonzero(ledger.supervisor != NOBODY)
        self._robot[ledger.supervisor[held]] = held
        for human in range(len(self._robot)):
            robot = self._turn_to_robot(human, core)
            core.watch(supervisor=human, robot=robot)
            if ledger.failed[robot]:
                self._content_for[human] = _HAND_BACK_AFTER  # A hard reset is no takeover.
                continue
            arguments = self._supervisors, scene_of(robot), proposed[robot], self._spaces
            staying = self._content_for[human] < _HAND_BACK_AFTER or ledger.hold[robot] > 0
            if ledger.supervisor[robot] == human and staying:
                objects = self._person.objects(*arguments)
                self._content_for[human] = 0 if objects else self._content_for[human] + 1
                self._countdown[human] = 0
                wants_controls = self._content_for[human] < _HAND_BACK_AFTER
            else:
                if not self._countdown[human] and self._person.objects(*arguments):
                    self._countdown[human] = self._person.delay_steps + 1
                wants_controls = self._countdown[human] == 1
                self._countdown[human] = max(int(self._countdown[human]) - 1, 0)
                self._content_for[human] = 0
            if wants_controls:
                core.assign(supervisor=human, robot=robot, allowance=allowance)

    def snapshot(self) -> Arrays:
        return {"watch": self._state.copy()}

    def restore(self, snapshot: Arrays) -> None:
        self._state[:] = snapshot["watch"]

    def _turn_to_robot(self, human: int, core: Fleet) -> int:
        """Stay with a robot through its episode, and then go on to the next that nobody watches."""
        ledger, robot = core.ledger, self._robot[human]
        self._watched_for[human] += 1
        over = ledger.failed[robot] or (ledger.step[robot] == 0 and ledger.tick[robot] > 0)
        bored = self._watched_for[human] > _ATTENTION_STEPS and not self._countdown[human]
        holder = ledger.supervisor[robot]
        if holder != human and (over or bored or holder != NOBODY):
            others = set(np.delete(self._robot, human).tolist())
            count = len(ledger.step)
            onward = ((robot + ahead) % count for ahead in range(1, count + 1))
            self._robot[human] = next(one for one in onward if one not in others)
            self._watched_for[human] = self._countdown[human] = 0
        return int(self._robot[human])
