"""LeRobot's data sets: Parquet files of frames, and videos."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fleetlearn.datasets.formats.boundaries import Rows
from fleetlearn.datasets.formats.lerobot_index import read_index
from fleetlearn.datasets.formats.parquet_table import describe_parquet, scan_parquet
from fleetlearn.datasets.formats.video import Player, video_shape
from fleetlearn.datasets.gathering import gathered
from fleetlearn.datasets.options import DataOptions
from fleetlearn.datasets.source import Block, Column, Source, listed

_EPISODE, _FRAME, _TIME = "episode_index", "frame_index", "timestamp"
_USUAL = ("observation.state", "observation.environment_state")


class LeRobot(Source):
    format = "lerobot"

    def __init__(self, path: Path, options: DataOptions) -> None:
        super().__init__(path, options)
        info = json.loads((path / "meta" / "info.json").read_bytes())
        features, self.hz = info["features"], float(info["fps"])
        self._cameras = [name for name, one in features.items() if one["dtype"] == "video"]
        self._index = read_index(path, info, self._cameras)
        self._files = self._find_files()
        self.frames = sum(entry.length for entry in self._index.values())
        self.columns = {
            name: column._replace(names=_entry_names(features.get(name, {}), column.size))
            for name, column in describe_parquet(path / self._files[0]).items()
        }
        self.columns |= {name: self._describe_video(name) for name in self._cameras}
        self.usual_observation = [name for name in _USUAL if name in self.columns]
        self.episode_columns = [_EPISODE, _FRAME]

    def read(self, names: Sequence[str], rows: int) -> Iterator[Block]:
        lengths: Counter[int] = Counter()
        with ExitStack() as stack:
            filmed = [name for name in names if name in self._cameras]
            players = {name: stack.enter_context(closing(Player(self.hz or 1))) for name in filmed}
            stored = [name for name in names if name not in filmed] + [_TIME] * bool(filmed)
            for values, after in pairwise(chain(self._scan(stored, rows), [None])):
                assert values
                last = self._find_ends(values, after)
                lengths.update(values[_EPISODE].tolist())
                pictures = {name: self._play(name, values, players[name]) for name in filmed}
                yield Block(values | pictures, last)
        self._compare_lengths(lengths)

    def _scan(self, names: Sequence[str], rows: int) -> Iterator[Rows]:
        columns = {name: self.columns[name] for name in (*names, _EPISODE, _FRAME)}
        parts = (
            part for file in self._files for part in scan_parquet(self.path / file, columns, rows)
        )
        unmarked = (Block(part, np.zeros(len(part[_FRAME]), bool)) for part in parts)
        return (dict(block.values) for block in gathered(unmarked, rows // 2))

    def _find_ends(self, values: Rows, after: Rows | None) -> np.ndarray:
        episodes, frames = (
            np.diff(values[name].ravel(), append=after[name].flat[0] if after else -1)
            for name in (_EPISODE, _FRAME)
        )
        backwards = np.where(episodes == 0, frames <= 0, episodes < 0)[: None if after else -1]
        if backwards.any():
            raise self.complaint(
                f"has frames out of the order of {_EPISODE} and {_FRAME}, in "
                f"episode {values[_EPISODE].flat[backwards.argmax()]}. Sort or export it again."
            )
        if (frames[episodes == 0] > 1).any():
            self.warnings["uneven_steps"] = f"Frames are missing: {_FRAME} skips some numbers."
        return episodes != 0

    def _play(self, camera: str, values: Rows, player: Player) -> np.ndarray:
        pictures = []
        for episode, seconds in zip(values[_EPISODE].flat, values[_TIME].flat, strict=True):
            file, start = self._index[episode].videos[camera]
            pictures.append(player.frame(self.path / file, start + float(seconds)))
        return np.stack(pictures)

    def _find_files(self) -> list[str]:
        stored = (self.path / "data").rglob("[!.]*.parquet")
        named = dict.fromkeys(entry.data for entry in self._index.values())
        if unlisted := sorted({f.relative_to(self.path).as_posix() for f in stored} - set(named)):
            self.warnings["left_out"] = f"meta/ does not list {listed(unlisted, 3)}: left out."
        if not (present := [file for file in named if (self.path / file).is_file()]):
            raise self.complaint(
                f"has no data file such as {next(iter(named))}. Download or copy all of it."
                if named
                else "lists no episodes under meta/. Finish the recording, or copy all of it."
            )
        return present

    def _describe_video(self, camera: str) -> Column:
        files = list(dict.fromkeys(entry.videos[camera][0] for entry in self._index.values()))
        if not (absent := [file for file in files if not (self.path / file).is_file()]):
            return Column(video_shape(self.path / files[0]), is_picture=True)
        lack = f"{len(absent):,} of its {len(files):,} videos are missing, such as {absent[0]}."
        self.warnings[f"missing_videos:{camera}"] = f"The camera {camera} is left out: {lack}"
        return Column(is_picture=True, fault=f"{lack} Download them, or name other columns.")

    def _compare_lengths(self, lengths: Mapping[int, int]) -> None:
        stated = {number: entry.length for number, entry in self._index.items()}
        self.warn_of_empty([number for number, length in stated.items() if not length])
        if absent := [n for n, length in stated.items() if length and n not in lengths]:
            self.warnings["missing_episodes"] = f"Episodes are missing: {listed(absent, 10)}."
        if wrong := [
            f"{number} ({length:,} of {stated.get(number, 0):,})"
            for number, length in lengths.items()
            if length != stated.get(number)
        ]:
            self.warnings["cut_off_episodes"] = (
                f"Episodes do not have the frames that meta/ states: {listed(wrong, 10)}."
            )


def _entry_names(feature: Mapping[str, Any], size: int) -> tuple[str, ...] | None:
    """They come as a list, or as one inside a list or a dict."""
    names = feature.get("names") or []
    groups = names.values() if isinstance(names, dict) else names
    flat = [name for group in groups for name in (group if isinstance(group, list) else [group])]
    return tuple(flat) if len(flat) == size and all(isinstance(n, str) for n in flat) else None
