"""JAX's primitives that ONNX lacks, written in terms of those that it has."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from fleetlearn.exporting.onnx import randomness


def gathered_places(
    operand: Array,
    starts: Array,
    *,
    dimension_numbers: lax.GatherDimensionNumbers,
    slice_sizes: tuple[Any, ...],
    shape: tuple[Any, ...],
    **_: Any,
) -> Array:
    """Where in the flattened operand each entry of a gather lies. Starts are kept in bounds."""
    numbers = dimension_numbers
    batch_axes = [axis for axis in range(len(shape)) if axis not in numbers.offset_dims]
    dropped = (*numbers.collapsed_slice_dims, *numbers.operand_batching_dims)
    sliced = [axis for axis in range(operand.ndim) if axis not in dropped]
    counted_by = dict(zip(sliced, numbers.offset_dims, strict=True))
    paired = [batch_axes[axis] for axis in numbers.start_indices_batching_dims]
    counted_by.update(zip(numbers.operand_batching_dims, paired, strict=True))
    places = jnp.zeros(shape, int)
    for axis, size in enumerate(operand.shape):
        places *= size
        if axis in counted_by:
            places += lax.broadcasted_iota(int, shape, counted_by[axis])
        if axis in numbers.start_index_map:
            start = starts[..., numbers.start_index_map.index(axis)].astype(int)
            start = jnp.clip(start, 0, size - slice_sizes[axis])
            places += lax.broadcast_in_dim(start, shape, batch_axes)
    return places


def _dynamic_slice(operand: Array, *starts: Array, slice_sizes: tuple[Any, ...]) -> Array:
    axes = tuple(range(operand.ndim))
    numbers = lax.GatherDimensionNumbers(axes, (), axes)
    return lax.gather(operand, jnp.stack(starts), numbers, slice_sizes)


def _integer_power(x: Array, *, y: int) -> Array:
    power = reduce(operator.mul, [x] * abs(y)) if y else jnp.ones_like(x)
    return 1 / power if y < 0 else power


def _polynomial(x: Array, *coefficients: Array, **_: Any) -> Array:
    """The constant term comes first."""
    return reduce(lambda total, c: total * x + c, reversed(coefficients))


def _unstack(x: Array, *, axis: int) -> list[Array]:
    return [lax.index_in_dim(x, place, axis, keepdims=False) for place in range(x.shape[axis])]


REWRITES: dict[str, Callable[..., Any]] = {
    **randomness.REWRITES,
    "clamp": lambda low, x, high: lax.min(lax.max(x, low), high),
    "dynamic_slice": _dynamic_slice,
    "erfc": lambda x: 1 - lax.erf(x),
    "expm1": lambda x, **_: jnp.exp(x) - 1,
    "fmuladd": lambda x, y, z: x * y + z,
    "integer_pow": _integer_power,
    "is_finite": lambda x: jnp.abs(x) < math.inf,
    "log1p": lambda x, **_: jnp.log(1 + x),
    "ne": lambda x, y: ~lax.eq(x, y),
    "one_minus_square": lambda x: (1 + x) * (1 - x),
    "polynomial": _polynomial,
    "reduce_and": lambda x, axes: (~x).sum(axes) == 0,
    "reduce_or": lambda x, axes: x.sum(axes) > 0,
    "rsqrt": lambda x, **_: 1 / jnp.sqrt(x),
    "square": lambda x: x * x,
    "stack": lambda *parts, axis: lax.concatenate([jnp.expand_dims(p, axis) for p in parts], axis),
    "unstack": _unstack,
}
