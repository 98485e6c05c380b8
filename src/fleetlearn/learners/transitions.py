"""Every step that a robot took, linked to the next, whoever drove."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import jax
import numpy as np
from jaxtyping import Int

from fleetlearn.data.steps import NOBODY, Ending, Mode, Steps
from fleetlearn.learners.growing import Growing, Observations
from fleetlearn.learners.pools import Pool
from fleetlearn.robots.spaces import Spaces

UNLINKED = -1
_FLAGS = "terminal", "human", "takeover"
_MAX_WAITING = 2**20
"""Observed numbers that may arrive before they are linked, which is quicker for many at once."""

Picks = Int[np.ndarray, "*rows"]
Kind = Literal["any", "human", "own", "watched"]
"""A policy's own rows are those that no person drove, and the watched ones are among them."""


class Batch(NamedTuple):
    """Rows of transitions. A rule gets them in the policies' scaled units."""

    observation: Any
    action: Any
    proposed: Any
    """What the policy would have done."""
    reward: Any
    next_observation: Any
    terminal: Any
    """Whether the episode really ended, which a time limit does not."""
    human: Any
    takeover: Any
    """Whether a person took over on this very step."""
    extras: Any = None
    """What the rule attached when it drew these rows."""


class Transitions:
    """Holds each observation once. The result does not depend on how the rows were split up."""

    def __init__(self, spaces: Spaces) -> None:
        act = (spaces.action_size,)
        self._observations = Observations(spaces)
        self._finals = Observations(spaces)
        self._columns = Growing(
            np.dtype(
                [("action", "f4", act), ("proposed", "f4", act), ("reward", "f4")]
                + [(flag, "?") for flag in (*_FLAGS, "watched")]
                + [(link, "i8") for link in ("previous", "next", "final")]
            )
        )
        self._rows_of = {kind: Growing(np.int64) for kind in get_args(Kind)}
        self._loose_ends = np.zeros(0, np.int64)
        self._last_rows: dict[int, tuple[int, int]] = {}
        self._arrived: list[Steps] = []
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, steps: Steps) -> None:
        self._arrived.append(steps)
        self._count += int(steps.moved.sum())
        if (self._count - len(self._columns.rows)) * steps.observation.shape[1] > _MAX_WAITING:
            self._absorb()

    @property
    def columns(self) -> np.ndarray:
        self._absorb()
        return self._columns.rows

    @property
    def observations(self) -> Observations:
        self._absorb()
        return self._observations

    def pool(self, kind: Kind) -> Pool:
        """Return the rows of this kind whose next observation is known."""
        self._absorb()
        return Pool(self._rows_of[kind].rows, self._loose_ends)

    def gather(self, picks: Picks) -> Batch:
        rows = self.columns[picks]
        next_observation = self.observations[rows["next"]]
        ended = rows["final"] != UNLINKED
        finals = self._finals[rows["final"][ended]]
        for part, final in zip(*map(jax.tree.leaves, (next_observation, finals)), strict=True):
            part[ended] = final
        return Batch(
            observation=self.observations[picks],
            next_observation=next_observation,
            **{name: rows[name] for name in ("action", "proposed", "reward", *_FLAGS)},
        )

    def _absorb(self) -> None:
        if not self._arrived:
            return
        steps, self._arrived = Steps.concatenate(self._arrived), []
        (previous, earlier), steps = self._find_previous(steps), steps[steps.moved]
        first, ended = len(self._columns.rows), steps.ends_episode
        new = np.empty(len(steps), self._columns.rows.dtype)
        new["action"], new["reward"] = steps.action, steps.reward
        # A demonstration has no proposal.
        unproposed = np.isnan(steps.proposed_action)
        new["proposed"] = np.where(unproposed, steps.action, steps.proposed_action)
        new["terminal"] = ended & (steps.ending != Ending.TRUNCATED)
        new["human"], new["watched"] = steps.mode == Mode.HUMAN, steps.watcher != NOBODY
        new["final"] = np.where(ended, len(self._finals) + ended.cumsum() - 1, UNLINKED)
        new["previous"], new["next"] = previous, UNLINKED
        self._columns.extend(new)
        was_human = (earlier != UNLINKED) & self._columns.rows["human"][earlier]
        self._columns.rows["takeover"][first:] = new["human"] & ~was_human
        self._observations.extend(steps.observation)
        self._finals.extend(steps.final_observation[ended])
        linked = np.flatnonzero(new["previous"] != UNLINKED)
        self._columns.rows["next"][new["previous"][linked]] = first + linked
        self._sort_into_pools(first + np.arange(len(new)), new["human"], new["watched"])

    def _sort_into_pools(self, rows: Picks, human: np.ndarray, watched: np.ndarray) -> None:
        members = rows, rows[human], rows[~human], rows[~human & watched]
        for known, more in zip(self._rows_of.values(), members, strict=True):
            known.extend(more)
        open_rows = np.append(self._loose_ends, rows)
        following, final = (self._columns.rows[link][open_rows] for link in ("next", "final"))
        self._loose_ends = open_rows[(following == UNLINKED) & (final == UNLINKED)]

    def _find_previous(self, steps: Steps) -> Int[np.ndarray, "2 moves"]:
        """For each move, find the row of that robot's last one: in this episode, and in any."""
        found: list[tuple[int, int]] = []
        places = steps.robot.tolist(), steps.step.tolist(), steps.moved.tolist()
        for robot, step, moved in zip(*places, strict=True):
            in_episode, in_any = self._last_rows.get(robot, (UNLINKED, UNLINKED))
            self._last_rows[robot] = in_episode if step else UNLINKED, in_any
            if moved:
                row = len(self._columns.rows) + len(found)
                found.append(self._last_rows[robot])
                self._last_rows[robot] = row, row
        return np.array(found, np.int64).reshape(-1, 2).T


@dataclass(frozen=True)
class Window:
    """Some consecutive rounds of data. Human rows are never forgotten, but the policy's own are."""

    data: Transitions
    start: int
    """The first row of the first of these rounds."""
    fresh: int
    """The first row of the last."""
    ends: Int[np.ndarray, " rounds"]
    """How many rows there were when each of the rounds ended."""

    def human(self, updates: int, count: int, rng: np.random.Generator) -> Picks | None:
        """Each update draws from the human rows up to one round, which it picks at random."""
        if not (pool := self.data.pool("human")):
            return None
        known = pool.count_before(rng.choice(self.ends, (updates, 1)))
        return pool[rng.integers(np.where(known > 0, known, len(pool)), size=(updates, count))]

    def mixed(
        self, updates: int, count: int, rng: np.random.Generator, *, watched: bool = False
    ) -> Picks | None:
        """Half human rows, then half the policy's own, or only those that someone `watched`."""
        if (human := self.human(updates, count, rng)) is None:
            return None
        if pool := self.data.pool("watched" if watched else "own"):
            # With no recent row, all count.
            first = pool.count_before(self.start) % len(pool)
            places = first + rng.integers(len(pool) - first, size=(updates, count - count // 2))
            human[:, count // 2 :] = pool[places]
        return human

    def any(self, updates: int, count: int, rng: np.random.Generator) -> Picks | None:
        pool = self.data.pool("any")
        return pool[rng.integers(len(pool), size=(updates, count))] if pool else None
