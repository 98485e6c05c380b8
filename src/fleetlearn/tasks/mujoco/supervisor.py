"""A trained policy as a supervisor. It acts through NumPy, as one call into JAX takes longer."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Float

from fleetlearn.data.files import Arrays, read_arrays, reading

SEEDS = (10, 100, 1000)
SHIPPED = Path(__file__).parent / "weights"

_LINEAR_RANGE = np.float32(3)
"""As in `policies.scaling`, with which the weights were trained."""


@dataclass(frozen=True)
class Trained:
    """The mode of a `GaussianPolicy` with two hidden layers. It also takes a batch."""

    task: str
    seed: int
    folder: Path = SHIPPED

    @property
    def path(self) -> Path:
        return self.folder / f"{self.task}-{self.seed}.safetensors"

    def __call__(self, observation: Float[np.ndarray, "*n obs"]) -> Float[np.ndarray, "*n act"]:
        mean, scale, *layers = self._arrays
        standard = (observation - mean) / scale
        size = np.abs(standard)
        linear = np.minimum(size, _LINEAR_RANGE)
        signal = np.copysign(linear + np.log1p(size - linear), standard)
        signal = np.tanh(signal.dot(layers[0]) + layers[1])
        signal = np.tanh(signal.dot(layers[2]) + layers[3])
        action = signal.dot(layers[4]) + layers[5]
        action = np.maximum(action, -1)
        return np.minimum(action, 1)

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        arrays: Arrays = read_arrays(self.path)
        layers = [f"{kind}{layer}" for layer in range(3) for kind in ("weight", "bias")]
        with reading(self.path):
            return [arrays[name] for name in ("mean", "scale", *layers)]
