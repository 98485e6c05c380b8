"""Reading a simulator that is in another process as if it were here.

Supervisors stay with the driver, so they keep their state, and see no difference.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from numbers import Number
from typing import Any

import numpy as np

from fleetlearn.robots.worker_process import Way

_PLAIN = Number | str | bytes | Enum | np.ndarray | np.generic | None


class Kept:
    """Is sent in place of an object that stays where it is."""


def plain_or_kept(thing: Any) -> Any:
    """Only data is sent. A pickled simulator is large, and often comes out without its state."""
    return thing if _is_plain(thing) else Kept()


def _is_plain(thing: Any) -> bool:
    if isinstance(thing, dict):
        return all(map(_is_plain, thing.items()))
    if isinstance(thing, tuple | list | set | frozenset):
        return all(map(_is_plain, thing))
    return isinstance(thing, _PLAIN)


@dataclass(frozen=True, eq=False)
class Distant:
    """Stands for what lies along `_way` from a simulator. Data that it leads to is a copy."""

    _read: Callable[[Way], Any]
    _way: Way = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            # Libraries ask for such names, and NumPy would be given another process's addresses.
            raise AttributeError(name)
        return self._follow(operator.attrgetter(name))

    def __getitem__(self, key: Any) -> Any:
        return self._follow(operator.itemgetter(key))

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._follow(operator.methodcaller("__call__", *arguments, **options))

    def __iter__(self) -> Iterator[Any]:
        items = self._follow(list)
        return (items[place] for place in range(len(items)))

    def __len__(self) -> int:
        return self._follow(len)

    def __bool__(self) -> bool:
        return self._follow(bool)

    def _follow(self, turn: Callable[[Any], Any]) -> Any:
        way = (*self._way, turn)
        found = self._read(way)
        return Distant(self._read, way) if isinstance(found, Kept) else found
