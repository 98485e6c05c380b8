"""JAX's random numbers in plain arithmetic, so that the same noise gives the same samples."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.random import threefry_prng_impl as threefry
from jax.lax import polynomial

from fleetlearn.exporting.onnx.graph import UntranslatableError

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = 0x1BD11BDA

_CENTRE = (
    *(2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087),
    *(-0.00125372503, -0.00417768164, 0.246640727, 1.50140941),
)
_TAILS = (
    *(-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773),
    *(-0.0076224613, 0.00943887047, 1.00167406, 2.83297682),
)


def _hash(first_key: Array, second_key: Array, left: Array, right: Array) -> tuple[Array, Array]:
    """Threefry-2x32 with 20 rounds (Salmon et al., 2011)."""
    keys = first_key, second_key, first_key ^ second_key ^ _PARITY
    left, right = left + keys[0], right + keys[1]
    for group in range(5):
        for bits in _ROTATIONS[group % 2]:
            left += right
            right = left ^ (right << bits | right >> 32 - bits)
        left, right = left + keys[(group + 1) % 3], right + (keys[(group + 2) % 3] + group + 1)
    return left, right


def _counters(*, shape: tuple[int, ...], **_: Any) -> tuple[np.ndarray, np.ndarray]:
    low = np.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    return np.zeros_like(low), low


def _for_each(function: Callable[..., Array], keys: Array, *more: Array) -> Array:
    """Apply a function of one key's two words to an array of keys."""
    shape = jnp.broadcast_shapes(keys.shape, *(array.shape for array in more))
    for _ in shape:
        function = jax.vmap(function)
    keys, *others = (jnp.broadcast_to(array, shape) for array in (keys, *more))
    return function(jax.random.key_data(keys), *others)


def _bits(
    keys: Array, *, bit_width: int, shape: tuple[int, ...], num_streams: int, **_: Any
) -> Array:
    if num_streams > 1:
        raise UntranslatableError("several streams of random bits")
    return _for_each(lambda words: threefry.random_bits(words, bit_width, shape), keys)


def _split(keys: Array, *, shape: tuple[int, ...], **_: Any) -> Array:
    words = _for_each(lambda words: threefry.split(words, shape), keys)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def _fold_in(keys: Array, data: Array) -> Array:
    return jax.random.wrap_key_data(_for_each(threefry.fold_in, keys, data), impl="threefry2x32")


def _as_float(bits: Array, *, new_dtype: Any) -> Array:
    """Read bits as a positive, normal float32, which is how uniform numbers are made."""
    if (bits.dtype, new_dtype) != (np.uint32, np.float32):
        raise UntranslatableError(f"the bits of {bits.dtype} as {new_dtype}")
    fraction, exponent = (bits & 2**23 - 1).astype(float), (bits >> 23).astype(float)
    return (1 + fraction * 2.0**-23) * 2.0 ** (exponent - 127)


def _inverse_erf(x: Array) -> Array:
    """The polynomials of Giles (2011), with which JAX makes normal numbers of uniform ones."""
    w = -jnp.log((1 - x) * (1 + x))
    centre, tails = polynomial(w - 2.5, _CENTRE[::-1]), polynomial(jnp.sqrt(w) - 3, _TAILS[::-1])
    return x * jnp.where(w < 5, centre, tails)


REWRITES: dict[str, Callable[..., Any]] = {
    "bitcast_convert_type": _as_float,
    "erf_inv": _inverse_erf,
    "iota_2x32_shape": _counters,
    "random_bits": _bits,
    "random_fold_in": _fold_in,
    "random_split": _split,
    "threefry2x32": _hash,
}
