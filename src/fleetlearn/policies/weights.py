"""A policy's numbers: building them, and turning them into named arrays and back."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.data.files import Arrays
from fleetlearn.policies.contract import Policy, Shape
from fleetlearn.policies.scaling import Scaling, shape_of
from fleetlearn.policies.vision import Encoder, MaskEncoder, Sight, encoder_for
from fleetlearn.robots.spaces import Spaces


class Weights(eqx.Module):
    networks: Any
    """The members, stacked along a leading axis of each array."""
    scaling: Scaling
    encoders: tuple[Encoder | MaskEncoder, ...] = ()
    """One for each camera, which the members share."""

    def perceive(self, sight: Sight, key: PRNGKeyArray | None = None) -> Float[Array, " obs"]:
        """Return what the networks take for one observation. A key augments its pictures."""
        features = [see(image, key) for see, image in zip(self.encoders, sight.images, strict=True)]
        return jnp.concatenate([self.scaling.observation(sight.numbers), *features])

    def target(self, sight: Sight, action: Float[Array, " act"]) -> Float[Array, " scaled"]:
        """Return what the networks should give for one label."""
        return self.scaling.at(sight.numbers).action(action)


def initial_weights(policy: Policy, spaces: Spaces, seed: int) -> Weights:
    networks = stack_members(policy, shape_of(spaces), jax.random.key(seed))
    return Weights(networks, Scaling.neutral(spaces), initial_encoders(spaces, seed))


def initial_encoders(spaces: Spaces, seed: int) -> tuple[Encoder | MaskEncoder, ...]:
    return tuple(
        encoder_for(shape, jax.random.fold_in(jax.random.key(seed), camera + 1))
        for camera, shape in enumerate(spaces.cameras)
    )


@eqx.filter_jit
def stack_members(policy: Policy, shape: Shape, key: PRNGKeyArray) -> Any:
    keys = jax.random.split(key, policy.members)
    return eqx.filter_vmap(lambda key: policy.network(shape, key))(keys)


def name_arrays(tree: Any) -> Arrays:
    leaves = jax.tree.leaves_with_path(tree)
    return {_name(path): np.asarray(leaf) for path, leaf in leaves if eqx.is_array(leaf)}


def fill_arrays[Tree](template: Tree, arrays: Arrays) -> Tree:
    """Undo `name_arrays`. Raises KeyError or ValueError if the arrays do not fit `template`."""

    def fill(path: Any, leaf: Any) -> Any:
        if not eqx.is_array(leaf):
            return leaf
        array = arrays[_name(path)]
        if array.shape != leaf.shape:
            raise ValueError(f"{_name(path)} has shape {array.shape}, not {leaf.shape}")
        return jnp.asarray(array) if isinstance(leaf, jax.Array) else array

    return jax.tree.map_with_path(fill, template)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
