"""Arrays that hold all episodes one after another, with a list of where each ends."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from jaxtyping import Int

from fleetlearn.datasets.source import Block, Source


def joined_blocks(
    source: Source, arrays: Mapping[str, Any], ends: Int[np.ndarray, " episodes"], rows: int
) -> Iterator[Block]:
    """An array may have one more row in each episode, for what was observed after it."""
    lengths = np.diff(ends, prepend=0)
    if ends.ndim != 1 or ends.dtype.kind not in "iu" or (lengths.astype(int) < 0).any():
        raise source.complaint("has episode ends that are no rising list of rows. Export it again.")
    source.warn_of_empty(np.flatnonzero(lengths == 0).tolist())
    ends, total = ends.astype(int), int(ends[-1]) if len(ends) else 0
    sizes = {name: array.shape[0] for name, array in arrays.items()}
    longer = {name for name in arrays if name in source.with_final}
    for name, size in sizes.items():
        if size < (needed := total + len(ends) * (name in longer)) or (
            name in longer and size > needed
        ):
            raise source.complaint(
                f"has {size:,} rows of {name}, but its episodes need {needed:,}. Export it again."
            )
        if size > needed:
            source.warnings["cut_off_episodes"] = (
                f"{size - needed:,} rows after the last episode's end are left out: the recording "
                "was cut off."
            )
    for start in range(0, total, rows):
        places = np.arange(start, min(start + rows, total))
        episodes = np.searchsorted(ends, places, side="right")
        last, values, final = places + 1 == ends[episodes], {}, {}
        for name, array in arrays.items():
            if name in longer:
                own = places + episodes
                stretch = array[own[0] : own[-1] + 1 + last[-1]]
                values[name], final[name] = stretch[own - own[0]], stretch[own[last] + 1 - own[0]]
            else:
                values[name] = array[start : start + len(places)]
        yield Block(values, last, final)
