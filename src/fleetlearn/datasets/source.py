"""What every format comes down to: named columns, read a block of frames at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box
from jaxtyping import Bool

from fleetlearn.datasets.options import DataOptions
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.images import image_shape
from fleetlearn.robots.spaces import Spaces

_MOST_LISTED = 40
NO_NUMBERS = "it holds no numbers. Name other columns."


class Column(NamedTuple):
    shape: tuple[int, ...] = ()
    """Of one frame."""
    is_picture: bool = False
    names: tuple[str, ...] | None = None
    """Of its entries, such as joints."""
    fault: str | None = None
    """Why it cannot be read, as a clause with the fix."""
    is_text: bool = False
    """Words can name an episode, and nothing else."""

    @classmethod
    def of(cls, shape: Sequence[int], dtype: Any) -> Self:
        """Describe an array with this shape for each frame."""
        shape, dtype = tuple(shape), np.dtype(dtype)
        if dtype.kind not in "biuf":
            return cls(shape, is_text=True) if dtype.kind in "SU" else cls(shape, fault=NO_NUMBERS)
        coloured = len(shape) == 3 and 3 in (shape[0], shape[2])
        likely = len(shape) in (2, 3) and (dtype == np.uint8 or coloured)
        return cls(shape, likely and image_shape(Box(0, 255, shape, np.uint8)) is not None)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Block:
    """Frames in the order in which they happened. An episode may go on in the next block."""

    values: Mapping[str, np.ndarray]
    last: Bool[np.ndarray, " rows"]
    """Whether a frame is its episode's last."""
    final: Mapping[str, np.ndarray] = field(default_factory=dict)
    """What was observed after each last frame, in the columns that say."""

    def __len__(self) -> int:
        return len(self.last)


class Source(ABC):
    """An opened file or folder. Opening reads only what describes it."""

    format: str
    columns: dict[str, Column]
    hz: float | None = None
    frames: int | None = None
    """How many it has, if it says."""
    has_splits = False
    spaces: Spaces | None = None
    """Those that it declares."""
    action_limit: float | None = None
    """How far from zero its format expects actions to go."""
    usual_observation: Sequence[str] = ()
    """What to observe unless told otherwise, where the format knows better than the names say."""
    with_final: Sequence[str] = ()
    """Columns with one more row in each episode, for what was observed after its last action."""
    observes_pictures = True
    """Whether its pictures belong to the observation even if no task asks for them."""

    def __init__(self, path: Path, options: DataOptions) -> None:
        self.path, self.options = path, options
        self.warnings: dict[str, str] = {}
        """By kind. Some are found only in reading."""
        self.episode_columns: Sequence[str] = ()
        """Those that tell its episodes apart."""

    @abstractmethod
    def read(self, names: Sequence[str], rows: int) -> Iterator[Block]:
        """Yield every frame of these columns, about `rows` or fewer at a time."""

    def listing(self) -> str:
        shown = [
            name
            + (f" ({'×'.join(map(str, column.shape))})" if column.size > 1 else "")
            + " (text)" * column.is_text
            for name, column in self.columns.items()
        ]
        return f"It has {listed(shown) or 'no columns'}."

    def complaint(self, clause: str) -> FleetlearnError:
        return FleetlearnError(f"{self.path} {clause}")

    def warn_of_empty(self, episodes: Sequence[object]) -> None:
        if episodes:
            self.warnings["empty_episodes"] = f"Empty episodes are left out: {listed(episodes)}."


def listed(things: Sequence[object], most: int = _MOST_LISTED) -> str:
    more = f" and {len(things) - most:,} more" if len(things) > most else ""
    return ", ".join(map(str, things[:most])) + more


def pickle_refusal(what: object) -> FleetlearnError:
    return FleetlearnError(
        f"{what} is pickled, and loading a pickle can run any code, so fleetlearn never does. If "
        "you trust it, convert it: load it yourself, and save flat arrays with one row for each "
        "frame, as in `np.savez('demos.npz', observation=..., action=..., episode=...)`."
    )


@contextmanager
def interpreting(path: Path) -> Iterator[None]:
    """Each format's library has errors of its own for a broken file. Make one message of any."""
    try:
        yield
    except FleetlearnError, MemoryError:
        raise
    except Exception as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error).strip()
        raise FleetlearnError(
            f"{path} cannot be read ({reason or type(error).__name__:.300}). It may be damaged or "
            "cut short: copy or export it again."
        ) from error
