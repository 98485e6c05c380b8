"""Counting episodes, and finding those that are cut off."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Int

from fleetlearn.data.steps import Mode, Steps
from fleetlearn.datasets.checks.finding import Finding, finding
from fleetlearn.datasets.source import listed

_SHORT = 0.2
"""The share of the median length below which an episode is suspect."""


class Episodes:
    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}
        self._lengths: Counter[int] = Counter()
        self._ended: set[int] = set()
        self.human_frames = 0

    def add(self, steps: Steps) -> Steps:
        """Return the rows episode by episode, with those numbered through all of the data."""
        places = steps.robot.astype(np.int64) << 32 | steps.episode
        keys, which, counts = np.unique(places, return_inverse=True, return_counts=True)
        numbers = [self._numbers.setdefault(key, len(self._numbers)) for key in keys.tolist()]
        self._lengths.update(dict(zip(numbers, counts.tolist(), strict=True)))
        steps = replace(steps, episode=np.array(numbers)[which])
        self._ended.update(steps.episode[steps.ends_episode].tolist())
        self.human_frames += int((steps.mode == Mode.HUMAN).sum())
        in_order = (np.diff(which) >= 0).all()
        return steps if in_order else steps[np.argsort(which, kind="stable")]

    @property
    def lengths(self) -> Int[np.ndarray, " episodes"]:
        return np.array(list(self._lengths.values()), int)

    def spread(self) -> dict[str, float] | None:
        if not len(lengths := self.lengths):
            return None
        return {
            "min": int(lengths.min()),
            "median": float(np.median(lengths)),
            "max": int(lengths.max()),
        }

    def findings(self) -> Iterator[Finding]:
        if not len(lengths := self.lengths):
            yield finding("no_frames", "It has no frames: the recording is empty.")
            return
        if not self.human_frames:
            yield finding(
                "no_human_frames",
                "No frame is marked as driven by a person. If all are demonstrations, add "
                "--intervention-column none.",
            )
        median = np.median(lengths)
        if short := np.flatnonzero(lengths < max(_SHORT * median, 2)).tolist():
            yield finding(
                "short_episodes",
                f"Episodes are so short, beside the median of {median:g} frames, that they may be "
                f"cut off: {listed([f'{n} ({lengths[n]})' for n in short], 10)}.",
                episodes=short,
            )
        if unended := sorted(set(self._lengths) - self._ended):
            yield finding(
                "cut_off_episodes",
                f"Episodes are cut off before their end: {listed(unended, 10)}.",
                episodes=unended,
            )
