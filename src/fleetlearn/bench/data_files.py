"""The same made-up demonstrations, written in each format that `--data` reads."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from gymnasium.spaces import Box
from jaxtyping import Float

from fleetlearn.data.files import write_json
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.steps import Ending, Steps
from fleetlearn.robots.spaces import Spaces


class Rollouts(NamedTuple):
    seen: Float[np.ndarray, "episodes steps+1 obs"]
    done: Float[np.ndarray, "episodes steps act"]

    @classmethod
    def random(cls, episodes: int, steps: int, observed: int, actions: int) -> Self:
        shapes = (episodes, steps + 1, observed), (episodes, steps, actions)
        rng = np.random.default_rng(0)
        return cls(*(2 * rng.random(shape, np.float32) - 1 for shape in shapes))

    def flat(self) -> dict[str, np.ndarray]:
        """Return one row for each frame, under LeRobot's names."""
        episode, step = np.indices(self.done.shape[:2]).reshape(2, -1)
        vectors = {"observation.state": _joined(self.seen[:, :-1]), "action": _joined(self.done)}
        return vectors | {"episode_index": episode, "frame_index": step}

    def episodes(self) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """Yield each one's number, observations and actions, and a flag for its last step."""
        last = np.arange(self.done.shape[1], 0, -1) == 1
        return ((n, *pair, last) for n, pair in enumerate(zip(*self, strict=True)))


def _csv(path: Path, data: Rollouts) -> None:
    columns: dict[str, np.ndarray] = {}
    for name, values in data.flat().items():
        numbered = enumerate(values.T) if values.ndim > 1 else ()
        columns |= {f"{name}_{k}": entry for k, entry in numbered} or {name: values}
    pyarrow.csv.write_csv(pa.table(columns), path)


def _parquet(path: Path, data: Rollouts) -> None:
    pq.write_table(_table(data.flat()), path)


def _npz(path: Path, data: Rollouts) -> None:
    np.savez(path, allow_pickle=False, **data.flat())


def _imitation_npz(path: Path, data: Rollouts) -> None:
    count, steps = data.done.shape[:2]
    bounds, terminal = steps * np.arange(1, count), np.ones(count, bool)
    np.savez(
        path, obs=_joined(data.seen), acts=_joined(data.done), indices=bounds, terminal=terminal
    )


def _imitation_folder(path: Path, data: Rollouts) -> None:
    name, table = "data-00000-of-00001.arrow", _table({"obs": data.seen, "acts": data.done})
    write_json(path / "state.json", {"_data_files": [{"filename": name}]})
    with pa.ipc.new_stream(path / name, table.schema) as writer:
        writer.write_table(table, max_chunksize=1000)


def _zarr(path: Path, data: Rollouts, version: int) -> None:
    import zarr

    root = zarr.open_group(path, mode="w", zarr_format=2 if version == 2 else 3)
    (count, steps), flat = data.done.shape[:2], data.flat()
    root.create_array("meta/episode_ends", data=steps * np.arange(1, count + 1))
    for name, values in (("state", flat["observation.state"]), ("action", flat["action"])):
        root.create_array(f"data/{name}", data=values, chunks=(25_000, values.shape[1]))


def _robomimic(path: Path, data: Rollouts, observation: str) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        for number, seen, done, last in data.episodes():
            arrays = {observation: seen[:-1], "actions": done, "rewards": 1.0 * last, "dones": last}
            file.create_group(f"data/demo_{number}").update(arrays)


def _minari(path: Path, data: Rollouts, kind: str) -> None:
    import h5py

    metadata = {"data_format": kind}
    for name, size in (("observation", data.seen.shape[2]), ("action", data.done.shape[2])):
        box = {"type": "Box", "dtype": "float32", "shape": [size]}
        metadata[f"{name}_space"] = json.dumps(box | {"low": [-1] * size, "high": [1] * size})
    write_json(path / "data" / "metadata.json", metadata)
    episodes = {
        number: {"observations": seen, "actions": done, "rewards": 1.0 * last}
        | {"terminations": last, "truncations": last & False}
        for number, seen, done, last in data.episodes()
    }
    if kind == "hdf5":
        with h5py.File(path / "data" / "main_data.hdf5", "w") as file:
            for number, arrays in episodes.items():
                file.create_group(f"episode_{number}").update(arrays)
        return
    for number, arrays in episodes.items():
        padded = {name: np.concatenate([a, np.zeros_like(a[:1])]) for name, a in arrays.items()}
        table = _table(padded | {"observations": arrays["observations"]})
        (folder := path / "data" / str(number)).mkdir()
        with pa.ipc.new_file(folder / "part-0.arrow", table.schema) as writer:
            writer.write_table(table)


def _lerobot(path: Path, data: Rollouts, version: int) -> None:
    table, (count, steps) = _table(data.flat()), data.done.shape[:2]
    name = "episode_{episode_index:06d}" if version == 2 else "file-{file_index:03d}"
    template = f"data/chunk-000/{name}.parquet"
    info = {"codebase_version": f"v{version}.0", "fps": 10, "chunks_size": count, "features": {}}
    write_json(path / "meta" / "info.json", info | {"data_path": template})
    records = [{"episode_index": number, "length": steps} for number in range(count)]
    (path / template).parent.mkdir(parents=True)
    if version == 2:
        (path / "meta" / "episodes.jsonl").write_text("\n".join(map(json.dumps, records)))
        for number in range(count):
            file = path / template.format(episode_index=number)
            pq.write_table(table.slice(number * steps, steps), file)
        return
    (index := path / "meta" / "episodes" / "chunk-000").mkdir(parents=True)
    records = [record | {"data/chunk_index": 0, "data/file_index": 0} for record in records]
    pq.write_table(pa.Table.from_pylist(records), index / "file-000.parquet")
    pq.write_table(table, path / template.format(file_index=0))


def _run(path: Path, data: Rollouts) -> None:
    folder = RunFolder(path)
    spaces = Spaces(Box(-1, 1, data.seen.shape[2:]), Box(-1, 1, data.done.shape[2:]))
    folder.write_config(
        {"task": "", "method": {}, "supervisors": [], "settings": {}, "spaces": spaces.to_json()}
    )
    with folder.demonstrations as log:
        for number, seen, done, last in data.episodes():
            ending = Ending.TRUNCATED * last
            log.append(Steps.of_one_robot(seen[:-1], done, episode=number, ending=ending), {})


def _joined(episodes: np.ndarray) -> np.ndarray:
    return episodes.reshape(-1, episodes.shape[2])


def _table(columns: dict[str, np.ndarray]) -> pa.Table:
    return pa.table({name: _lists(values) for name, values in columns.items()})


def _lists(values: np.ndarray) -> pa.Array:
    if values.ndim == 1:
        return pa.array(values)
    inner = _lists(values.reshape(-1, *values.shape[2:]))
    return pa.FixedSizeListArray.from_arrays(inner, values.shape[1])


WRITERS: dict[str, Callable[[Path, Rollouts], None]] = {
    "lerobot-v2": partial(_lerobot, version=2),
    "lerobot-v3": partial(_lerobot, version=3),
    "robomimic.hdf5": partial(_robomimic, observation="obs/object"),
    "robosuite.hdf5": partial(_robomimic, observation="states"),
    "v2.zarr": partial(_zarr, version=2),
    "v3.zarr": partial(_zarr, version=3),
    "minari-hdf5": partial(_minari, kind="hdf5"),
    "minari-arrow": partial(_minari, kind="arrow"),
    "imitation.npz": _imitation_npz,
    "imitation-arrow": _imitation_folder,
    "table.npz": _npz,
    "table.csv": _csv,
    "table.parquet": _parquet,
    "run": _run,
}
"""By the name of the file or folder to write."""
