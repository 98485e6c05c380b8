"""The Box and Discrete parts of an observation, and how each is checked and flattened."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Dict, Space
from jaxtyping import Float

from fleetlearn.data.frames import ImageShape
from fleetlearn.robots.images import image_shape, pixels


class Entry(NamedTuple):
    keys: tuple[str, ...]
    """The way to it through the Dicts."""
    space: Any
    image: ImageShape | None

    def flatten(self, batch: Any) -> Float[np.ndarray, "batch size"]:
        for key in self.keys:
            batch = _pick(batch, key)
        space, values = self.space, as_numbers(batch)
        if values.ndim == 0 or values.shape[1:] != space.shape:
            raise ValueError(
                f"has shape {values.shape[1:]}{self._place}, but {space} needs {space.shape}"
            )
        if not (finite := np.isfinite(values)).all():
            raise ValueError(f"is not finite{self._place}: it holds {values[~finite][0]}")
        if self.image:
            return pixels(space, values)
        if isinstance(space, Box):
            return values.reshape(len(values), space.low.size)
        one_hot = values[:, None] == space.start + np.arange(space.n)
        if not (known := one_hot.any(axis=1)).all():
            raise ValueError(f"is {values[~known][0]:g}{self._place}, which is not in {space}")
        return one_hot.astype(np.float32)

    @property
    def _place(self) -> str:
        return " in its entry " + "".join(f"[{key!r}]" for key in self.keys) if self.keys else ""


def entries_of(space: Space, keys: tuple[str, ...] = ()) -> Iterator[Entry]:
    if isinstance(space, Dict):
        for key, part in space.items():
            yield from entries_of(part, (*keys, key))
    else:
        yield Entry(keys, space, image_shape(space))


def as_numbers(value: Any) -> np.ndarray:
    try:
        numbers = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(f"is not an array of numbers of one shape ({error})") from error
    if numbers.dtype.kind not in "biuf":
        raise ValueError(f"is not made of numbers: {value!r:.80}")
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32)


def _pick(batch: Any, key: str) -> Any:
    try:
        return batch[key] if isinstance(batch, Mapping) else [item[key] for item in batch]
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError(f"is not a dict with the entry {key!r}") from error
