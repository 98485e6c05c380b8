"""An ONNX graph under construction, with one free size: the batch.

Inside it there are only bool, float32 and int64, for which runtimes have the most kernels.
Integers of any width, and random keys, are all carried as int64.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

(BATCH,) = jax.export.symbolic_shape("batch")
_OPSET, _IR_VERSION = 18, 8


class UntranslatableError(Exception):
    """Names what a function uses that has no ONNX form here."""


def carrier(dtype: Any) -> np.dtype:
    if jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key) or np.dtype(dtype).kind in "iu":
        return np.dtype(np.int64)
    if dtype not in (np.bool_, np.float32):
        raise UntranslatableError(f"{dtype} numbers")
    return np.dtype(dtype)


class Graph:
    """Values are known by their names."""

    def __init__(self, inputs: Mapping[str, jax.ShapeDtypeStruct]) -> None:
        self._inputs = inputs
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[tuple[Any, ...], onnx.TensorProto] = {}
        self._batch = self.node("Shape", next(iter(inputs)), end=1)
        self._shapes: dict[tuple[Any, ...], str] = {}

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.node_with_outputs(1, operator, *inputs, **attributes)[0]

    def node_with_outputs(
        self, count: int, operator: str, *inputs: str, **attributes: Any
    ) -> list[str]:
        outputs = [f"{operator}_{len(self._nodes)}_{place}" for place in range(count)]
        self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def constant(self, value: ArrayLike, dtype: Any = np.int64) -> str:
        array = np.asarray(value, carrier(dtype))
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            name = f"constant_{len(self._constants)}"
            self._constants[key] = numpy_helper.from_array(array, name)
        return self._constants[key].name

    def cast(self, value: str, dtype: Any) -> str:
        return self.node("Cast", value, to=helper.np_dtype_to_tensor_dtype(carrier(dtype)))

    def shape(self, sizes: Sequence[Any]) -> str:
        """Return these sizes as a vector. Each is a number, or a multiple of the batch."""
        if not any(map(jax.export.is_symbolic_dim, sizes)):
            return self.constant(sizes)
        if (key := tuple(sizes)) not in self._shapes:
            self._shapes[key] = self.node("Concat", *map(self._size, sizes), axis=0)
        return self._shapes[key]

    def reshape(self, value: str, sizes: Sequence[Any]) -> str:
        return self.node("Reshape", value, self.shape(sizes), allowzero=1)

    def model(self, outputs: Mapping[str, tuple[str, jax.ShapeDtypeStruct]]) -> onnx.ModelProto:
        """Give these values their public names, and keep only what they depend on."""
        nodes = [helper.make_node("Identity", [v], [name]) for name, (v, _) in outputs.items()]
        needed = {value for value, _ in outputs.values()}
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(node.input)
        graph = helper.make_graph(
            nodes[::-1],
            "policy",
            [_port(name, kind) for name, kind in self._inputs.items()],
            [_port(name, kind) for name, (_, kind) in outputs.items()],
            [constant for constant in self._constants.values() if constant.name in needed],
        )
        opset = helper.make_opsetid("", _OPSET)
        return helper.make_model(graph, opset_imports=[opset], ir_version=_IR_VERSION)

    def _size(self, size: Any) -> str:
        if not jax.export.is_symbolic_dim(size):
            return self.constant([size])
        if size == BATCH:
            return self._batch
        if jax.export.is_symbolic_dim(factor := size // BATCH) or factor * BATCH != size:
            raise UntranslatableError(f"an array of length {size}")
        return self.node("Mul", self._batch, self.constant([factor]))


def _port(name: str, kind: jax.ShapeDtypeStruct) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(port_type(kind.dtype))
    return helper.make_tensor_value_info(name, element, ["batch", *kind.shape[1:]])


def port_type(dtype: Any) -> np.dtype:
    """Pictures enter as bytes, which are an eighth as large."""
    return np.dtype(np.uint8) if dtype == np.uint8 else carrier(dtype)
