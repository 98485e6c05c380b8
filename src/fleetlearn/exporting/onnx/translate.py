"""Translating a JAX function, one primitive at a time. Calls are inlined, and scans unrolled."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal

from fleetlearn.exporting.onnx import arithmetic, layout
from fleetlearn.exporting.onnx.graph import Graph, UntranslatableError, carrier
from fleetlearn.exporting.onnx.rewrites import REWRITES, gathered_places

_RULES = arithmetic.RULES | layout.RULES
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


def to_onnx(
    function: Callable[..., Sequence[jax.Array]],
    inputs: Mapping[str, jax.ShapeDtypeStruct],
    outputs: Sequence[str],
) -> onnx.ModelProto:
    """The first axis of each input and output must be `BATCH`."""
    jaxpr, kinds = jax.make_jaxpr(function, return_shape=True)(*inputs.values())
    graph = Graph(inputs)
    given = [arithmetic.convert(graph, name, kind.dtype) for name, kind in inputs.items()]
    results = zip(_inline(graph, jaxpr, given), kinds, strict=True)
    return graph.model(dict(zip(outputs, results, strict=True)))


def _inline(graph: Graph, closed: ClosedJaxpr, inputs: Sequence[str]) -> list[str]:
    jaxpr = closed.jaxpr
    names = dict(zip(jaxpr.invars, inputs, strict=True))
    for variable, value in zip(jaxpr.constvars, closed.consts, strict=True):
        names[variable] = graph.constant(value, _kind(variable).dtype)

    def read(atom: Any) -> str:
        is_literal = isinstance(atom, Literal)
        return graph.constant(atom.val, _kind(atom).dtype) if is_literal else names[atom]

    for equation in jaxpr.eqns:
        results = _translate(graph, equation, [read(atom) for atom in equation.invars])
        names.update(zip(equation.outvars, results, strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _translate(graph: Graph, equation: JaxprEqn, inputs: list[str]) -> list[str]:
    name, kinds = equation.primitive.name, [_kind(variable) for variable in equation.outvars]
    types = [carrier(kind.dtype) for kind in kinds]
    if all(0 in kind.shape for kind in kinds):
        # Runtimes differ on what they can do with an empty array.
        return [
            graph.reshape(graph.constant([], dtype), kind.shape)
            for kind, dtype in zip(kinds, types, strict=True)
        ]
    if name in _CALLS:
        return _inline(graph, equation.params[_CALLS[name]], inputs)
    if name in REWRITES:
        return _rewrite(graph, REWRITES[name], equation, inputs)
    if name == "gather":
        (places,) = _rewrite(graph, gathered_places, equation, inputs, shape=kinds[0].shape)
        return [graph.node("Gather", graph.node("Reshape", inputs[0], graph.shape([-1])), places)]
    if name == "scan":
        return _unroll(graph, inputs, **equation.params)
    if name not in _RULES:
        raise UntranslatableError(f"JAX's {name!r}")
    results = _RULES[name](graph, equation, *inputs)
    return [results] if isinstance(results, str) else results


def _rewrite(
    graph: Graph, function: Callable[..., Any], equation: JaxprEqn, inputs: list[str], **more: Any
) -> list[str]:
    kinds = tuple(map(_kind, equation.invars))
    return _inline(graph, _trace(function, kinds, **equation.params, **more), inputs)


@lru_cache(maxsize=256)
def _trace(function: Callable[..., Any], kinds: tuple[Any, ...], **params: Any) -> ClosedJaxpr:
    return jax.make_jaxpr(partial(function, **params))(*kinds)


def _unroll(
    graph: Graph,
    inputs: list[str],
    *,
    jaxpr: ClosedJaxpr,
    length: int,
    reverse: bool,
    ft_in: Any,
    **_: Any,
) -> list[str]:
    fixed, carry, sequences = map(list, ft_in.update(inputs).unpack())
    emitted, first_axis = [], graph.constant([0])
    for place in np.arange(length)[:: -1 if reverse else 1]:
        items = [graph.node("Gather", sequence, graph.constant(place)) for sequence in sequences]
        results = _inline(graph, jaxpr, [*fixed, *carry, *items])
        carry = results[: len(carry)]
        emitted.append([graph.node("Unsqueeze", r, first_axis) for r in results[len(carry) :]])
    columns = zip(*emitted[:: -1 if reverse else 1], strict=True)
    return [*carry, *(graph.node("Concat", *column, axis=0) for column in columns)]


def _kind(atom: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(atom.aval.shape, atom.aval.dtype)
