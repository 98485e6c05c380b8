"""Diffusion Policy's replay buffer: a zarr store of version 2 or 3, in a folder or zipped."""

import json
import math
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fleetlearn.datasets.formats.joined import joined_blocks
from fleetlearn.datasets.names import OBSERVATION, find_one
from fleetlearn.datasets.options import DataOptions
from fleetlearn.datasets.source import NO_NUMBERS, Block, Column, Source, pickle_refusal

_METADATA = (".zarray", "zarr.json")
_ENDS = "meta/episode_ends"


class ZarrStore(Source):
    format = "zarr"

    def __init__(self, path: Path, options: DataOptions) -> None:
        super().__init__(path, options)
        self._root: Any = path if path.is_dir() else _root_of_zip(path)
        if not (self._root / _ENDS).exists():
            raise self.complaint(
                f"has no {_ENDS}. A Diffusion Policy store has that, and its arrays under data/."
            )
        self.episode_columns = [_ENDS]
        self.columns = {
            name: self._describe(f"data/{name}") for name in _arrays(self._root / "data")
        }
        # A simulator's state says all, and Diffusion Policy then trains on it or on the pictures.
        self.observes_pictures = find_one(self.columns, OBSERVATION) is None

    def read(self, names: Sequence[str], rows: int) -> Iterator[Block]:
        if self._describe(_ENDS).fault:
            raise pickle_refusal(f"{_ENDS} of {self.path}")
        arrays = {name: _Chunked(self._open(f"data/{name}")) for name in names}
        return joined_blocks(self, arrays, self._open(_ENDS)[:], rows)

    def _describe(self, key: str) -> Column:
        """Read the metadata without zarr, which builds an array's codecs as it opens it."""
        file = next(f for name in _METADATA if (f := self._root / key / name).exists())
        metadata = json.loads(file.read_bytes())
        self.frames = max([self.frames or 0, *metadata["shape"][:1]])
        shape, dtype = metadata["shape"][1:], metadata.get("dtype") or metadata["data_type"]
        codecs = json.dumps([metadata.get(part) for part in ("compressor", "filters", "codecs")])
        if "pickle" in codecs.lower():
            return Column(tuple(shape), fault=str(pickle_refusal("it")))
        if not (isinstance(dtype, str) and dtype.lstrip("<>|")[0] in "biuf" and dtype != "bytes"):
            return Column(tuple(shape), fault=NO_NUMBERS)
        return Column.of(shape, dtype)

    @cached_property
    def _store(self) -> Any:
        from zarr.storage import LocalStore, ZipStore

        if self.path.is_dir():
            return LocalStore(self.path, read_only=True)
        return ZipStore(self.path, mode="r")

    def _open(self, key: str) -> Any:
        import zarr

        inside = getattr(self._root, "at", "") + key
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Numcodecs codecs are not in the Zarr")
            try:
                array = zarr.open_array(self._store, path=inside, mode="r")
            except (ValueError, KeyError) as error:
                raise self.complaint(
                    f"has the array {key}, which zarr cannot open ({error}). Name other columns, "
                    "or from Python first register its codec, such as imagecodecs' JPEG 2000."
                ) from None
        self._look_for_holes(key, array)
        return array

    def _look_for_holes(self, key: str, array: Any) -> None:
        """Zarr reads an absent chunk as the fill value, and writes none that holds only that."""
        sizes = zip(array.shape, array.shards or array.chunks, strict=True)
        needed = math.prod(math.ceil(whole / chunk) for whole, chunk in sizes)
        if (stored := _count_chunks(self._root / key)) < needed:
            self.warnings[f"absent_chunks:{key}"] = (
                f"{needed - stored:,} of the {needed:,} chunks of {key} are absent, and read as "
                f"{array.fill_value or 0}. Unless that is what was recorded, copy the store again."
            )


class _Chunked:
    """Reads on to the end of a chunk and keeps the rest, so that none is decompressed twice."""

    def __init__(self, array: Any) -> None:
        self._array, self.shape = array, array.shape
        self._start, self._held = 0, np.empty((0, *array.shape[1:]), array.dtype)

    def __getitem__(self, rows: slice) -> np.ndarray:
        held, step = self._held[rows.start - self._start :], self._array.chunks[0]
        if (end := rows.start + len(held)) < rows.stop:
            held = np.concatenate([held, self._array[end : -(-rows.stop // step) * step]])
        self._start, self._held = rows.start, held
        return held[: rows.stop - rows.start]


def _root_of_zip(path: Path) -> zipfile.Path:
    """Zipping a store's folder, and not its contents, puts all one level down."""
    root = zipfile.Path(path)
    return next((p for p in (root, *root.iterdir()) if (p / _ENDS).exists()), root)


def _arrays(group: Any, prefix: str = "") -> Iterator[str]:
    for child in sorted(filter(lambda p: p.is_dir(), group.iterdir()), key=lambda p: p.name):
        new = child / "zarr.json"
        if (child / ".zarray").exists() or (
            new.exists() and "shape" in json.loads(new.read_bytes())
        ):
            yield prefix + child.name
        else:
            yield from _arrays(child, f"{prefix}{child.name}/")


def _count_chunks(folder: Any) -> int:
    if isinstance(folder, zipfile.Path):
        files = {name for name in folder.root.namelist() if name.startswith(folder.at)}
        return sum(name.rpartition("/")[2].lstrip("c.")[:1].isdigit() for name in files)
    return sum(
        file.name.lstrip("c.")[:1].isdigit() and file.is_file() for file in folder.rglob("*")
    )
