"""Applying an update rule to transitions, as whole compiled runs of updates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from fleetlearn.learners.rules.rule import Rule, State, Turn
from fleetlearn.learners.transitions import Batch, Picks, Transitions, Window
from fleetlearn.policies.scaling import Scaling
from fleetlearn.policies.weights import Weights

BURST = 8
"""Updates in one compiled call. Every run of updates is rounded up to a multiple."""
_EVALUATED_ROWS = 256


@dataclass(frozen=True)
class Trainer:
    rule: Rule
    data: Transitions
    scaling: Scaling
    last_scaling: Scaling
    """That with which the fleet has just driven, and so with which a rule looks back on a round."""

    def fit(
        self,
        state: State,
        window: Window,
        paces: Float[np.ndarray, " updates"],
        rng: np.random.Generator,
        perturbation: Any = None,
    ) -> State:
        look_back = partial(replace(self, scaling=self.last_scaling).evaluate, state)
        drawn = self.rule.draw(window, len(paces), rng, look_back)
        if drawn is None:
            return state
        for start in range(0, len(paces), BURST):
            picks, extras, pace = jax.tree.map(
                lambda column, start=start: column[start : start + BURST], (*drawn, paces)
            )
            batches = self.data.gather(picks)._replace(extras=extras)
            seed = rng.integers(2**32, size=2, dtype=np.uint32)
            # Waiting here, and not after the call, lets the next batches be gathered meanwhile.
            jax.block_until_ready(state.actor.adam)
            state = _burst(self.rule, state, self.scaling, batches, pace, seed, perturbation)
        return state

    def evaluate(self, state: State, function: Callable[[State, Batch], Any], picks: Picks) -> Any:
        """Call `function` on these rows, in parts of one shape so that it compiles once."""
        chunks = np.resize(picks, (-(-picks.size // _EVALUATED_ROWS), _EVALUATED_ROWS))
        parts = [_apply(function, state, self.scaling, self.data.gather(rows)) for rows in chunks]
        return jax.tree.map(
            lambda *columns: np.concatenate(columns)[: picks.size].reshape(picks.shape), *parts
        )


@eqx.filter_jit
def _burst(
    rule: Rule,
    state: State,
    scaling: Scaling,
    batches: Batch,
    paces: Array,
    seed: ArrayLike,
    perturbation: Any,
) -> State:
    arrays, rest = eqx.partition(state, eqx.is_array)

    def update(arrays: State, inputs: tuple[Batch, PRNGKeyArray, Array]) -> tuple[State, None]:
        batch, key, pace = inputs
        state, turn = eqx.combine(arrays, rest), Turn(key, pace, perturbation)
        return eqx.filter(_update(rule, state, scaling, batch, turn), eqx.is_array), None

    keys = jax.random.split(
        jax.random.wrap_key_data(jnp.asarray(seed), impl="threefry2x32"), len(paces)
    )
    return eqx.combine(jax.lax.scan(update, arrays, (batches, keys, paces))[0], rest)


def _update(rule: Rule, state: State, scaling: Scaling, raw: Batch, turn: Turn) -> State:
    batch = _scaled(raw, state.weights(scaling))
    if state.encoders is None:
        return rule.update(state, batch, turn)

    def loss(encoders: Any) -> tuple[Array, Batch]:
        keys = jax.random.split(turn.key, len(raw.action))
        seen = jax.vmap(Weights(None, scaling, encoders).perceive)(raw.observation, keys)
        augmented = batch._replace(observation=seen)
        return rule.encoder_loss(state, augmented, turn.key), augmented

    gradient, augmented = eqx.filter_grad(loss, has_aux=True)(state.encoders.networks)
    encoders = state.encoders.step(gradient, turn.pace * rule.learning_rate)
    return rule.update(state, augmented, turn)._replace(encoders=encoders)


@eqx.filter_jit
def _apply(function: Callable[..., Any], state: State, scaling: Scaling, batch: Batch) -> Any:
    return function(state, _scaled(batch, state.weights(scaling)))


def _scaled(batch: Batch, weights: Weights) -> Batch:
    observation, action = jax.vmap(weights.perceive), jax.vmap(weights.scaling.action)
    return batch._replace(
        observation=observation(batch.observation),
        next_observation=observation(batch.next_observation),
        action=action(batch.action),
        proposed=action(batch.proposed),
    )
