"""Running a compiled function on any number of rows, with few shapes to compile."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from fleetlearn.policies.devices import is_cpu

_CPU_ROWS = 64
"""Rows in one call: enough to fill a CPU, and few enough that Langevin chains fit in memory."""
_GPU_ROWS = 2048
_HEAVY_GPU_ROWS = 128


def rows_per_call(count: int, device: Any, *, heavy: bool) -> int:
    """A row is `heavy` if it takes megabytes, as pictures and Langevin chains do."""
    if is_cpu(device):
        return min(_round_up(count, bits=3), _CPU_ROWS)
    # On a GPU a padded row costs next to nothing, and a new shape takes seconds to compile.
    return min(_round_up(count, bits=0), _HEAVY_GPU_ROWS if heavy else _GPU_ROWS)


def map_rows(function: Callable[..., Any], *columns: Any, size: int) -> Sequence[np.ndarray]:
    """Apply `function`, whose arrays, in and out, have one row for each robot, `size` at a time."""
    count = len(columns[-1])
    if size == count:
        return [np.asarray(output) for output in function(*columns)]
    # Rows past the end repeat earlier ones.
    chunks = (
        slice(start, start + size) if start + size <= count else (start + np.arange(size)) % count
        for start in range(0, count, size)
    )
    parts = jax.device_get([function(*jax.tree.map(itemgetter(c), columns)) for c in chunks])
    return [np.concatenate(outputs)[:count] for outputs in zip(*parts, strict=True)]


def _round_up(count: int, bits: int) -> int:
    """Keep so many significant bits. Three waste at most a quarter, and none give a power of 2."""
    grain = 1 << max((count - 1).bit_length() - bits, 0)
    return -(-count // grain) * grain
