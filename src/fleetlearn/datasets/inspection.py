"""What some recorded data holds, and what in it will hurt training."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fleetlearn.datasets.checks.columns import Columns
from fleetlearn.datasets.checks.disagreement import Disagreement
from fleetlearn.datasets.checks.episodes import Episodes
from fleetlearn.datasets.checks.finding import Finding, finding
from fleetlearn.datasets.checks.idleness import Idleness
from fleetlearn.datasets.demonstrations import Demonstrations, cameras_of


def survey(data: Demonstrations) -> dict[str, Any]:
    """Read every frame once, but for its pictures, and keep only sums and a sample."""
    first = data.recordings[0]
    episodes, columns = Episodes(), Columns(first, _bounds(data))
    idleness = Idleness(data.meaning.hz)
    disagreement = Disagreement(first.action_labels)
    for steps in data.steps(pictures=False):
        steps = episodes.add(steps)
        for check in (columns, idleness, disagreement):
            check.add(steps)
    for recording in filter(cameras_of, data.recordings):
        next(recording.steps(pictures=True), None)  # Shows that its pictures can be decoded.
    checks = episodes, columns, idleness, disagreement
    return {
        "format": "+".join(dict.fromkeys(recording.format for recording in data.recordings)),
        "episodes": len(episodes.lengths),
        "frames": int(episodes.lengths.sum()),
        "observation_size": len(first.observation_labels),
        "action_size": len(first.action_labels),
        "cameras": {name: list(shape) for name, shape in cameras_of(first).items()},
        "human_frames": episodes.human_frames,
        "episode_frames": episodes.spread(),
        "hz": data.meaning.hz,
        "action_names": data.meaning.action_names,
        **columns.action_range(),
        "columns": first.used,
        "paths": [str(recording.path) for recording in data.recordings],
        "warnings": [*_in_reading(data), *(one for check in checks for one in check.findings())],
    }


def _bounds(data: Demonstrations) -> tuple[np.ndarray, np.ndarray] | None:
    if data.known_spaces:
        return data.known_spaces.action_bounds
    first = data.recordings[0]
    limit = np.full(len(first.action_labels), first.action_limit or np.nan)
    return (-limit, limit) if first.action_limit else None


def _in_reading(data: Demonstrations) -> Iterator[Finding]:
    return (finding(kind.partition(":")[0], message) for kind, message in data.warnings())
