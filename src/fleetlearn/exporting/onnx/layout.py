"""JAX's primitives that only arrange numbers, as ONNX operators."""

from typing import Any

from fleetlearn.exporting.onnx.arithmetic import Rule
from fleetlearn.exporting.onnx.graph import Graph, UntranslatableError


def _reshape(graph: Graph, equation: Any, value: str) -> str:
    if equation.primitive.name == "reshape" and (order := equation.params["dimensions"]):
        value = graph.node("Transpose", value, perm=order)
    return graph.reshape(value, equation.outvars[0].aval.shape)


def _broadcast(graph: Graph, equation: Any, value: str) -> str:
    shape, axes = equation.params["shape"], equation.params["broadcast_dimensions"]
    sizes = dict(zip(axes, equation.invars[0].aval.shape, strict=True))
    return _spread(graph, value, sizes, shape)


def _count(graph: Graph, equation: Any) -> str:
    shape, axis = equation.params["shape"], equation.params["dimension"]
    end = graph.reshape(graph.shape([shape[axis]]), ())
    numbers = graph.node("Range", graph.constant(0), end, graph.constant(1))
    return _spread(graph, graph.cast(numbers, equation.params["dtype"]), {axis: shape[axis]}, shape)


def _spread(graph: Graph, value: str, sizes: dict[int, Any], shape: tuple[Any, ...]) -> str:
    """Repeat `value`, which has `sizes` along some axes of `shape`, along the others."""
    thin = tuple(sizes.get(axis, 1) for axis in range(len(shape)))
    value = graph.reshape(value, thin)
    return value if thin == shape else graph.node("Expand", value, graph.shape(shape))


def _slice(graph: Graph, equation: Any, value: str) -> str:
    starts, ends, strides = map(equation.params.get, ("start_indices", "limit_indices", "strides"))
    limits = starts, ends, range(len(starts)), strides or [1] * len(starts)
    return graph.node("Slice", value, *map(graph.shape, limits))


def _split(graph: Graph, equation: Any, value: str) -> list[str]:
    sizes, axis = equation.params["sizes"], equation.params["axis"]
    return graph.node_with_outputs(len(sizes), "Split", value, graph.shape(sizes), axis=axis)


def _concatenate(graph: Graph, equation: Any, *parts: str) -> str:
    filled = [p for p, atom in zip(parts, equation.invars, strict=True) if 0 not in atom.aval.shape]
    return graph.node("Concat", *filled, axis=equation.params["dimension"])


def _pad(graph: Graph, equation: Any, value: str, filler: str) -> str:
    before, after, between = zip(*equation.params["padding_config"], strict=True)
    if any(between):
        raise UntranslatableError("padding between entries")
    return graph.node("Pad", value, graph.constant(before + after), filler)


def _reverse(graph: Graph, equation: Any, value: str) -> str:
    for axis in equation.params["dimensions"]:
        backwards = range(equation.invars[0].aval.shape[axis])[::-1]
        value = graph.node("Gather", value, graph.constant(backwards), axis=axis)
    return value


def _sort(graph: Graph, equation: Any, *columns: str) -> list[str]:
    if equation.params["num_keys"] > 1:
        raise UntranslatableError("a sort by several keys")
    axis = equation.params["dimension"]
    count = graph.shape([equation.invars[0].aval.shape[axis]])
    _, order = graph.node_with_outputs(2, "TopK", columns[0], count, axis=axis, largest=0)
    return [graph.node("GatherElements", column, order, axis=axis) for column in columns]


def _largest(graph: Graph, equation: Any, value: str) -> list[str]:
    count = graph.constant([equation.params["k"]])
    return graph.node_with_outputs(2, "TopK", value, count, axis=equation.params["axis"])


def _unchanged(graph: Graph, equation: Any, *values: str) -> list[str]:
    return list(values)


RULES: dict[str, Rule] = {
    **dict.fromkeys(("copy", "optimization_barrier", "stop_gradient"), _unchanged),
    "broadcast_in_dim": _broadcast,
    "concatenate": _concatenate,
    "dim_as_value": lambda graph, e: graph.reshape(graph.shape([e.params["dim"]]), ()),
    "iota": _count,
    "pad": _pad,
    "reshape": _reshape,
    "rev": _reverse,
    "slice": _slice,
    "sort": _sort,
    "split": _split,
    "squeeze": _reshape,
    "tile": lambda graph, e, value: graph.node("Tile", value, graph.shape(e.params["reps"])),
    "top_k": _largest,
    "transpose": lambda graph, e, x: graph.node("Transpose", x, perm=e.params["permutation"]),
}
