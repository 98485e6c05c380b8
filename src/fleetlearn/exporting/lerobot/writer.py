"""LeRobot's layout v3.0: episodes that share files, and the records of where each one lies."""

import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fleetlearn.data.files import Arrays, write_json
from fleetlearn.exporting.lerobot.pictures import Picture
from fleetlearn.exporting.lerobot.tables import Tables
from fleetlearn.exporting.lerobot.videos import Video

_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA_PATH, _VIDEO_PATH = f"data/{_FILE}.parquet", f"videos/{{video_key}}/{_FILE}.mp4"
_FILES_PER_CHUNK = 1000
_DATA_MB, _VIDEO_MB = 100, 200
_VIDEO_SECONDS = 1000
"""LeRobot finds frames by float32 times, which further on are coarser than its tolerance."""

_TASK_AS_INDEX = {
    "index_columns": ["task"],
    "columns": [
        {"name": "task", "pandas_type": "unicode", "numpy_type": "object", "metadata": None}
    ],
}
"""Without this note to pandas, LeRobot gives each frame's task as a number."""


class Writer(ExitStack):
    """`add` each episode, `close`, and then `describe` the whole."""

    def __init__(
        self,
        root: Path,
        example: Arrays,
        video_sizes: dict[str, tuple[int, int]],
        *,
        fps: int,
        instruction: str,
        expected_frames: int,
    ) -> None:
        super().__init__()
        self._root, self._fps, self._instruction = root, fps, instruction
        self._records: list[dict[str, Any]] = []
        self._files = self._frames = self._file_start = 0
        self._tables = Tables(example | self._bookkeeping(1), expected_frames)
        self._videos = {key: Video(size, fps, expected_frames) for key, size in video_sizes.items()}

    def add(self, columns: Arrays, pictures: Iterable[Sequence[Picture] | None]) -> None:
        length = len(columns["action"])
        if not self._files or self._is_full(length):
            self._begin_files()
        self._tables.add(columns | self._bookkeeping(length))
        for frame in pictures:
            for place, video in enumerate(self._videos.values()):
                video.add(frame[place] if frame else None)
        self._records.append(self._record(length))
        self._frames += length

    def describe(self, names: dict[str, Sequence[str] | None]) -> None:
        meta, tables, videos = self._root / "meta", self._tables, self._videos
        info = {
            "codebase_version": "v3.0",
            "robot_type": None,
            "total_episodes": len(self._records),
            "total_frames": self._frames,
            "total_tasks": 1,
            "chunks_size": _FILES_PER_CHUNK,
            "data_files_size_in_mb": _DATA_MB,
            "video_files_size_in_mb": _VIDEO_MB,
            "fps": self._fps,
            "splits": {"train": f"0:{len(self._records)}"},
            "data_path": _DATA_PATH,
            "video_path": _VIDEO_PATH if videos else None,
            "features": {key: v.feature() for key, v in videos.items()} | tables.features(names),
        }
        write_json(meta / "info.json", info)
        figures = {name: tally.figures(self._frames) for name, tally in tables.tallies.items()}
        figures |= {key: v.tally.figures(self._frames, (3, 1, 1)) for key, v in videos.items()}
        write_json(meta / "stats.json", figures)
        tasks = {"task_index": [0], "task": [self._instruction]}
        note = {"pandas": json.dumps(_TASK_AS_INDEX)}
        pq.write_table(pa.table(tasks, metadata=note), meta / "tasks.parquet")
        (meta / "episodes/chunk-000").mkdir(parents=True)
        records = pa.Table.from_pylist(self._records)
        pq.write_table(records, meta / "episodes/chunk-000/file-000.parquet")

    def _is_full(self, coming_frames: int) -> bool:
        too_long = self._frames + coming_frames - self._file_start > _VIDEO_SECONDS * self._fps
        videos = (too_long or v.file_bytes > _VIDEO_MB * 2**20 for v in self._videos.values())
        return self._tables.file_bytes > _DATA_MB * 2**20 or any(videos)

    def _begin_files(self) -> None:
        self.close()
        chunk, file = divmod(self._files, _FILES_PER_CHUNK)
        self._place = {"chunk_index": chunk, "file_index": file}
        self._files, self._file_start = self._files + 1, self._frames
        self.enter_context(self._tables).begin(self._root / _DATA_PATH.format(**self._place))
        for key, video in self._videos.items():
            path = self._root / _VIDEO_PATH.format(video_key=key, **self._place)
            self.enter_context(video).begin(path)

    def _bookkeeping(self, length: int) -> Arrays:
        frames = np.arange(length)
        return {
            "timestamp": (frames / self._fps).astype(np.float32),
            "frame_index": frames,
            "episode_index": np.full(length, len(self._records)),
            "index": self._frames + frames,
            "task_index": np.zeros(length, int),
        }

    def _record(self, length: int) -> dict[str, Any]:
        first = self._frames - self._file_start
        times = {"from_timestamp": first / self._fps, "to_timestamp": (first + length) / self._fps}
        parts = {"data": self._place, "meta/episodes": dict.fromkeys(self._place, 0)}
        places = parts | {f"videos/{key}": self._place | times for key in self._videos}
        return {
            "episode_index": len(self._records),
            "tasks": [self._instruction],
            "length": length,
            "dataset_from_index": self._frames,
            "dataset_to_index": self._frames + length,
            **{
                f"{part}/{k}": value for part, place in places.items() for k, value in place.items()
            },
        }
