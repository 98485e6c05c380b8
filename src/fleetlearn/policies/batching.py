"""Running a compiled function on any number of rows, with few shapes to compile."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_MAX_ROWS = 64
"""Rows in one call: enough to fill a CPU, and few enough that Langevin chains fit in memory."""


def map_rows(function: Callable[..., Any], *columns: np.ndarray) -> Sequence[np.ndarray]:
    """Apply `function`, which takes and returns arrays with one row for each robot."""
    count = len(columns[0])
    size = min(_padded(count), _MAX_ROWS)
    if size == count:
        return [np.asarray(output) for output in function(*columns)]
    # Rows past the end repeat earlier ones.
    rows = np.resize(np.arange(count), (-(-count // size), size))
    parts = [function(*(column[chunk] for column in columns)) for chunk in rows]
    return [np.concatenate(outputs)[:count] for outputs in zip(*parts, strict=True)]


def _padded(count: int) -> int:
    """Round up to three significant bits, which wastes at most a quarter."""
    grain = 1 << max(count.bit_length() - 3, 0)
    return -(-count // grain) * grain
