"""Arrow's columns as NumPy arrays: lists, structs, encoded pictures and nulls."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from fleetlearn.datasets.formats.text_cells import CellError, describe_cells, read_cells
from fleetlearn.datasets.source import NO_NUMBERS, Column

_PICTURE_FORMATS = ("png", "jpeg")
_LISTS = pa.ListType | pa.LargeListType | pa.FixedSizeListType


def leaves(batch: pa.RecordBatch | pa.Table, separator: str = ".") -> dict[str, pa.Array]:
    """Return the columns, with each field of a struct as one of its own."""
    found: dict[str, pa.Array] = {}
    waiting = list(zip(batch.schema.names, batch.columns, strict=True))
    while waiting:
        name, array = waiting.pop(0)
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        if not isinstance(array, pa.StructArray):
            found[name] = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
        elif array.type.get_field_index("bytes") >= 0:  # How Hugging Face stores a picture.
            found[name] = array.field("bytes")
        else:
            fields = zip(array.type, array.flatten(), strict=True)
            waiting[:0] = [(f"{name}{separator}{field.name}", part) for field, part in fields]
    return found


def describe(sample: pa.Array) -> Column:
    sample, shape = sample.drop_null(), []
    if _is_text(sample.type):
        return describe_cells(sample.to_pylist())
    if _is_binary(sample.type):
        try:
            return Column.of(decode_pictures([sample[0].as_py()]).shape[1:], np.uint8)
        except IndexError, OSError:
            return Column(fault="it holds no PNG or JPEG pictures. Name other columns.")
    while isinstance(sample.type, _LISTS):
        shape.append(len(sample[0]) if len(sample) and sample[0].is_valid else 0)
        sample = sample.flatten()
    if pa.types.is_temporal(sample.type) or pa.types.is_null(sample.type):
        return Column(tuple(shape))
    if not (pa.types.is_primitive(sample.type) or pa.types.is_decimal(sample.type)):
        return Column(tuple(shape), fault=NO_NUMBERS)
    return Column.of(shape, np.uint8 if sample.type == pa.uint8() else np.float32)


def to_numpy(array: pa.Array, column: Column) -> np.ndarray:
    """A null is NaN."""
    if _is_text(array.type):
        return read_cells(array, column)
    if _is_binary(array.type):
        return decode_pictures(array.to_pylist())
    if array.null_count:
        values = np.full((len(array), *column.shape), np.nan)
        present = array.is_valid().to_numpy(zero_copy_only=False)
        values[present] = to_numpy(array.drop_null(), column) if present.any() else np.nan
        return values
    if isinstance(array.type, _LISTS):
        return _from_lists(array, column)
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.float64())
    values = array.to_numpy(zero_copy_only=False)
    return values.astype(np.int64) if values.dtype.kind in "mM" else values


def decode_pictures(files: Iterable[Any]) -> np.ndarray:
    pictures = [Image.open(io.BytesIO(file), formats=_PICTURE_FORMATS) for file in files]
    return np.stack([np.asarray(p if p.mode == "L" else p.convert("RGB")) for p in pictures])


def _from_lists(array: pa.Array, column: Column) -> np.ndarray:
    width = column.shape[0] if column.shape else 1
    uneven = getattr(array.type, "list_size", None) != width
    if uneven and (wrong := pc.list_value_length(array).to_numpy() != width).any():
        raise CellError(
            wrong.argmax(),
            f"is no vector of {width} like the first. A table needs one frame in each row.",
        )
    inner = to_numpy(array.flatten(), Column(column.shape[1:]))
    return inner.reshape(len(array), *column.shape)


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


def _is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary())
