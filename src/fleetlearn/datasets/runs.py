"""One of our own runs as a recording."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fleetlearn.data.files import reading
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.standing import Standing
from fleetlearn.data.steps import Mode, Steps
from fleetlearn.datasets.meaning import Meaning
from fleetlearn.datasets.options import USUAL, DataOptions
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.spaces import Spaces

_ROWS = 2**13


class OwnRun:
    """Its demonstrations, then each step of its log in which a robot moved, but for discards."""

    format = "fleetlearn"
    action_limit: float | None = None
    frames: int | None = None

    def __init__(
        self, folder: RunFolder, options: DataOptions, *, human_only: bool = False
    ) -> None:
        self._folder, self.path, config = folder, folder.path, folder.read_config()
        self._human_only, self._all_human = human_only, options.ignores_flags
        if not config["spaces"]:
            raise FleetlearnError(f"{self.path} holds no steps, as no robot ever joined it.")
        with reading(folder.config_file):
            spaces = Spaces.from_json(config["spaces"])
            build = config.get("live", {}).get("build") or {}
            stated = Meaning(
                hz=options.data_hz or build.get("hz"), action_names=build.get("action_names")
            ).completed_by(Meaning.recorded(config))
        period = np.nan if "live" in config else self._step_seconds()
        self.meaning = stated.completed_by(Meaning.of(spaces, period))
        self.observation_space, self._has_cameras = spaces.observation, bool(spaces.cameras)
        self.declared = None if spaces.inferred else spaces
        self.observation_labels = [f"observation[{k}]" for k in range(spaces.vector_size)]
        self.action_labels = [f"action[{k}]" for k in range(spaces.action_size)]
        self.used = {"observation": ["observation"], "action": ["action"], "intervention": ["mode"]}
        self.warnings: dict[str, str] = {}
        if replace(options, data_hz=None, intervention_column=None) != USUAL:
            self.warnings["read_whole"] = "A run is read as it is, whatever columns are named."

    def actions(self) -> Iterator[np.ndarray]:
        return (steps.action for steps in self.steps(pictures=False))

    def steps(self, *, pictures: bool) -> Iterator[Steps]:
        folder, robots = self._folder, 0
        logs = {folder.demonstrations: Standing(), folder.steps: Standing.of(folder.events())}
        for log, standing in logs.items():
            first, keep = robots, partial(self._keep, standing)
            numbers = (piece[keep(piece)] for piece in log.pieces(_ROWS))
            for steps in log.whole(keep) if pictures and self._has_cameras else numbers:
                if len(steps):
                    robots = max(robots, first + int(steps.robot.max()) + 1)
                    mode = np.full_like(steps.mode, Mode.HUMAN) if self._all_human else steps.mode
                    yield replace(steps, robot=steps.robot + first, mode=mode)

    def _keep(self, standing: Standing, steps: Steps) -> np.ndarray:
        wanted = steps.mode == Mode.HUMAN if self._human_only else steps.moved
        return wanted & ~standing.discarded(steps)

    def _step_seconds(self) -> float:
        """A simulated robot's time is its count of steps times the control period."""
        for log in (self._folder.steps, self._folder.demonstrations):
            for steps in log.pieces(_ROWS):
                return float(steps.time[-1] / steps.tick[-1]) if steps.tick[-1] else np.nan
        return np.nan
