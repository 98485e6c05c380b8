"""robomimic's HDF5 files, and the raw ones of robosuite from which they are made."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fleetlearn.datasets.formats.episodic import Episode, Episodic
from fleetlearn.datasets.formats.hdf5 import datasets_in, episodes_in, numbered
from fleetlearn.datasets.names import is_current
from fleetlearn.datasets.options import DataOptions
from fleetlearn.datasets.source import Column, listed

_ACTIONS = "actions"


class Robomimic(Episodic):
    action_limit = 1.0
    has_splits = True

    def __init__(self, path: Path, options: DataOptions, file: Any) -> None:
        super().__init__(path, options)
        self._data = file["data"]
        self._episodes = self._choose_episodes(file)
        groups = (self._data[name] for name in self._episodes)
        first = next((group for group in groups if len(group.get(_ACTIONS, ()))), None)
        if first is None:
            raise self.complaint(f"has no episode with {_ACTIONS}, such as data/demo_0/{_ACTIONS}.")
        arrays, length = datasets_in(first), len(first[_ACTIONS])
        observed = [name for name in arrays if name.split("/")[0] == "obs"]
        self.with_final = [name for name in observed if arrays[name].shape[:1] == (length + 1,)]
        self.columns = {
            name: Column.of(array.shape[1:], array.dtype)
            for name, array in arrays.items()
            if array.shape[:1] == (length,) or name in observed
        }
        self.format = "robomimic" if observed else "robosuite"
        self.usual_observation = [name for name in observed if self._is_state(name)]
        self.frames = None if options.split else self._data.attrs.get("total")
        settings = json.loads(self._data.attrs.get("env_args", "{}")).get("env_kwargs") or {}
        self.hz = settings.get("control_freq")
        if not observed and "states" in self.columns:
            self._read_clock(arrays["states"])

    def episodes(self, names: Sequence[str]) -> Iterator[Episode]:
        return episodes_in(self._data, self._episodes, names, _ACTIONS)

    def _choose_episodes(self, file: Any) -> list[str]:
        episodes, split = numbered(self._data, "demo"), self.options.split
        if others := sorted(set(self._data).difference(episodes)):
            self.warnings["left_out"] = f"Only demo_N are read, and not {listed(others, 5)}."
        if split is None:
            return episodes
        if split not in (masks := list(file.get("mask", ()))):
            raise self.complaint(f"has no split {split!r}. It has {listed(masks) or 'none'}.")
        members = set(file["mask"][split][:].astype("S").astype(str))
        return [name for name in episodes if name in members]

    def _is_state(self, name: str) -> bool:
        """Isaac Lab's obs/actions is the previous action, and depth maps are no vectors."""
        column = self.columns[name]
        return name != "obs/actions" and is_current(name) and len(column.shape) < 3

    def _read_clock(self, states: Any) -> None:
        ticks = np.diff(states[:100, 0]) if len(states.shape) == 2 else np.zeros(0)
        if len(ticks) and ticks[0] > 0 and np.allclose(ticks, ticks[0], rtol=1e-3):
            self.hz = self.hz or round(1 / float(ticks[0]), 3)
            if not self.options.observation_columns:
                self.warnings["simulator_state"] = (
                    "The observation is MuJoCo's state, and not what the environment observes. "
                    "states[0] is the time, which a policy would learn to lean on: leave it out "
                    "with --observation-columns 'states[1:]'."
                )
