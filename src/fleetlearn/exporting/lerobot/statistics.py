"""The figures by which LeRobot normalises a feature, gathered as its values go by."""

from typing import Any

import numpy as np
from jaxtyping import Float

from fleetlearn.policies.scaling import Moments

_QUANTILES = {f"q{percent:02d}": percent / 100 for percent in (1, 10, 50, 90, 99)}
_SAMPLE_NUMBERS = 2**21
_MOST_SAMPLE_ROWS = 2**17


class Tally:
    """Quantiles come from an even sample once there are too many rows. The rest is exact."""

    def __init__(self, width: int, expected_rows: int) -> None:
        self._moments = Moments.empty(width)
        self._least, self._most = np.full(width, np.inf), np.full(width, -np.inf)
        self._share = min(_SAMPLE_NUMBERS / width, _MOST_SAMPLE_ROWS) / expected_rows
        self._sample: list[np.ndarray] = []
        self._rng = np.random.default_rng(0)

    def add(self, values: Float[np.ndarray, "rows width"]) -> None:
        self._moments = self._moments.including(values)
        self._least = np.minimum(self._least, values.min(axis=0))
        self._most = np.maximum(self._most, values.max(axis=0))
        self._sample.append(values[self._rng.random(len(values)) < self._share])

    def figures(self, frames: int, shape: tuple[int, ...] = (-1,)) -> dict[str, Any]:
        sample = np.concatenate(self._sample, dtype=float)
        quantiles = np.quantile(sample, list(_QUANTILES.values()), axis=0)
        figures = {"min": self._least, "max": self._most, "mean": self._moments.mean}
        figures |= {"std": np.sqrt(self._moments.variance)}
        figures |= zip(_QUANTILES, quantiles, strict=True)
        return {name: v.reshape(shape).tolist() for name, v in figures.items()} | {
            "count": [frames]
        }
