"""Telling which format a file or a folder is in."""

from pathlib import Path

from fleetlearn.data.run_folder import RunFolder
from fleetlearn.datasets.formats.zarr_store import ZarrStore
from fleetlearn.datasets.options import DataOptions
from fleetlearn.datasets.recording import Foreign, Recording
from fleetlearn.datasets.runs import OwnRun
from fleetlearn.datasets.source import interpreting
from fleetlearn.robots.spaces import Spaces


def open_recordings(path: Path, options: DataOptions, wanted: Spaces | None) -> list[Recording]:
    if (path / "config.json").is_file():
        return [OwnRun(RunFolder(path), options)]
    with interpreting(path):
        return [Foreign(ZarrStore(path, options), wanted)]
