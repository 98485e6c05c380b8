"""Telling which format a file or a folder is in, by what it holds."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from fleetlearn.data.run_folder import RunFolder
from fleetlearn.datasets.formats.arrays import Arrays
from fleetlearn.datasets.formats.csv_table import CsvTable
from fleetlearn.datasets.formats.hdf5 import datasets_in, open_hdf5
from fleetlearn.datasets.formats.imitation import ImitationFolder
from fleetlearn.datasets.formats.lerobot import LeRobot
from fleetlearn.datasets.formats.minari import Minari
from fleetlearn.datasets.formats.npz import Npz
from fleetlearn.datasets.formats.parquet_table import ParquetTable
from fleetlearn.datasets.formats.robomimic import Robomimic
from fleetlearn.datasets.formats.zarr_store import ZarrStore
from fleetlearn.datasets.names import natural
from fleetlearn.datasets.options import DataOptions
from fleetlearn.datasets.recording import Foreign, Recording
from fleetlearn.datasets.runs import OwnRun
from fleetlearn.datasets.source import Source, interpreting, pickle_refusal
from fleetlearn.errors import FleetlearnError, suggest
from fleetlearn.robots.spaces import Spaces

_MAX_DEPTH = 4
_MAX_FILES = 10_000
_MAX_FRAMES = 10**8
_LOGS = ("log", "demonstrations")
_PICKLES = (".pkl", ".pickle")
_TABLES = (".csv", ".tsv", ".csv.gz")
_SUFFIXES = (*_TABLES, *_PICKLES, ".parquet", ".npz", ".hdf5", ".h5", ".zarr.zip")
_FORMATS = (
    "fleetlearn reads LeRobot, robomimic, robosuite, zarr, Minari, imitation, NPZ, CSV, Parquet "
    "and its own runs."
)
_MARKERS = {
    "meta/info.json": "lerobot",
    "meta/episode_ends": "zarr",
    ".zgroup": "zarr",
    "zarr.json": "zarr",
    "data/metadata.json": "minari",
    "main_data.hdf5": "minari",
    "0/part-0.arrow": "minari",
    "0/part-0.parquet": "minari",
    "dataset_info.json": "imitation",
    "data-00000-of-00001.arrow": "imitation",
}


def find_data(path: Path) -> list[Path]:
    """Return `path`, or if it is a plain folder, the files and data sets in it."""
    if not path.exists():
        near = suggest(path.name, (other.name for other in path.parent.glob("*")))
        raise FleetlearnError(f"There is no file or folder {path}.{near}")
    for part in (path, path.parent):
        if part.name in _LOGS and _kind_of_folder(part.parent) == "run":
            raise FleetlearnError(f"{path} is only a part of a run. Name all of it: {part.parent}")
    if path.is_file() or _kind_of_folder(path):
        return [path]
    found = []
    for count, place in enumerate(_walk(path, _MAX_DEPTH) if path.is_dir() else (), start=1):
        if count > _MAX_FILES:
            raise FleetlearnError(f"{path} holds over {_MAX_FILES:,} files. Name a part of it.")
        if place.is_dir() or place.name.lower().endswith(_SUFFIXES):
            found.append(place)
    if not found:
        raise FleetlearnError(f"{path} holds no data, {_MAX_DEPTH} folders down. {_FORMATS}")
    return found


def open_recording(path: Path, options: DataOptions, wanted: Spaces | None) -> Recording:
    with interpreting(path):
        if _kind_of_folder(path) == "run":
            return OwnRun(RunFolder(path), options)
        source = _open_folder(path, options) if path.is_dir() else _open_file(path, options)
        if (source.frames or 0) > _MAX_FRAMES:
            raise source.complaint(f"has over {_MAX_FRAMES:,} frames. Train on a part of it.")
        if options.split and not source.has_splits:
            source.warnings["no_splits"] = "Only robomimic files have a --split. All is read."
        return Foreign(source, wanted)


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    for child in sorted(folder.glob("[!._]*"), key=lambda child: natural(child.name)):
        if child.is_file() or _kind_of_folder(child):
            yield child
        elif depth > 1:
            yield from _walk(child, depth - 1)


def _kind_of_folder(path: Path) -> str | None:
    if (path / "config.json").is_file() and any((path / n).is_dir() for n in _LOGS):
        return "run"
    return next((kind for marker, kind in _MARKERS.items() if (path / marker).exists()), None)


def _open_folder(path: Path, options: DataOptions) -> Source:
    kind = _kind_of_folder(path)
    if kind == "minari":
        return Minari(path, options, path / "data" if (path / "data").is_dir() else path)
    if kind == "lerobot":
        return LeRobot(path, options)
    return ZarrStore(path, options) if kind == "zarr" else ImitationFolder(path, options)


def _open_file(path: Path, options: DataOptions) -> Source:
    with path.open("rb") as file:
        head = file.read(256)
    if not head:
        raise FleetlearnError(f"{path} is empty. Copy or export it again.")
    if head.startswith(b"version https://git-lfs"):
        raise FleetlearnError(f"{path} is only a pointer. Fetch its data with `git lfs pull`.")
    if head.startswith(b"PAR1"):
        return ParquetTable(path, options)
    if head.startswith(b"\x89HDF"):
        return _open_hdf5(path, options)
    if head.startswith(b"PK\x03\x04"):
        return _open_zip(path, options)
    is_array = head.startswith(b"\x93NUMPY")
    if head[0] == 0x80 or path.suffix.lower() in _PICKLES or (is_array and b"'|O'" in head):
        raise pickle_refusal(path)
    if is_array:
        raise FleetlearnError(
            f"{path} is a single array. Save the observations, actions and episodes together, as "
            "in `np.savez('demos.npz', observation=..., action=..., episode=...)`."
        )
    if path.name.lower().endswith((*_TABLES, ".txt", ".dat")) or not path.suffix:
        return CsvTable(path, options)
    raise FleetlearnError(f"{path} is damaged, or in no known format. {_FORMATS}")


def _open_hdf5(path: Path, options: DataOptions) -> Source:
    if path.name == "main_data.hdf5":
        return Minari(path, options, path.parent)
    if hasattr((file := open_hdf5(path)).get("data"), "keys"):
        return Robomimic(path, options, file)
    source = Arrays(path, options, datasets_in(file))
    source.format = "hdf5"
    return source


def _open_zip(path: Path, options: DataOptions) -> Source:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if any(name.endswith(".npy") for name in members):
        return Npz(path, options)
    if any(name.endswith(_PICKLES) for name in members):
        raise pickle_refusal(path)
    if any(name.endswith((".zgroup", "zarr.json")) for name in members):
        return ZarrStore(path, options)
    raise FleetlearnError(f"{path} is a spreadsheet or an archive. Save it as CSV, or unpack it.")
