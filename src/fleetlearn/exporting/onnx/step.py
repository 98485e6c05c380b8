"""One robot's whole step as a pure function, for what `DeployedPolicy` keeps and does in NumPy."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Discrete
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from fleetlearn.data.frames import ImageShape
from fleetlearn.exporting.onnx.graph import BATCH
from fleetlearn.policies.version import PolicyVersion, decide_one
from fleetlearn.policies.vision import Sight
from fleetlearn.robots.entries import Entry, entries_of
from fleetlearn.robots.spaces import Spaces

OUTPUTS = "action", "uncertainty", "wants_help", "next_memory"


class _Kept(NamedTuple):
    """Flattened in this order, it is the file's `memory`. All zeros begin an episode."""

    actions_left: Float[Array, ""]
    started: Float[Array, ""]
    previous_action: Float[Array, " act"]
    uncertainty: Float[Array, ""]
    rest_of_chunk: Float[Array, "chunk-1 act"]
    past: Sight
    """The observations before this one, newest first."""


class Step:
    """Takes each entry of an observation, then memory and noise, and returns the `OUTPUTS`."""

    def __init__(self, version: PolicyVersion, spaces: Spaces) -> None:
        self._version, self._spaces = version, spaces
        self.entries = {
            ".".join(map(str, ("observation", *entry.keys))): entry
            for entry in entries_of(spaces.observation)
        }
        blank = Sight.of(np.zeros((1, spaces.observation_size), np.float32), spaces.cameras)
        self._small_shapes = [image.shape[1:] for image in blank.images]
        span, zero, size = version.span, jnp.zeros(()), spaces.action_size
        past = jax.tree.map(lambda part: jnp.zeros((span.history - 1, *part.shape[1:])), blank)
        kept = _Kept(zero, zero, jnp.zeros(size), zero, jnp.zeros((span.chunk - 1, size)), past)
        memory, self._unravel = ravel_pytree(kept)
        self.inputs = {name: _kind(entry) for name, entry in self.entries.items()} | {
            "memory": jax.ShapeDtypeStruct((BATCH, len(memory)), np.float32),
            "noise": jax.ShapeDtypeStruct((BATCH, 2), np.uint32),
        }

    def __call__(self, *inputs: Array) -> tuple[Array, ...]:
        *observation, memory, noise = inputs
        kept, now = self._unravel(memory), self._see(observation)
        started, stale = kept.started > 0, kept.actions_left <= 0
        seen = jax.tree.map(
            lambda new, past: jnp.concatenate([new[None], jnp.where(started, past, new)]),
            now,
            kept.past,
        )
        previous = jnp.where(started, kept.previous_action, jnp.nan)
        chunk, uncertainty = self._choose_chunk(seen, previous, noise)
        chunk = jnp.where(stale, chunk, jnp.pad(kept.rest_of_chunk, ((0, 1), (0, 0))))
        uncertainty = jnp.where(stale, uncertainty, kept.uncertainty)
        # Where `decide` would refuse an observation, a file can only ask for help.
        sound = jnp.isfinite(seen.numbers).all()
        uncertainty = jnp.where(sound, uncertainty, jnp.inf)
        left = sound * (jnp.where(stale, len(chunk), kept.actions_left) - 1)
        past = jax.tree.map(lambda part: part[:-1], seen)
        following = _Kept(left, jnp.ones(()), chunk[0], uncertainty, chunk[1:], past)
        wants_help = uncertainty >= self._version.threshold
        return self._native(chunk[0]), uncertainty, wants_help, ravel_pytree(following)[0]

    def _choose_chunk(self, seen: Sight, previous: Array, noise: Array) -> tuple[Array, Array]:
        version, spaces, span = self._version, self._spaces, self._version.span
        # As in `Span.join_observations`, past numbers enter as changes.
        numbers = jnp.concatenate([seen.numbers[:1], seen.numbers[:-1] - seen.numbers[1:]]).ravel()
        images = tuple(camera[age] for age in range(span.history) for camera in seen.images)
        previous = jnp.asarray(span.join_previous(spaces, previous[None])[0])  # type: ignore[arg-type]
        wide, uncertainty = decide_one(
            version.policy, version.weights, Sight(numbers, images), previous, noise
        )
        return span.split_actions(spaces, wide[None])[0], uncertainty  # type: ignore[arg-type]

    def _see(self, observation: Sequence[Array]) -> Sight:
        numbers, images = [jnp.zeros(0)], []
        for entry, value in zip(self.entries.values(), observation, strict=True):
            space = entry.space
            if entry.image:
                if space.shape not in (entry.image, entry.image[:2]):
                    value = jnp.moveaxis(value, 0, -1)
                gain = 255 / float(space.high.max())
                images.append((gain * value.reshape(entry.image)).round())
            elif isinstance(space, Discrete):
                numbers.append(jax.nn.one_hot(value - int(space.start), int(space.n)))
            else:
                numbers.append(value.ravel())
        return Sight(
            jnp.concatenate(numbers), tuple(map(_shrink, images, self._small_shapes, strict=True))
        )

    def _native(self, flat: Array) -> Array:
        space = self._spaces.action
        action = flat.reshape(space.shape or ())
        return action if np.dtype(space.dtype).kind == "f" else action.round().astype(int)


def _kind(entry: Entry) -> jax.ShapeDtypeStruct:
    dtype: type = np.int32 if isinstance(entry.space, Discrete) else np.float32
    is_bytes = entry.image and entry.space.dtype == np.uint8
    return jax.ShapeDtypeStruct((BATCH, *entry.space.shape), np.uint8 if is_bytes else dtype)


def _shrink(image: Float[Array, "h w c"], shape: ImageShape) -> Float[Array, "y x c"]:
    """Average the same neighbours as `Sight.of` does."""
    for axis in (0, 1):
        if (side := image.shape[axis]) != shape[axis]:
            edges = np.linspace(0, side, shape[axis] + 1).astype(int)
            bins = np.eye(shape[axis], dtype=np.float32).repeat(np.diff(edges), axis=0)
            image = jnp.moveaxis(jnp.moveaxis(image, axis, -1) @ bins / bins.sum(axis=0), -1, axis)
    return image.round()
