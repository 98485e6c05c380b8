"""What a LeRobot data set says of its episodes, in version 2 or 3."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from fleetlearn.errors import FleetlearnError


class Entry(NamedTuple):
    length: int
    data: str
    videos: Mapping[str, tuple[str, float]]
    """By camera, the file and the second at which the episode starts in it."""


def read_index(root: Path, info: Mapping[str, Any], cameras: Sequence[str]) -> dict[int, Entry]:
    """Return each episode by its number. Files are named from `root`."""
    version = str(info["codebase_version"])
    if not version.startswith(("v2.", "v3.")):
        raise FleetlearnError(
            f"{root} is a LeRobot {version} data set, and fleetlearn reads v2 and v3. Convert it "
            "with LeRobot's scripts."
        )
    read = _version_2 if version.startswith("v2.") else _version_3
    return dict(sorted(read(root, info, cameras)))


def _version_2(
    root: Path, info: Mapping[str, Any], cameras: Sequence[str]
) -> Iterator[tuple[int, Entry]]:
    lines = (root / "meta" / "episodes.jsonl").read_bytes().splitlines()
    for record in map(json.loads, filter(bytes.strip, lines)):
        number = record["episode_index"]
        place = {"episode_index": number, "episode_chunk": number // info["chunks_size"]}
        videos = {key: (info["video_path"].format(video_key=key, **place), 0.0) for key in cameras}
        yield number, Entry(record["length"], info["data_path"].format(**place), videos)


def _version_3(
    root: Path, info: Mapping[str, Any], cameras: Sequence[str]
) -> Iterator[tuple[int, Entry]]:
    for path in (root / "meta" / "episodes").rglob("[!.]*.parquet"):
        with pq.ParquetFile(path) as file:
            wanted = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
            records = file.read(wanted, use_threads=False).to_pylist()
        for record in records:
            videos = {
                key: (
                    info["video_path"].format(video_key=key, **_place(record, f"videos/{key}")),
                    record[f"videos/{key}/from_timestamp"],
                )
                for key in cameras
            }
            data = info["data_path"].format(**_place(record, "data"))
            yield record["episode_index"], Entry(record["length"], data, videos)


def _place(record: Mapping[str, Any], prefix: str) -> dict[str, int]:
    return {name: record[f"{prefix}/{name}"] for name in ("chunk_index", "file_index")}
