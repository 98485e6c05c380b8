"""TD3 (Fujimoto et al., 2018), and PVP (Peng et al., 2023), which is TD3 on proxy values."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from fleetlearn.learners.contract import MisfitError
from fleetlearn.learners.rules.critic import Twins, both, twins
from fleetlearn.learners.rules.rule import (
    Draw,
    Evaluate,
    Rule,
    State,
    Trainee,
    Turn,
    follow,
    now_and_then,
    only_member,
    require_slope_in_action,
)
from fleetlearn.learners.transitions import Batch, Window
from fleetlearn.policies.contract import Policy, Shape
from fleetlearn.policies.explicit import ExplicitPolicy
from fleetlearn.policies.exploring import Noisy

_SMOOTHING = 0.2
_MAX_SMOOTHING = 0.5
_ACTOR_INTERVAL = 2


class Critics(NamedTuple):
    values: Trainee
    targets: Twins
    target_actor: Any


@dataclass(frozen=True, kw_only=True)
class TD3(Rule):
    needs_supervisors: ClassVar[bool] = False

    width: int = 256
    batch: int = 100
    learning_rate: float = 1e-3
    discount: float = 0.99
    target_rate: float = 0.005
    exploration: float = 0.1

    def check(self, policy: Policy, shape: Shape) -> None:
        require_slope_in_action(shape)
        if not (isinstance(policy, ExplicitPolicy) and policy.members == 1):
            raise MisfitError("it trains an ExplicitPolicy with one member")

    def behaviour(self, policy: Policy) -> Policy:
        return Noisy(policy, self.exploration) if self.exploration else policy

    def start(self, networks: Any, shape: Shape, key: PRNGKeyArray) -> Critics:
        values = twins(shape.observation + shape.action, self.width, key)
        return Critics(Trainee.of(values), values, networks)

    def draw(
        self, window: Window, updates: int, rng: np.random.Generator, evaluate: Evaluate
    ) -> Draw | None:
        picks = window.any(updates, self.batch, rng)
        return None if picks is None else Draw(picks)

    def update(self, state: State, batch: Batch, turn: Turn) -> State:
        values, targets, target_actor = state.critics
        future = self._future(state.critics, batch, turn.key)
        values = values.minimise(lambda q: self._critic_loss(q, batch, future), self.learning_rate)

        def regret(networks: Any) -> Array:
            return -values.networks[0](batch.observation, _act(networks, batch.observation)).mean()

        def improve(parts: tuple[Trainee, Any]) -> tuple[Trainee, Any]:
            actor = parts[0].minimise(regret, turn.pace * self.learning_rate)
            return actor, follow(parts[1], (values.networks, actor.networks), self.target_rate)

        due = values.adam.count % _ACTOR_INTERVAL == 0
        actor, followers = now_and_then(due, improve, (state.actor, (targets, target_actor)))
        return State(actor, Critics(values, *followers))

    def encoder_loss(self, state: State, batch: Batch, key: PRNGKeyArray) -> Float[Array, ""]:
        future = self._future(state.critics, batch, key)
        return self._critic_loss(state.critics.values.networks, batch, future)

    def _future(self, critics: Critics, batch: Batch, key: PRNGKeyArray) -> Float[Array, " rows"]:
        noise = _SMOOTHING * jax.random.normal(key, batch.action.shape)
        intended = _act(critics.target_actor, batch.next_observation)
        next_action = jnp.clip(intended + jnp.clip(noise, -_MAX_SMOOTHING, _MAX_SMOOTHING), -1, 1)
        future = both(critics.targets, batch.next_observation, next_action).min(axis=0)
        return future * (self.discount * ~batch.terminal)

    def _critic_loss(self, critics: Twins, batch: Batch, future: Float[Array, " rows"]) -> Array:
        error = both(critics, batch.observation, batch.action) - batch.reward - future
        return jnp.square(error).mean()


@dataclass(frozen=True, kw_only=True)
class ProxyValue(TD3):
    """No reward: in a takeover the person's action is worth 1, and the policy's −1."""

    needs_supervisors: ClassVar[bool] = True

    batch: int = 128
    learning_rate: float = 1e-4
    exploration: float = 0.0

    def draw(
        self, window: Window, updates: int, rng: np.random.Generator, evaluate: Evaluate
    ) -> Draw | None:
        picks = window.mixed(updates, self.batch, rng)
        return None if picks is None else Draw(picks)

    def _critic_loss(self, critics: Twins, batch: Batch, future: Float[Array, " rows"]) -> Array:
        actions = jnp.stack([batch.action, batch.proposed])
        taken, overruled = both(critics, batch.observation, actions).swapaxes(0, 1)
        proxy = jnp.square(taken - 1) + jnp.square(overruled + 1)
        return jnp.mean(~batch.takeover * jnp.square(taken - future) / 2 + batch.human * proxy)


def _act(networks: Any, observations: Float[Array, "rows obs"]) -> Float[Array, "rows act"]:
    return jax.vmap(only_member(networks))(observations)
