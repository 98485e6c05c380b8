"""Where takeovers begin and end, as the operators who make them see it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fleetlearn.data.files import Arrays
from fleetlearn.data.steps import NOBODY

_RUN_ON_SECONDS = 2.0
"""How long a person may drive on before they notice that an episode has ended."""


class Takeover(NamedTuple):
    robot: int
    first_tick: int
    last_tick: int
    first_version: int
    """The first policy that could have learned from it."""


class Takeovers:
    """One lasts until it is handed back, its episode ends, or someone else drives the robot.

    So it outlasts a hold, a break, and a reconnection or restart of either side.
    """

    def __init__(self, bookmark: Arrays, discards: Sequence[Mapping[str, Any]]) -> None:
        self.unfinished: dict[int, int] = dict(_rows(bookmark, "unfinished_by"))
        """The robots that were given out and not handed back, and who has driven each last."""
        # A discard is on disk at once, and the bookmark may be older.
        gone = {(event["robot"], event["first_tick"]) for event in discards}
        stored = {operator: Takeover(*row) for operator, *row in _rows(bookmark, "takeovers")}
        self.last = {operator: one for operator, one in stored.items() if one[:2] not in gone}
        """By operator."""
        self._cut_short: dict[int, tuple[Takeover, float]] = {}

    def bookmark(self) -> Arrays:
        return {
            "unfinished_by": np.array(list(self.unfinished.items()), int),
            "takeovers": np.array([(operator, *one) for operator, one in self.last.items()], int),
        }

    def begin(self, robot: int) -> None:
        self.unfinished.setdefault(robot, NOBODY)

    def finish(self, robot: int) -> None:
        del self.unfinished[robot]

    def note_step(self, operator: int, step: Takeover, now: float) -> None:
        """Add a takeover of one step to the operator's last, or begin their next with it."""
        if last := self._under_way(operator, step.robot):
            step = last._replace(last_tick=step.last_tick)
        self.last[operator], self.unfinished[step.robot] = step, operator
        if operator in self._cut_short and now > self._cut_short[operator][1]:
            del self._cut_short[operator]

    def end_episode(self, robot: int, now: float, *, by_surprise: bool) -> None:
        if robot in self.unfinished:
            operator, self.unfinished[robot] = self.unfinished[robot], NOBODY
            if by_surprise and (last := self.last.get(operator)) and last.robot == robot:
                self._cut_short[operator] = last, now + _RUN_ON_SECONDS

    def pop(self, operator: int) -> set[Takeover]:
        """Take their last, and the one before if the last only ran on past its episode's end."""
        cut_short, _ = self._cut_short.pop(operator, (None, None))
        return {one for one in (cut_short, self.last.pop(operator, None)) if one}

    def _under_way(self, operator: int, robot: int) -> Takeover | None:
        last = self.last.get(operator)
        return last if last and last.robot == robot and self.unfinished[robot] == operator else None


def _rows(bookmark: Arrays, name: str) -> list[Any]:
    return bookmark[name].tolist() if name in bookmark else []
