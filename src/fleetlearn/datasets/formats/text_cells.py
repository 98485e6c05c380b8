"""Numbers, flags and vectors that a table holds as text."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetlearn.datasets.source import Column

_ABSENT = ("", "na", "n/a", "#n/a", "<na>", "null", "none", "-")
_FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_WORDS = _FLAGS | dict.fromkeys(_ABSENT, "nan")
_NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,'\s]*(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_VECTOR = re.compile(r"(array|tensor)?[(\[][\s(\[]*([-+.\d]|nan|inf|np\.|true|false)", re.I)
_WRAPPING = r"array|tensor|np\.\w+|(dtype|device)=[\w.':]+|[()]"
_DECIMAL_COMMA = re.compile(r"[-+−]?(?![1-9]\d{0,2},\d{3}$)[\d.\s]*,\d+(e[-+]?\d+)?", re.I)
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(\{group}\d{{3}})+\{mark}\d+$"


class CellError(ValueError):
    def __init__(self, row: int, reason: str) -> None:
        """`reason` is a clause about the cell, with the fix."""
        super().__init__(reason)
        self.row = int(row)


def is_value(cell: str) -> bool:
    cell = cell.strip()
    return bool(_NUMBER.fullmatch(cell) or _VECTOR.match(cell) or cell.lower() in _FLAGS)


def shows_decimal_comma(cell: str) -> bool:
    """1,5 and 0,125 do. 1,250 may be over a thousand."""
    return bool(_DECIMAL_COMMA.fullmatch(cell.strip()))


def describe_cells(sample: Sequence[str]) -> Column:
    filled = [cell.strip() for cell in sample if cell.strip().lower() not in _ABSENT]
    if filled and _VECTOR.match(filled[0]):
        return Column((len(_split(pa.array(filled[:1]))[0]),))
    return Column(is_text=bool(filled) and not any(map(is_value, filled)))


def read_cells(cells: pa.Array, column: Column, *, decimal_comma: bool = False) -> np.ndarray:
    """An empty cell is NaN, or in a column of text the empty string."""
    cells = cells.fill_null("") if cells.null_count else cells
    if column.is_text:
        return pc.ascii_trim_whitespace(cells).cast(pa.binary()).to_numpy(zero_copy_only=False)
    if not column.shape:
        return _numbers(cells, decimal_comma)
    vectors, values = _split(cells), np.full((len(cells), column.size), np.nan)
    filled = ~_among(pc.ascii_lower(pc.ascii_trim_whitespace(cells)), _ABSENT)
    if (wrong := filled & (pc.list_value_length(vectors).to_numpy() != column.size)).any():
        raise CellError(wrong.argmax(), f"is no vector of {column.size} like the first. Mend it.")
    try:
        numbers = _numbers(vectors.filter(filled).flatten(), decimal_comma=False)
    except CellError as error:
        row = np.flatnonzero(filled)[error.row // column.size]
        raise CellError(int(row), str(error)) from None
    values[filled] = numbers.reshape(-1, column.size)
    return values


def _split(cells: pa.Array) -> pa.Array:
    if pc.any(pc.match_substring(cells, "(")).as_py():
        cells = pc.replace_substring_regex(cells, _WRAPPING, " ")
    for mark in "[],":
        cells = pc.replace_substring(cells, mark, " ")
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(cells))


def _numbers(cells: pa.Array, decimal_comma: bool) -> np.ndarray:
    if not decimal_comma:
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64()).to_numpy()
    elif not pc.any(pc.match_substring(cells, ".")).as_py():
        with suppress(pa.ArrowInvalid):
            return pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy()
    distinct = cells.dictionary_encode()  # Flags have two values, and tidying is slow.
    tidy, places = _tidy(distinct.dictionary, decimal_comma), distinct.indices.to_numpy()
    sound = pc.match_substring_regex(
        tidy, r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)$"
    )
    if not (sound := sound.to_numpy(zero_copy_only=False)[places]).all():
        raise CellError(sound.argmin(), _fault(cells[sound.argmin()].as_buffer().to_pybytes()))
    return tidy.cast(pa.float64()).to_numpy()[places]


def _tidy(cells: pa.Array, decimal_comma: bool) -> pa.Array:
    cells = pc.replace_substring(pc.ascii_lower(cells), "−", "-")
    cells = pc.replace_substring_regex(cells, r"^[\s\p{Zs}]+|[\s\p{Zs}]+$", "")
    cells = pc.replace_substring_regex(cells, r"(\d)['’\p{Zs}](\d{3})", r"\1\2")
    mark, group = ",." if decimal_comma else ".,"
    grouped = pc.match_substring_regex(cells, _GROUPED.format(group=group, mark=mark))
    # Without a decimal mark after it, the other mark could be either, and so is made unreadable.
    cells = pc.if_else(grouped, *(pc.replace_substring(cells, group, by) for by in ("", "?")))
    meant = pa.array(_WORDS.values()).take(pc.index_in(cells, pa.array(_WORDS.keys())))
    return pc.coalesce(meant, pc.replace_substring(cells, mark, "."))


def _fault(cell: bytes) -> str:
    if cell == b"...":
        return "NumPy has abbreviated, so its values are lost. Save it again with `.tolist()`."
    if re.fullmatch(rb"\s*[-+]?\d*[.,][\d.,]+\s*", cell):
        return (
            "could have a decimal mark or a thousands separator. Save every number with a decimal "
            "point, and without separators."
        )
    return "is no number. Mend or remove that row, or name other columns."


def _among(cells: pa.Array, words: Sequence[str]) -> np.ndarray:
    return pc.is_in(cells, pa.array(words, cells.type)).to_numpy(zero_copy_only=False)
