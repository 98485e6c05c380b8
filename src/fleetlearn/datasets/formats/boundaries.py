"""Where a table's episodes end, and in which order its rows happened."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from fleetlearn.datasets import names
from fleetlearn.datasets.choice import one_column
from fleetlearn.datasets.flags import as_flags
from fleetlearn.datasets.source import Source

Rows = dict[str, np.ndarray]
Scan = Callable[[Sequence[str], int], Iterator[Rows]]

_ROWS = 2**15


class Layout(NamedTuple):
    ends: Int[np.ndarray, " episodes"]
    order: Int[np.ndarray, " rows"] | None = None
    """None if the rows are in order as they are."""


class Boundaries:
    """An episode column decides. Without one, flags do, and a step or a time that starts again."""

    def __init__(self, source: Source) -> None:
        self._source, given = source, source.options.episode_column
        single = {n: c for n, c in source.columns.items() if c.size == 1 and not c.fault}
        numbers = [name for name, column in single.items() if not column.is_text]
        self._episode = names.find_one(single, names.EPISODE)
        if given is not None:
            self._episode = one_column(source, given, "episode")
        self._step = names.find_one(numbers, names.STEP)
        self._clock = self._step or names.find_one(numbers, names.TIME)
        endings = (names.FLAGS[role] for role in names.ENDINGS if not self._episode)
        self._endings = [name for usual in endings if (name := names.find_one(numbers, usual))]
        self._start = None if self._episode else names.find_one(numbers, names.START)
        found = self._episode, self._clock, self._start, *self._endings
        self.columns = list(dict.fromkeys(name for name in found if name))
        self._strides: set[float] = set()

    def find(self, scan: Scan) -> Layout:
        ends, episodes, total, backwards = [], [], 0, False
        for rows, carried in self._overlapping(scan):
            size = len(next(iter(rows.values())))
            changes = self._changes(rows, size)
            backwards |= self._goes_back(rows, changes)
            ends.append(total - carried + 1 + np.flatnonzero(changes))
            total += size - carried
            if self._episode:
                episodes += rows[self._episode][np.append(not carried, changes)].tolist()
        if backwards or len(set(episodes)) < len(episodes):
            return self._sorted(scan)
        return self._checked(Layout(np.concatenate([*ends, [total] if total else []]).astype(int)))

    def _overlapping(self, scan: Scan) -> Iterator[tuple[Rows, int]]:
        """Yield each batch with the row before it, if there is one, and how many those are."""
        # Some column has to be read, to count the rows.
        readable = sorted((c.size, n) for n, c in self._source.columns.items() if not c.fault)
        before: Rows = {}
        for batch in scan(self.columns or [readable[0][1]], _ROWS):
            rows = {name: values.reshape(len(values), -1)[:, 0] for name, values in batch.items()}
            rows |= {name: np.concatenate([row, rows[name]]) for name, row in before.items()}
            yield rows, int(bool(before))
            before = {name: values[-1:] for name, values in rows.items()}

    def _changes(self, rows: Rows, size: int) -> Bool[np.ndarray, " rows-1"]:
        if self._episode:
            keys = self._filled(rows, self._episode)
            return keys[1:] != keys[:-1]
        changes, path = np.zeros(size - 1, bool), self._source.path
        for name in self._endings:
            changes |= as_flags(rows[name], path, name)[:-1]
        if self._start:
            changes |= as_flags(rows[self._start], path, self._start)[1:]
        if self._clock:
            changes |= rows[self._clock][1:] < rows[self._clock][:-1]
        return changes

    def _goes_back(self, rows: Rows, changes: Bool[np.ndarray, " rows-1"]) -> bool:
        if not self._clock:
            return False
        strides = np.diff(rows[self._clock].astype(float))[~changes]
        if self._step and len(strides := strides[np.isfinite(strides)]):
            self._strides |= {strides.min(), strides.max()}
        return bool((strides < 0).any())

    def _sorted(self, scan: Scan) -> Layout:
        episode, clock = self._episode, self._clock
        assert episode
        if not clock:
            raise self._source.complaint(
                f"has rows with the same {episode} in several places, and no step column to put "
                "them in order. Sort it by episode, or give each episode a number of its own."
            )
        batches = list(scan([episode, clock], _ROWS))
        rows = {n: np.concatenate([b[n] for b in batches], axis=None) for n in (episode, clock)}
        keys, ticks = np.unique(rows[episode], return_inverse=True)[1], self._filled(rows, clock)
        order = np.lexsort((ticks, keys))
        changes = np.diff(keys[order]) != 0
        if (twice := ~changes & (np.diff(ticks[order]) == 0)).any():
            row = order[twice.argmax()]
            raise self._source.complaint(
                f"has {clock} {_shown(ticks[row])} twice in {episode} {_shown(rows[episode][row])}."
                " Give each episode a number of its own, or name the right --episode-column."
            )
        self._strides.clear()
        self._goes_back({clock: ticks[order]}, changes)
        return self._checked(Layout(np.append(np.flatnonzero(changes) + 1, len(order)), order))

    def _checked(self, layout: Layout) -> Layout:
        source, episodes = self._source, len(layout.ends)
        if not self._episode and episodes > 2 and episodes > layout.ends[-1] / 3 and self._clock:
            raise source.complaint(
                f"has no episode column, and its rows are not in the order of {self._clock}. Sort "
                f"it, or name the column with --episode-column. {source.listing()}"
            )
        if not self._episode and episodes == 1:
            source.warnings["one_episode"] = (
                "No column tells episodes apart, so all rows of a file are one episode. If they "
                "are not, name the column with --episode-column."
            )
        if len(self._strides) > 1:
            source.warnings["uneven_steps"] = (
                f"Within an episode, {self._step} rises by {min(self._strides):g} to "
                f"{max(self._strides):g} from row to row: frames are missing or repeated."
            )
        return layout

    def _filled(self, rows: Rows, name: str) -> np.ndarray:
        values = rows[name]
        if (values != values).any() or (values.dtype.kind == "O" and not all(values)):
            raise self._source.complaint(
                f"has rows with no {name}. Fill it in, or remove rows such as totals and notes."
            )
        return values


def _shown(key: object) -> str:
    return key.decode(errors="replace") if isinstance(key, bytes) else str(key).removesuffix(".0")
