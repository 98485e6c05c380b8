"""The Behavior Transformer: a bin of actions, and an offset within it (Shafiullah et al., 2022)."""

from dataclasses import dataclass
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from scipy.cluster.vq import kmeans2

from fleetlearn.policies.contract import Shape
from fleetlearn.policies.landscape import Landscape
from fleetlearn.policies.mixture import HeaviestMode
from fleetlearn.policies.proposals import Categorical, GaussianMixture
from fleetlearn.policies.waves import scaled, waves

_DEVIATION = 0.1
"""Gives each bin's action a width, so that two models have a divergence."""
_CLUSTERED_LABELS = 20_000


class _Block(eqx.Module):
    attention: eqx.nn.MultiheadAttention
    mlp: eqx.nn.MLP
    norms: tuple[eqx.nn.LayerNorm, eqx.nn.LayerNorm]

    def __init__(self, width: int, heads: int, *, key: PRNGKeyArray) -> None:
        attention_key, mlp_key = jax.random.split(key)
        self.attention = eqx.nn.MultiheadAttention(heads, width, key=attention_key)
        self.mlp = eqx.nn.MLP(width, width, 4 * width, 1, jax.nn.gelu, key=mlp_key)
        self.norms = eqx.nn.LayerNorm(width), eqx.nn.LayerNorm(width)

    def __call__(self, tokens: Float[Array, "history width"]) -> Float[Array, "history width"]:
        normal = jax.vmap(self.norms[0])(tokens)
        tokens += self.attention(normal, normal, normal, mask=jnp.tri(len(tokens), dtype=bool))
        return tokens + jax.vmap(self.mlp)(jax.vmap(self.norms[1])(tokens))


class Transformer(eqx.Module):
    """Causal, with one token for each observation of the history."""

    embeddings: eqx.nn.Linear
    """One for each place in the history, stacked, so that a bias encodes the position."""
    blocks: list[_Block]
    norm: eqx.nn.LayerNorm
    head: eqx.nn.Linear
    centres: Float[Array, "bins act"]
    shape: Shape = eqx.field(static=True)

    def __init__(self, shape: Shape, sizes: "TransformerPolicy", *, key: PRNGKeyArray) -> None:
        embedding_key, head_key, *keys = jax.random.split(key, 2 + sizes.depth)
        embed = partial(waves, shape.observation // shape.history, sizes.width)
        embeddings = jax.vmap(embed)(key=jax.random.split(embedding_key, shape.history))
        self.embeddings = scaled(embeddings, 3.0)
        self.blocks = [_Block(sizes.width, sizes.heads, key=key) for key in keys]
        self.norm = eqx.nn.LayerNorm(sizes.width)
        outputs = shape.action if shape.discrete else sizes.bins * (1 + shape.action)
        self.head = scaled(eqx.nn.Linear(sizes.width, outputs, key=head_key), 0.1)
        self.centres = jnp.zeros((sizes.bins, shape.action))
        self.shape = shape

    def __call__(self, observation: Float[Array, " obs"]) -> Landscape:
        steps = self.shape.by_step(observation)
        tokens = jnp.sin(jax.vmap(eqx.nn.Linear.__call__)(self.embeddings, steps))
        for block in self.blocks:
            tokens = block(tokens)
        outputs = self.head(self.norm(tokens[-1]))
        if self.shape.discrete:
            return Landscape.untilted(Categorical(jax.nn.log_softmax(outputs)))
        logits, offsets = jnp.split(outputs, [len(self.centres)])
        means = jax.lax.stop_gradient(self.centres) + offsets.reshape(self.centres.shape)
        scales = jnp.full_like(means, _DEVIATION)
        return Landscape.untilted(GaussianMixture(jax.nn.log_softmax(logits), means, scales))


@dataclass(frozen=True, kw_only=True)
class TransformerPolicy(HeaviestMode):
    """The sizes are those published for block pushing. Each Discrete action is its own bin."""

    width: int = 72
    depth: int = 4
    heads: int = 4
    bins: int = 24
    max_switch_cost: float = 1.0
    """Lower than the others', since the focal loss leaves some chance on every bin."""

    def network(self, shape: Shape, key: PRNGKeyArray) -> Transformer:
        return Transformer(shape, self, key=key)

    def prepare(
        self,
        networks: Transformer,
        actions: Float[np.ndarray, "labels act"],
        rng: np.random.Generator,
    ) -> Transformer:
        """Place the bins by k-means."""
        some = rng.choice(actions, min(len(actions), _CLUSTERED_LABELS), replace=False)
        distinct = np.unique(some, axis=0)
        if len(distinct) > self.bins:
            distinct, _ = kmeans2(some.astype(np.float64), self.bins, minit="++", seed=rng)
        centres = jnp.asarray(np.resize(distinct, networks.centres.shape[1:]), jnp.float32)
        shared = jnp.broadcast_to(centres, networks.centres.shape)
        return eqx.tree_at(lambda networks: networks.centres, networks, shared)
