"""Columns that never change, are not finite, or leave the action's bounds."""

from collections.abc import Iterator

import numpy as np

from fleetlearn.data.steps import Steps
from fleetlearn.datasets.checks.finding import Finding, finding
from fleetlearn.datasets.recording import Recording
from fleetlearn.datasets.source import listed


class Columns:
    def __init__(self, recording: Recording, bounds: tuple[np.ndarray, np.ndarray] | None) -> None:
        self._labels = np.array([*recording.observation_labels, *recording.action_labels])
        self._actions, self._bounds = slice(len(recording.observation_labels), None), bounds
        self._low, self._high = np.full((2, len(self._labels)), [[np.inf], [-np.inf]])
        self._broken, self._outside = np.zeros((2, len(self._labels)), int)
        self._frames = self._broken_frames = self._outside_frames = 0

    def add(self, steps: Steps) -> None:
        values = np.hstack([steps.observation, steps.action])
        self._frames += len(steps)
        if (broken := ~np.isfinite(values)).any():
            values[broken] = np.nan
            self._broken += broken.sum(axis=0)
            self._broken_frames += int(broken.any(axis=1).sum())
        self._low = np.fmin(self._low, np.fmin.reduce(values))
        self._high = np.fmax(self._high, np.fmax.reduce(values))
        if self._bounds:
            actions = values[:, self._actions]
            outside = (actions < self._bounds[0]) | (actions > self._bounds[1])
            self._outside[self._actions] += outside.sum(axis=0)
            self._outside_frames += int(outside.any(axis=1).sum())

    def action_range(self) -> dict[str, list[float | None]]:
        ends = {"action_min": self._low[self._actions], "action_max": self._high[self._actions]}
        return {k: [float(v) if np.isfinite(v) else None for v in end] for k, end in ends.items()}

    def findings(self) -> Iterator[Finding]:
        if broken := self._labels[self._broken > 0].tolist():
            yield finding(
                "non_finite",
                f"{self._broken_frames:,} frames are empty, NaN or infinite in "
                f"{listed(broken, 10)}. Training leaves them out.",
                columns=broken,
                frames=self._broken_frames,
            )
        if self._frames > 1 and (constant := self._labels[self._low == self._high].tolist()):
            yield finding(
                "constant",
                f"Constant columns teach nothing, and a policy cannot know what to do once they "
                f"change: {listed(constant, 10)}.",
                columns=constant,
            )
        if self._bounds and self._outside_frames:
            worst = self._outside[self._actions].argmax()
            low, high = self._low[self._actions][worst], self._high[self._actions][worst]
            yield finding(
                "out_of_bounds",
                f"{self._outside_frames:,} frames have an action outside its bounds. Most often "
                f"it is {self._labels[self._actions][worst]}, which goes from {low:.4g} to "
                f"{high:.4g} and should keep to {self._bounds[0][worst]:g} to "
                f"{self._bounds[1][worst]:g}. Training with a task clips them.",
                columns=self._labels[self._outside > 0].tolist(),
                frames=self._outside_frames,
            )
