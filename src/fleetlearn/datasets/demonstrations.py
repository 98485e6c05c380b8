"""Several recordings as one set of demonstrations, checked against each other and the robots."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from gymnasium.spaces import Box, Discrete

from fleetlearn.data.frames import ImageShape
from fleetlearn.data.steps import Steps
from fleetlearn.datasets.meaning import Meaning
from fleetlearn.datasets.opening import find_data, open_recording
from fleetlearn.datasets.options import DataOptions, as_paths
from fleetlearn.datasets.recording import Recording
from fleetlearn.datasets.source import listed
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.entries import entries_of
from fleetlearn.robots.spaces import Spaces

_MOST_CHOICES = 32
NO_FRAMES = "has no frames, so there is nothing to learn."


class Demonstrations:
    """Making one reads only what describes the files."""

    def __init__(
        self,
        paths: Sequence[Path],
        options: DataOptions,
        spaces: Spaces | None = None,
        step_seconds: float = np.nan,
    ) -> None:
        """`spaces` and `step_seconds` are those of the robots that the data is for, if known."""
        if not paths:
            raise FleetlearnError("There is no data. Name a file or a folder that holds some.")
        self.recordings: list[Recording] = []
        self.known_spaces = spaces
        self.meaning = Meaning.of(spaces) if spaces else Meaning()
        for path in as_paths([found for given in paths for found in find_data(given)]):
            recording = open_recording(path, options, self.known_spaces)
            self._admit(recording, "the task" if spaces else None)
        if spaces:
            self.meaning.require_same(Meaning.of(spaces, step_seconds), "The data", "the task")

    @cached_property
    def spaces(self) -> Spaces:
        """Those of the robots or that the data declares, or else the least that hold the data."""
        if self.known_spaces:
            return self.known_spaces
        size = len(self.recordings[0].action_labels)
        low, high = np.full((2, size), [[np.inf], [-np.inf]], np.float32)
        values: set[float] = set()
        frames = 0
        for actions in (part for recording in self.recordings for part in recording.actions()):
            finite, frames = np.isfinite(actions), frames + len(actions)
            low = np.minimum(low, actions.min(axis=0, where=finite, initial=np.inf))
            high = np.maximum(high, actions.max(axis=0, where=finite, initial=-np.inf))
            if size == 1 and len(values) <= _MOST_CHOICES:
                values.update(np.unique(actions[finite]).tolist())
        if not frames:
            raise FleetlearnError(f"{self.title} {NO_FRAMES}")
        if (low > high).any():
            raise FleetlearnError(
                f"{self.title} has no finite number in "
                f"{listed(np.array(self.recordings[0].action_labels)[low > high].tolist())}, so "
                "there is nothing to learn. See `fleetlearn data inspect`."
            )
        counted = 1 < len(values) <= _MOST_CHOICES and sorted(values) == list(
            range(int(low[0]), int(low[0]) + len(values))
        )
        action = Discrete(len(values), start=int(low[0])) if counted else Box(low, high)
        return Spaces(self.recordings[0].observation_space, action, inferred=True)

    @property
    def title(self) -> str:
        return listed([recording.path for recording in self.recordings], 3)

    def steps(self, *, pictures: bool, first_robot: int = 0) -> Iterator[Steps]:
        """Yield every frame as it is. No two recordings share a robot's number."""
        for recording in self.recordings:
            offset = first_robot
            for steps in recording.steps(pictures=pictures):
                first_robot = max(first_robot, offset + int(steps.robot.max()) + 1)
                yield replace(steps, robot=steps.robot + offset)

    def warnings(self) -> list[tuple[str, str]]:
        """Return each kind and message. One that several recordings share is said once."""
        places: dict[tuple[str, str], list[Path]] = {}
        for recording in self.recordings:
            for warning in recording.warnings.items():
                places.setdefault(warning, []).append(recording.path)
        several = len(self.recordings) > 1
        return [
            (kind, f"{listed(paths, 2)}: {message}" if several else message)
            for (kind, message), paths in places.items()
        ]

    def _admit(self, recording: Recording, model: str | None) -> None:
        known, ours = self.known_spaces, _sizes_of(recording)
        if not self.recordings:
            known = self.known_spaces = known or recording.declared
        self.recordings.append(recording)
        model, name = model or str(self.recordings[0].path), str(recording.path)
        if known and recording.declared:
            recording.declared.require_same(known, name, model)
        theirs = (
            _describe(known.vector_size, known.cameras, known.action_size)
            if known
            else _sizes_of(self.recordings[0])
        )
        if ours != theirs:
            used = {role: listed(columns) or "none" for role, columns in recording.used.items()}
            raise FleetlearnError(
                f"{name} has {ours}, but {model} has {theirs}. Its observation was read from "
                f"{used['observation']} and its action from {used['action']}. Name others with "
                f"--observation-columns or --action-columns. Unused: {used.get('unused', 'none')}."
            )
        recording.meaning.require_same(self.meaning, name, model)
        self.meaning = self.meaning.completed_by(recording.meaning)


def cameras_of(recording: Recording) -> dict[str, ImageShape]:
    return {"/".join(e.keys): e.image for e in entries_of(recording.observation_space) if e.image}


def _sizes_of(recording: Recording) -> str:
    cameras = list(cameras_of(recording).values())
    return _describe(len(recording.observation_labels), cameras, len(recording.action_labels))


def _describe(observed: int, cameras: Sequence[ImageShape], actions: int) -> str:
    pictures = "".join(f", a {'×'.join(map(str, shape))} picture" for shape in cameras)
    return f"observations of size {observed}{pictures} and actions of size {actions}"
