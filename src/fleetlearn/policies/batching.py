"""Running a compiled function on any number of rows, with few shapes to compile."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import jax
import numpy as np

_MAX_ROWS = 64
"""Rows in one call: enough to fill a CPU, and few enough that Langevin chains fit in memory."""


def map_rows(
    function: Callable[..., Any], *columns: Any, size: int | None = None
) -> Sequence[np.ndarray]:
    """Apply `function`, whose arrays, in and out, have one row for each robot.

    With `size`, every call has exactly so many rows.
    """
    count = len(columns[-1])
    size = size or min(_padded(count), _MAX_ROWS)
    if size == count:
        return [np.asarray(output) for output in function(*columns)]
    # Rows past the end repeat earlier ones.
    rows = np.resize(np.arange(count), (-(-count // size), size))
    parts = [function(*jax.tree.map(itemgetter(chunk), columns)) for chunk in rows]
    return [np.concatenate(outputs)[:count] for outputs in zip(*parts, strict=True)]


def _padded(count: int) -> int:
    """Round up to three significant bits, which wastes at most a quarter."""
    grain = 1 << max(count.bit_length() - 3, 0)
    return -(-count // grain) * grain
