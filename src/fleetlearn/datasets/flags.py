"""Columns of yes and no."""

from pathlib import Path

import numpy as np
from jaxtyping import Bool

from fleetlearn.errors import FleetlearnError


def as_flags(values: np.ndarray, path: Path, name: str) -> Bool[np.ndarray, " rows"]:
    """Any number but zero is true. An empty cell could be either, so it is refused."""
    values = values.reshape(len(values))
    if values.dtype.kind not in "biuf" or np.isnan(values).any():
        raise FleetlearnError(
            f"{path} has rows in which the column {name} is neither true nor false. Fill them in, "
            "or remove the column."
        )
    return values != 0
