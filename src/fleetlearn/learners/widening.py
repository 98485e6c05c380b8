"""Turning logged steps into rows that hold a history of observations and a chunk of actions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int

from fleetlearn.data.steps import Steps
from fleetlearn.policies.span import Span
from fleetlearn.robots.spaces import Spaces


class Widener:
    """Holds a row back until its chunk is known. How the rows are split up changes no result.

    A chunk stops at a change of controller or episode, and its last action fills the rest.
    """

    def __init__(self, span: Span, spaces: Spaces) -> None:
        self._span, self._spaces, self._horizon = span, spaces, span.horizon(spaces)
        self._kept: list[Steps] = []
        self._waiting = np.zeros(0, bool)

    def __call__(self, parts: Iterable[Steps], *, last: bool = False) -> Iterator[Steps]:
        """With `last`, no rows will follow these, and so nothing is held back."""
        if self._span.is_plain:
            yield from parts
            return
        for steps in parts:
            yield from self._release([steps], last=False)
        if last and self._kept:
            yield from self._release([], last=True)

    def _release(self, new: list[Steps], *, last: bool) -> Iterator[Steps]:
        span, arrived = self._span, Steps.concatenate(self._kept + new)
        waiting = np.append(self._waiting, np.ones(sum(map(len, new)), bool))
        order = np.argsort(arrived.robot, kind="stable")
        rows, place = arrived[order], np.arange(len(order))
        same_robot = _same(rows.robot)
        same_episode = same_robot & _same(rows.episode) & _same(rows.step - place)
        start, _ = _stretches(same_episode)
        _, stop = _stretches(same_episode & _same(rows.mode) & _same(rows.controller))
        _, newest = _stretches(same_robot)
        past = np.maximum(place[:, None] - np.arange(span.history), start[:, None])
        future = np.minimum(place[:, None] + np.arange(self._horizon), stop[:, None])

        whole = (future[:, -1] == place + self._horizon - 1) | rows.ends_episode[stop]
        settler = np.where(whole, future[:, -1], stop + 1)
        settled = settler <= newest
        ready = np.flatnonzero(waiting[order] & (settled | last))
        # Rows leave in the order in which they would if they had come one by one.
        moment = np.where(settled, order[np.minimum(settler, newest)], len(order))
        ready = ready[np.lexsort((order[ready], moment[ready]))]
        needed = (newest - place < span.history + self._horizon - 2) & ~rows.ends_episode[newest]
        waiting[order[ready]], kept = False, np.sort(order[needed & (not last)])
        self._kept, self._waiting = [arrived[kept]] if len(kept) else [], waiting[kept]
        if len(ready):
            yield self._widen(rows, past[ready], future[ready])

    def _widen(
        self,
        rows: Steps,
        past: Int[np.ndarray, "ready history"],
        future: Int[np.ndarray, "ready horizon"],
    ) -> Steps:
        span, spaces, ready, seen = (
            self._span,
            self._spaces,
            rows[past[:, 0]],
            rows.observation[past],
        )
        at_end = np.concatenate([ready.final_observation[:, None], seen[:, :-1]], axis=1)
        return replace(
            ready,
            observation=span.join_observations(spaces, seen),
            final_observation=span.join_observations(spaces, at_end),
            action=span.join_actions(spaces, rows.action[future]),
            proposed_action=span.join_actions(spaces, rows.proposed_action[future]),
        )


def _same(column: np.ndarray) -> Bool[np.ndarray, " rows"]:
    """Whether each entry equals the one before."""
    return np.append(False, column[1:] == column[:-1])


def _stretches(continues: Bool[np.ndarray, " rows"]) -> Int[np.ndarray, "2 rows"]:
    """Return the first and the last row of the stretch that each row is in."""
    firsts = np.flatnonzero(~continues)
    return np.stack([firsts, np.append(firsts[1:], len(continues)) - 1])[
        :, (~continues).cumsum() - 1
    ]
