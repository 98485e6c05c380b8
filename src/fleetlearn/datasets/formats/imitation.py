"""The folders in which `imitation` saves rollouts: Arrow streams with one row for each episode."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from fleetlearn.datasets.formats.arrow_cells import describe, to_numpy
from fleetlearn.datasets.formats.episodic import Episode, Episodic
from fleetlearn.datasets.options import DataOptions

_COLUMNS = ("obs", "acts", "rews")
"""`infos` holds jsonpickle strings, and is never touched."""


class ImitationFolder(Episodic):
    format = "imitation"
    with_final = ("obs",)

    def __init__(self, path: Path, options: DataOptions) -> None:
        super().__init__(path, options)
        listed = json.loads((path / "state.json").read_bytes())["_data_files"]
        self._files = [path / Path(entry["filename"]).name for entry in listed]
        first = next((row for row in self._rows() if len(row.get("acts", ()))), None)
        if first is None:
            raise self.complaint("has no rollouts with `acts`, as `imitation` saves them.")
        self.columns = {name: describe(frames) for name, frames in first.items()}

    def episodes(self, names: Sequence[str]) -> Iterator[Episode]:
        for number, row in enumerate(self._rows()):
            arrays = {name: to_numpy(row[name], self.columns[name]) for name in names}
            yield Episode(f"episode {number}", len(row["acts"]), arrays)

    def _rows(self) -> Iterator[dict[str, pa.Array]]:
        for path in self._files:
            with pa.OSFile(str(path)) as file:
                for batch in pa.ipc.open_stream(file):
                    columns = {name: batch[name] for name in _COLUMNS if name in batch.schema.names}
                    for row in range(len(batch)):
                        yield {name: column[row].values for name, column in columns.items()}
