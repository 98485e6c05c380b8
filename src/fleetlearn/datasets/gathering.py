"""Joining small blocks, since much of the work costs the same for any number of rows."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fleetlearn.datasets.source import Block


def gathered(blocks: Iterable[Block], least: int) -> Iterator[Block]:
    waiting: list[Block] = []
    count = 0
    for block in filter(len, blocks):
        waiting.append(block)
        if (count := count + len(block)) >= least:
            yield _concatenate(waiting)
            waiting, count = [], 0
    if waiting:
        yield _concatenate(waiting)


def _concatenate(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    ending = [block.final for block in blocks if block.last.any()]
    known = [name for name in blocks[0].values if ending and all(name in f for f in ending)]
    return Block(
        {name: np.concatenate([b.values[name] for b in blocks]) for name in blocks[0].values},
        np.concatenate([block.last for block in blocks]),
        {name: np.concatenate([final[name] for final in ending]) for name in known},
    )
