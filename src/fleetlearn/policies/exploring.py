"""Policies that explore with another policy's weights. They drive only while a fleet learns."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from fleetlearn.policies.contract import Memory, Policy, Shape, across_members


@dataclass(frozen=True)
class _Borrowing:
    policy: Policy

    @property
    def members(self) -> int:
        return self.policy.members

    def network(self, shape: Shape, key: PRNGKeyArray) -> Any:
        return self.policy.network(shape, key)


@dataclass(frozen=True)
class Noisy(_Borrowing):
    deviation: float

    def decide(
        self, networks: Any, observation: Array, memory: Memory, key: PRNGKeyArray
    ) -> tuple[Array, Array]:
        own_key, noise_key = jax.random.split(key)
        action, uncertainty = self.policy.decide(networks, observation, memory, own_key)
        return action + self.deviation * jax.random.normal(noise_key, action.shape), uncertainty


@dataclass(frozen=True)
class Sampling(_Borrowing):
    def decide(
        self, networks: Any, observation: Array, memory: Memory, key: PRNGKeyArray
    ) -> tuple[Array, Array]:
        actions = across_members(lambda network: network.sample(observation, key), networks)
        return actions[0], jnp.zeros(())
