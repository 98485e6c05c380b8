"""Steps as Arrow tables, with words for the codes and nulls for what is absent."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetlearn.data.steps import NO_POLICY, NOBODY, UNREPORTED, Ending, Mode, Steps

_WORDS = {
    "mode": pa.array([mode.name.lower() for mode in Mode]),
    "ending": pa.array([None if end is Ending.NONE else end.name.lower() for end in Ending]),
    "success": pa.array([False, True]),
}
_ABSENT = {
    "controller": NOBODY,
    "watcher": NOBODY,
    "policy_version": NO_POLICY,
    "success": UNREPORTED,
}
_WIDTH_FROM = {
    "observation": b"observation_size",
    "final_observation": b"observation_size",
    "action": b"action_size",
    "proposed_action": b"action_size",
}


def to_arrow(steps: Steps) -> pa.RecordBatch:
    columns = {name: _encode(name, column) for name, column in vars(steps).items()}
    # A column of nulls alone does not show how wide its vectors are.
    widths = {key: str(getattr(steps, name).shape[1]) for name, key in _WIDTH_FROM.items()}
    return pa.record_batch(columns, metadata=widths)


def from_arrow(table: pa.Table) -> Steps:
    widths = {name: int(table.schema.metadata[key]) for name, key in _WIDTH_FROM.items()}
    return Steps(**{name: _decode(name, table[name], widths) for name in Steps.__annotations__})


def _encode(name: str, column: np.ndarray) -> pa.Array:
    if name in _WIDTH_FROM:
        absent = np.isnan(column[:, :1]).all(axis=1)
        offsets = np.append(0, np.cumsum(~absent) * column.shape[1]).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, column[~absent].ravel(), mask=pa.array(absent))
    values = pa.array(column, mask=column == _ABSENT[name] if name in _ABSENT else None)
    return _WORDS[name].take(values) if name in _WORDS else values


def _decode(name: str, column: pa.ChunkedArray, widths: dict[str, int]) -> np.ndarray:
    if name in widths:
        vectors = np.full((len(column), widths[name]), np.nan, np.float32)
        present = column.is_valid().to_numpy()
        vectors[present] = pc.list_flatten(column).to_numpy().reshape(present.sum(), widths[name])
        return vectors
    if name in _WORDS:
        column = pc.index_in(column, _WORDS[name]).cast(pa.int8())
    if name in _ABSENT:
        column = column.fill_null(_ABSENT[name])
    return column.to_numpy()
