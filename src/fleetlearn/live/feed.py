"""Which of the log's rows a live learner trains on, and which it is checked on."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.standing import Standing
from fleetlearn.data.steps import Mode, Steps
from fleetlearn.learners.widening import Widener
from fleetlearn.policies.span import Span
from fleetlearn.robots.spaces import Spaces

_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 512
_MAX_HELD_OUT_BYTES = 64 * 2**20
_STRETCH = 32
"""Steps that are kept or left together, so that they still link up as transitions."""


@dataclass(frozen=True)
class Shares:
    """How much of each kind of step is kept. The sample is even over the whole run."""

    human: float = 1.0
    own: float = 1.0


class HeldOut(NamedTuple):
    lot: float
    place: tuple[int, int, int]
    observation: Float[np.ndarray, " obs"]
    previous_action: Float[np.ndarray, " act"]
    action: Float[np.ndarray, " act"]


class Feed:
    """Follows the demonstrations and the log. Discarded steps never come out of it."""

    def __init__(self, folder: RunFolder, shares: Shares, span: Span, spaces: Spaces) -> None:
        self._shares, self._sources = shares, []
        logs = {folder.demonstrations: Standing(), folder.steps: Standing.of(folder.events())}
        for log, standing in logs.items():
            keep = partial(self._keep, standing)
            # A kept row's history and chunk come from rows that may not be kept.
            read = log.follow(keep if span.is_plain else None)
            widen = partial(Widener(span, spaces), last=log is folder.demonstrations)
            self._sources.append((read, widen, keep))
        self._last: dict[tuple[int, int], tuple[int, np.ndarray, bool]] = {}
        self.held_out: list[HeldOut] = []

    def read(self) -> Iterator[Steps]:
        """Yield the rows to train on that are new since the last call."""
        for source, (read, widen, keep) in enumerate(self._sources):
            for steps in widen(read()):
                if len(kept := self._sift(source, steps[keep(steps)])):
                    yield kept

    def _keep(self, standing: Standing, steps: Steps) -> np.ndarray:
        share = np.where(steps.mode == Mode.HUMAN, self._shares.human, self._shares.own)
        drawn = _lots(steps.robot, steps.tick // _STRETCH, salt=1) < share
        return steps.moved & drawn & ~standing.discarded(steps)

    def _sift(self, source: int, steps: Steps) -> Steps:
        lots = _lots(steps.robot, steps.tick, salt=2)
        aside = (steps.mode == Mode.HUMAN) & (lots < _HELD_OUT_SHARE)
        numbers = steps.step.copy()
        for row, (robot, tick) in enumerate(
            zip(steps.robot.tolist(), steps.tick.tolist(), strict=True)
        ):
            nothing = np.full_like(steps.action[row], np.nan)
            last_tick, last_action, was_aside = self._last.get(
                (source, robot), (-2, nothing, False)
            )
            follows = tick == last_tick + 1 and numbers[row] > 0
            if aside[row]:
                seen, previous = steps.observation[row].copy(), last_action if follows else nothing
                place = source, robot, tick
                self._set_aside(HeldOut(lots[row], place, seen, previous, steps.action[row].copy()))
            # As the start of an episode, a row after a gap is linked to nothing before it.
            numbers[row] *= follows and not was_aside
            self._last[source, robot] = tick, steps.action[row].copy(), aside[row]
        return replace(steps, step=numbers)[~aside]

    def _set_aside(self, row: HeldOut) -> None:
        heapq.heappush(self.held_out, row)
        if len(self.held_out) > min(
            _MOST_HELD_OUT, max(_MAX_HELD_OUT_BYTES // row.observation.nbytes, 16)
        ):
            heapq.heappop(self.held_out)


def _lots(
    robots: Int[np.ndarray, " rows"], ticks: Int[np.ndarray, " rows"], salt: int
) -> np.ndarray:
    """Return a fixed number in [0, 1) for each place, by the mixer of SplitMix64."""
    bits = ((robots.astype(np.uint64) << 44) + (ticks.astype(np.uint64) << 2)) + salt
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> shift)) * np.uint64(factor)
    return (bits >> 11) / 2**53
