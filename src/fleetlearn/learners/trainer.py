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
        turn = Turn(key, pace, perturbation)
        updated = rule.update(eqx.combine(arrays, rest), _scaled(batch, scaling), turn)
        return eqx.filter(updated, eqx.is_array), None

    keys = jax.random.split(
        jax.random.wrap_key_data(jnp.asarray(seed), impl="threefry2x32"), len(paces)
    )
    return eqx.combine(jax.lax.scan(update, arrays, (batches, keys, paces))[0], rest)


@eqx.filter_jit
def _apply(function: Callable[..., Any], state: State, scaling: Scaling, batch: Batch) -> Any:
    return function(state, _scaled(batch, scaling))


def _scaled(batch: Batch, scaling: Scaling) -> Batch:
    observation, action = jax.vmap(scaling.observation), jax.vmap(scaling.action)
    return batch._replace(
        observation=observation(batch.observation),
        next_observation=observation(batch.next_observation),
        action=action(batch.action),
        proposed=action(batch.proposed),
    )
