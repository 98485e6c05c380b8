"""Stretches in which nothing happens. A policy that copies them stops, and stays stopped."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float

from fleetlearn.data.steps import Steps
from fleetlearn.datasets.checks.finding import Finding, finding

_LEAST_FRAMES = 10
_LEAST_SECONDS = 0.5
_STILL = 0.1
"""The share of the usual change from frame to frame below which nothing moves."""
_EXAMPLES = 5


class _Pace:
    """The mean change of each number so far, which is the scale for calling a change small."""

    def __init__(self) -> None:
        self._total: np.ndarray | float = 0.0
        self._count = 0

    def is_still(
        self, values: Float[np.ndarray, "rows size"], linked: Bool[np.ndarray, " rows-1"]
    ) -> Bool[np.ndarray, " rows-1"]:
        with np.errstate(invalid="ignore", over="ignore"):
            changes = np.abs(np.diff(values, axis=0))
        changes[~linked] = changes[~np.isfinite(changes)] = 0
        self._total = total = self._total + changes.sum(axis=0, dtype=float)
        self._count += int(linked.sum())
        weights = np.divide(self._count, total, out=np.zeros_like(total), where=total > 0)
        return changes @ weights <= _STILL * np.count_nonzero(total)


class Idleness:
    """A frame is idle if neither observation nor action changes, or if the action is all zero."""

    def __init__(self, hz: float | None) -> None:
        self._least = max(_LEAST_FRAMES, round(_LEAST_SECONDS * (hz or 0)))
        self._observation, self._action = _Pace(), _Pace()
        self._last: Steps | None = None
        self._open = 0
        """For how many changes up to the last row nothing has moved."""
        self._stretches: dict[tuple[int, int], int] = {}
        self._frames, self._continuous = 0, False

    def add(self, steps: Steps) -> None:
        self._frames += len(steps)
        rows = Steps.concatenate([self._last, steps]) if self._last else steps
        self._last, action = steps[[-1]], rows.action
        # Zero is no pause where it is merely the first of several choices.
        self._continuous |= action.shape[1] > 1 or bool((action != action.round()).any())
        linked = np.diff(rows.episode) == 0
        zero = (np.count_nonzero(action, axis=1) == 0) & self._continuous
        still = self._observation.is_still(rows.observation, linked)
        still &= self._action.is_still(action, linked)
        idle = linked & (still | (zero[1:] & zero[:-1]))
        starts, stops = np.flatnonzero(np.diff(idle, prepend=False, append=False)).reshape(-1, 2).T
        lengths = stops - starts + 1 + self._open * (starts == 0)
        self._open = int(lengths[-1]) - 1 if idle[-1:].any() else 0
        for stop, length in zip(
            *(a[lengths >= self._least] for a in (stops, lengths)), strict=True
        ):
            self._stretches[int(rows.episode[stop]), int(rows.step[stop] - length + 1)] = int(
                length
            )

    def findings(self) -> Iterator[Finding]:
        if not self._stretches:
            return
        frames = sum(self._stretches.values())
        longest = sorted(self._stretches.items(), key=lambda item: -item[1])[:_EXAMPLES]
        (episode, step), length = longest[0]
        yield finding(
            "idle",
            f"{frames:,} frames ({frames / self._frames:.1%}) are idle, in stretches of "
            f"{self._least} or more. The longest has {length:,}, from step {step} of episode "
            f"{episode}. A policy may learn to stand still: trim them, or use a --chunk.",
            frames=frames,
            examples=[{"episode": e, "step": s, "frames": n} for (e, s), n in longest],
        )
