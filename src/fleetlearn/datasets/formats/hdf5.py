"""What the formats in HDF5 files share."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fleetlearn.datasets.formats.episodic import Episode

_CACHE_BYTES = 2**19


def open_hdf5(path: Path) -> Any:
    import h5py

    file = h5py.File(path, "r")
    # Each episode is visited once, and HDF5's cache of them would grow to hundreds of megabytes.
    cache = file.id.get_mdc_config()
    cache.set_initial_size = True
    cache.min_size = cache.initial_size = cache.max_size = _CACHE_BYTES
    file.id.set_mdc_config(cache)
    return file


def datasets_in(group: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    group.visititems(lambda name, item: found.update({name: item}))
    return {name: item for name, item in found.items() if getattr(item, "shape", None) is not None}


def numbered(group: Any, stem: str) -> list[str]:
    """Return the members such as `demo_2` and `demo_10`, in that order."""
    members = [name for name in group if re.fullmatch(rf"{stem}_\d+", name)]
    return sorted(members, key=lambda name: int(name.rpartition("_")[2]))


def episodes_in(
    group: Any, episodes: Sequence[str], names: Sequence[str], action: str
) -> Iterator[Episode]:
    """`action` is the column whose rows count the episode's length."""
    from h5py import h5d

    for episode in episodes:
        arrays = {}
        for name in dict.fromkeys((action, *names)):
            try:
                arrays[name] = _Dataset(h5d.open(group.id, f"{episode}/{name}".encode()))
            except KeyError:
                continue
        length = arrays[action].shape[0] if action in arrays else 0
        yield Episode(episode, length, {name: arrays[name] for name in names if name in arrays})


class _Dataset:
    """Reads a whole array through h5py's low level, which is several times as fast."""

    def __init__(self, handle: Any) -> None:
        self._handle, self.shape = handle, handle.shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        import h5py

        if rows.stop - rows.start < self.shape[0]:
            return h5py.Dataset(self._handle)[rows]
        values = np.empty(self.shape, self._handle.dtype)
        self._handle.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
        return values
