"""Finding a text table's separator and header, below whatever title it has."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from fleetlearn.datasets.formats.text_cells import is_value

HEADER_LINES = 100
_SEPARATORS = ",;\t| "
_SAMPLE_ROWS = 2 * HEADER_LINES


class Header(NamedTuple):
    separator: str
    names: list[str]
    lines: int
    """Of the file, up to and including the header and any row of units."""
    sample: list[list[str]]
    """The first rows below it."""


def find_header(lines: Sequence[str]) -> Header | None:
    """The header is the row that has the most words with values right below them."""
    candidates = [header for separator in _SEPARATORS for header in _candidates(lines, separator)]
    best = max(candidates, key=_merit, default=None)
    if best is None or not _merit(best)[1] or (best.sample and not _merit(best)[0]):
        return None
    # Rows may end in a separator that the header lacks.
    width = max(len(best.names), len(best.sample[0]) if best.sample else 0)
    names = [name.strip().lstrip("#").strip() for name in best.names]
    return best._replace(
        names=names + [""] * (width - len(names)),
        sample=[row for row in best.sample if len(row) == width and row != best.names],
    )


def _candidates(lines: Sequence[str], separator: str) -> Iterator[Header]:
    reader, rows = csv.reader(lines, delimiter=separator), []
    with suppress(csv.Error):  # With the wrong separator, a quote can swallow the rest.
        for row in islice(reader, _SAMPLE_ROWS):
            if "".join(row).strip():
                rows.append((reader.line_num, row[row[0] == "#" and separator == " " :]))
    for place, (line, row) in enumerate(rows):
        rest = [(n, cells) for n, cells in rows[place + 1 :] if not cells[0].startswith("#")]
        if len(rest) > 1 and not any(map(is_value, rest[0][1])):  # A row of units.
            line, rest = rest[0][0], rest[1:]
        below = [cells for _, cells in rest]
        if line > HEADER_LINES or (place and not below):
            return
        if len(row) > 1 and not (below and "".join(below[0][len(row) :]).strip()):
            yield Header(separator, row, line, below)
            if all(map(is_value, row)):
                return


def _merit(header: Header) -> tuple[int, int]:
    words = [bool(name.strip()) and not is_value(name) for name in header.names]
    first = header.sample[0] if header.sample else []
    pairs = zip(words, first, strict=False)
    return sum(word and is_value(cell) for word, cell in pairs), sum(words)
