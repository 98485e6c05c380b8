"""Writing files so that a crash leaves the old one or the new one, and reading them back."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from fleetlearn.errors import FleetlearnError

Arrays = dict[str, np.ndarray]


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make a new name in `folder` survive a power cut, where the system can."""
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, (json.dumps(content, indent=2, allow_nan=False) + "\n").encode())


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    # safetensors writes an array's buffer as it lies in memory, so it must be in C order.
    return safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})


def unpack_arrays(content: bytes) -> Arrays:
    return safetensors.numpy.load(content)


def read_arrays(path: Path) -> Arrays:
    with reading(path):
        return unpack_arrays(path.read_bytes())


def damaged(path: Path, reason: str) -> FleetlearnError:
    return FleetlearnError(
        f"{path} is damaged ({reason}). Restore it from a copy, or start a new run."
    )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report whatever goes wrong while making sense of `path` as damage to it."""
    try:
        yield
    except KeyError as error:
        raise damaged(path, f"{error} is missing") from error
    except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
        raise damaged(path, str(error).strip()) from error
