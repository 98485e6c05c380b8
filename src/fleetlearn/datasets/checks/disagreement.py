"""Places where demonstrations see the same and do different things."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from fleetlearn.data.steps import Mode, Steps
from fleetlearn.datasets.checks.finding import Finding, finding

_MOST_KEPT = 30_000
_MOST_NUMBERS = 2**20
_PLACES = 1_500
_LEAST_EPISODES, _ENOUGH_EPISODES, _MOST_EPISODES = 6, 10, 24
_NEAR = 0.3
"""How far apart two observations may be, as a root mean square of standard deviations."""
_GAP = 0.5
"""How far apart two ways of acting must be, in standard deviations."""
_LEAST_SURPRISE = 0.2
_MOST_DIRECTIONS = 8
_LEAST_SHARE = 0.002
_EXAMPLES = 5


class Disagreement:
    """Around a frame, take the nearest frame of each episode that passes close by.

    They disagree if their actions fall into two groups with a gap between them, and the small
    differences in what they observe do not say which group a frame is in.
    """

    def __init__(self, action_labels: Sequence[str]) -> None:
        self._labels, self._rng = action_labels, np.random.default_rng(0)
        self._kept: list[Steps] = []
        self._share = 1.0

    def add(self, steps: Steps) -> None:
        steps = steps[(steps.mode == Mode.HUMAN) & (self._rng.random(len(steps)) < self._share)]
        self._kept.append(steps[np.isfinite(np.hstack([steps.observation, steps.action])).all(1)])
        most = min(_MOST_KEPT, _MOST_NUMBERS // max(steps.observation.shape[1], 1))
        while sum(map(len, self._kept)) > most:
            self._kept = [part[self._rng.random(len(part)) < 0.5] for part in self._kept]
            self._share /= 2

    def findings(self) -> Iterator[Finding]:
        if sum(map(len, self._kept)) < _LEAST_EPISODES:
            return
        rows = Steps.concatenate(self._kept)
        seen, done = _standardised(rows.observation), _standardised(rows.action)
        done /= _surprise(seen, done)
        varying, norms = np.count_nonzero(seen.any(axis=0)), (seen**2).sum(axis=1)
        places, forks = self._rng.permutation(len(rows))[:_PLACES], []
        least = np.clip(2 * (varying + 1), _LEAST_EPISODES, _ENOUGH_EPISODES)
        for place in places if seen.shape[1] else ():
            distances = norms + norms[place] - np.einsum("ij,j", seen, 2 * seen[place])
            near = _neighbours(distances, rows.episode, _NEAR**2 * varying)
            if len(near) >= least and (fork := _fork(seen[near], done[near])):
                forks.append((fork[0], self._example(rows[[place]], rows[near], *fork[1:])))
        if (share := len(forks) / len(places)) >= _LEAST_SHARE:
            examples = [example for _, example in sorted(forks, key=lambda f: -f[0])[:_EXAMPLES]]
            yield finding(
                "disagreement",
                "Demonstrators disagree at {:.1%} of the frames. Most clearly, around step {step} "
                "of episode {episode}, {column} is {values[0]:.4g} in some episodes and "
                "{values[1]:.4g} in others. bc would average the two: use a multimodal "
                "--method.".format(share, **examples[0]),
                share=share,
                examples=examples,
            )

    def _example(
        self, row: Steps, near: Steps, entry: int, upper: Bool[np.ndarray, " near"]
    ) -> dict[str, Any]:
        return {
            "episode": int(row.episode[0]),
            "step": int(row.step[0]),
            "observation": row.observation[0].tolist(),
            "column": self._labels[entry],
            "values": [float(near.action[side, entry].mean()) for side in (~upper, upper)],
            "episodes": [sorted(near.episode[side].tolist()) for side in (~upper, upper)],
        }


def _standardised(values: Float[np.ndarray, "rows size"]) -> Float[np.ndarray, "rows size"]:
    mean, deviation = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
    return ((values - mean) / np.where(deviation > 0, deviation, 1)).astype(np.float32)


def _surprise(
    seen: Float[np.ndarray, "rows obs"], done: Float[np.ndarray, "rows act"]
) -> Float[np.ndarray, " act"]:
    """A target position is mostly the present one. What is chosen is the little that is left."""
    weights = np.linalg.lstsq(seen, done, rcond=1e-3)[0]
    return np.maximum((done - seen @ weights).std(axis=0), _LEAST_SURPRISE)


def _neighbours(
    distances: Float[np.ndarray, " rows"], episodes: Int[np.ndarray, " rows"], reach: float
) -> Int[np.ndarray, " near"]:
    close = np.flatnonzero(distances <= reach)
    close = close[np.argsort(distances[close])]
    return close[np.sort(np.unique(episodes[close], return_index=True)[1])[:_MOST_EPISODES]]


def _fork(
    seen: Float[np.ndarray, "near obs"], done: Float[np.ndarray, "near act"]
) -> tuple[float, int, Bool[np.ndarray, " near"]] | None:
    """Return the widest gap between actions, the entry that has it, and who lies above it."""
    count, ranked = len(done), np.sort(done, axis=0)
    fewest = max(count // 5, 2)
    gaps = np.diff(ranked, axis=0)[fewest - 1 : count - fewest]
    place, entry = np.unravel_index(gaps.argmax(), gaps.shape)
    values, gap = done[:, entry], float(gaps[place, entry])
    upper = values > ranked[fewest - 1 + place, entry]
    if gap < _GAP or gap < 3 * max(values[upper].std(), values[~upper].std()):
        return None
    return None if _is_separable(seen, upper) else (gap, int(entry), upper)


def _is_separable(seen: Float[np.ndarray, "near obs"], upper: Bool[np.ndarray, " near"]) -> bool:
    """Whether a plane parts the two groups, as it does for one demonstrator who switches."""
    from scipy.optimize import linprog  # Slow to load, and most data never gets here.

    directions, sizes, _ = np.linalg.svd(seen - seen.mean(axis=0), full_matrices=False)
    # With more directions than half the points, a plane parts most groups (Cover, 1965).
    directions = directions[:, sizes > 1e-4][:, : min(len(seen) // 2 - 1, _MOST_DIRECTIONS)]
    sides = np.column_stack([directions, np.ones(len(seen))]) * np.where(upper, 1, -1)[:, None]
    return linprog(
        np.zeros(sides.shape[1]), sides, -np.ones(len(seen)), bounds=(None, None)
    ).success
