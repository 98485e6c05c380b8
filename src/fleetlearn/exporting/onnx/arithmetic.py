"""JAX's primitives that compute, as ONNX operators."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from fleetlearn.exporting.onnx.graph import Graph, UntranslatableError

Rule = Callable[..., str | list[str]]
"""Takes the graph, the equation and the names of its inputs, and returns those of its outputs."""

_SAME = {
    **{name: name.title() for name in ("abs", "ceil", "cos", "div", "erf", "exp", "floor", "log")},
    **{name: name.title() for name in ("max", "min", "neg", "pow", "sign", "sin", "sqrt", "tanh")},
    **{"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"},
    **{"logistic": "Sigmoid", "add_any": "Add"},
}
_WORD = 2**32


def convert(graph: Graph, value: str, dtype: Any) -> str:
    return _wrap(graph, graph.cast(value, dtype), dtype)


def _wrap(graph: Graph, value: str, dtype: Any) -> str:
    """Let unsigned integers overflow, as the random generator relies on."""
    if np.dtype(dtype).kind != "u":
        return value
    return graph.node("BitwiseAnd", value, graph.constant(np.iinfo(dtype).max))


def _plain(operator: str, graph: Graph, equation: Any, *inputs: str) -> str:
    return graph.node(operator, *inputs)


def _wrapping(operator: str, graph: Graph, equation: Any, *inputs: str) -> str:
    return _wrap(graph, graph.node(operator, *inputs), _result_type(equation))


def _logical(operator: str, graph: Graph, equation: Any, *inputs: str) -> str:
    prefix = "" if _result_type(equation) == np.bool_ else "Bitwise"
    return graph.node(prefix + operator, *inputs)


def _shift(operator: str, graph: Graph, equation: Any, value: str, bits: str) -> str:
    if _result_type(equation).kind != "u":
        raise UntranslatableError("a shift of signed integers")
    return _wrapping(operator, graph, equation, value, graph.node("Pow", graph.constant(2), bits))


def _select(graph: Graph, equation: Any, which: str, *cases: str) -> str:
    if equation.invars[0].aval.dtype != np.bool_:
        raise UntranslatableError("a choice among several branches")
    if _result_type(equation) != np.bool_:
        return graph.node("Where", which, *reversed(cases))
    numbers = [graph.cast(case, np.int64) for case in reversed(cases)]
    return graph.cast(graph.node("Where", which, *numbers), np.bool_)


def _round(graph: Graph, equation: Any, value: str) -> str:
    if equation.params["rounding_method"] == jax.lax.RoundingMethod.TO_NEAREST_EVEN:
        return graph.node("Round", value)
    raised = graph.node("Add", graph.node("Abs", value), graph.constant(0.5, np.float32))
    return graph.node("Mul", graph.node("Sign", value), graph.node("Floor", raised))


def _reduce(operator: str, graph: Graph, equation: Any, value: str) -> str:
    axes = graph.constant(equation.params["axes"])
    return graph.node(operator, value, axes, keepdims=0, noop_with_empty_axes=1)


def _place_of(operator: str, graph: Graph, equation: Any, value: str) -> str:
    if equation.invars[0].aval.dtype == np.bool_:
        value = graph.cast(value, np.float32)
    return graph.node(operator, value, axis=equation.params["axes"][0], keepdims=0)


def _cumulate(graph: Graph, equation: Any, value: str) -> str:
    axis, reverse = equation.params["axis"], equation.params["reverse"]
    return graph.node("CumSum", value, graph.constant(axis), reverse=int(reverse))


def _multiply_matrices(graph: Graph, equation: Any, *operands: str) -> str:
    summed, shared = equation.params["dimension_numbers"]
    matrices = []
    for side, operand in enumerate(operands):
        shape = equation.invars[side].aval.shape
        free = [axis for axis in range(len(shape)) if axis not in (*summed[side], *shared[side])]
        rows, columns = (summed[side], free) if side else (free, summed[side])
        if shape:
            operand = graph.node("Transpose", operand, perm=[*shared[side], *rows, *columns])
        groups = [*([axis] for axis in shared[side]), rows, columns]
        matrices.append(graph.reshape(operand, [math.prod(shape[a] for a in g) for g in groups]))
    return graph.reshape(graph.node("MatMul", *matrices), equation.outvars[0].aval.shape)


def _pack_key(graph: Graph, equation: Any, words: str) -> str:
    """A key's two words become one integer, so that an array of keys is like any other."""
    high, low = (graph.node("Gather", words, graph.constant(i), axis=-1) for i in (0, 1))
    signed = graph.node("Sub", high, graph.constant(_WORD // 2))
    return graph.node("Add", graph.node("Mul", signed, graph.constant(_WORD)), low)


def _unpack_key(graph: Graph, equation: Any, key: str) -> str:
    key = graph.node("Unsqueeze", key, graph.constant([-1]))
    low = _wrap(graph, key, np.uint32)
    signed = graph.node("Div", graph.node("Sub", key, low), graph.constant(_WORD))
    return graph.node("Concat", graph.node("Add", signed, graph.constant(_WORD // 2)), low, axis=-1)


def _result_type(equation: Any) -> Any:
    return equation.outvars[0].aval.dtype


RULES: dict[str, Rule] = {
    **{name: partial(_plain, operator) for name, operator in _SAME.items()},
    **{name: partial(_wrapping, name.title()) for name in ("add", "sub", "mul")},
    **{name: partial(_logical, name.title()) for name in ("and", "or", "xor", "not")},
    **{f"reduce_{n}": partial(_reduce, f"Reduce{n.title()}") for n in ("sum", "max", "min")},
    "argmax": partial(_place_of, "ArgMax"),
    "argmin": partial(_place_of, "ArgMin"),
    "convert_element_type": lambda graph, equation, x: convert(graph, x, _result_type(equation)),
    "cumsum": _cumulate,
    "dot_general": _multiply_matrices,
    "random_unwrap": _unpack_key,
    "random_wrap": _pack_key,
    "rem": lambda graph, _, *inputs: graph.node("Mod", *inputs, fmod=1),
    "round": _round,
    "select_n": _select,
    "shift_left": partial(_shift, "Mul"),
    "shift_right_logical": partial(_shift, "Div"),
}
