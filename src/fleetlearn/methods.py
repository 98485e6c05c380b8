"""Methods: each is a preset that picks a policy, an objective, a schedule and a gate."""

from dataclasses import dataclass, replace

import equinox as eqx
import jax
import jax.numpy as jnp

from fleetlearn.errors import FleetlearnError, blaming, unknown_name
from fleetlearn.fleet.gates import AtRandom, Gate, WhenFailed, WhenUncertain
from fleetlearn.learners.aggregate import Aggregate
from fleetlearn.learners.contract import Schedule
from fleetlearn.learners.objectives import Objective, cloning, info_nce, ranking_contrastive
from fleetlearn.naming import import_named
from fleetlearn.policies.contract import Memory, Policy, across_members
from fleetlearn.policies.energy import EnergyPolicy
from fleetlearn.policies.explicit import ExplicitPolicy
from fleetlearn.policies.langevin import LangevinPolicy
from fleetlearn.policies.scaling import shape_of
from fleetlearn.policies.weights import initial_weights
from fleetlearn.robots.spaces import Spaces


@dataclass(frozen=True, kw_only=True)
class Method:
    """Derive your own with `dataclasses.replace`, and name it as `MODULE:PRESET`."""

    name: str
    policy: Policy
    objective: Objective
    schedule: Schedule
    gate: Gate
    effort_of: "Method | None" = None
    """If given, the human budget is spread evenly, and defaults to what this method spends."""

    def check(self, spaces: Spaces) -> None:
        """Refuse parts that do not fit each other, by tracing them without computing."""
        if not callable(getattr(self.gate, "priority", None)):
            raise FleetlearnError(f"The gate of {self.name} needs a method `priority(situation)`.")
        lone_network = isinstance(self.policy, ExplicitPolicy) and self.policy.members == 1
        if lone_network and isinstance(self.gate, WhenUncertain):
            raise FleetlearnError(
                f"{self.name} asks for help when uncertain, but one explicit network has no "
                "uncertainty. Give the policy several members, or choose another gate."
            )
        shape, key = shape_of(spaces), jax.random.key(0)
        observation, action = jnp.zeros(shape.observation), jnp.zeros(shape.action)
        with blaming(f"The policy of {self.name}"):
            hash(self.policy)
            networks = initial_weights(self.policy, spaces, seed=0).networks
            inputs = networks, observation, Memory(action, jnp.array(False)), key
            decision = [part.shape for part in eqx.filter_eval_shape(self.policy.decide, *inputs)]
        with blaming(f"The objective of {self.name} does not fit its policy: it"):
            label = observation, action, key
            losses = eqx.filter_eval_shape(across_members, self.objective, networks, *label).shape
        if decision != [action.shape, ()] or losses[1:] != ():
            raise FleetlearnError(
                f"{self.name} must give an action of shape {action.shape}, one uncertainty and one "
                f"loss, but their shapes are {[*decision, losses[1:]]}."
            )


_OFFLINE = Aggregate(interval=None)

IIFL = Method(
    name="iifl",
    policy=EnergyPolicy(),
    objective=ranking_contrastive,
    schedule=Aggregate(),
    gate=WhenUncertain(),
)
IBC = replace(IIFL, name="ibc", schedule=_OFFLINE, gate=WhenFailed())
IIFL_RANDOM = replace(IIFL, name="iifl-random", gate=AtRandom(), effort_of=IIFL)
IIFL_LANGEVIN = Method(
    name="iifl-langevin",
    policy=LangevinPolicy(),
    objective=info_nce,
    schedule=Aggregate(
        first_updates=2500, interval=1000, updates=2000, batch=512, learning_rate=5e-4, burst=1
    ),
    gate=WhenUncertain(),
)
BC = Method(
    name="bc", policy=ExplicitPolicy(), objective=cloning, schedule=_OFFLINE, gate=WhenFailed()
)
ENSEMBLE_DAGGER = Method(
    name="ensemble-dagger",
    policy=ExplicitPolicy(members=5),
    objective=cloning,
    schedule=Aggregate(),
    gate=WhenUncertain(),
)

METHODS = {m.name: m for m in (BC, IBC, ENSEMBLE_DAGGER, IIFL_RANDOM, IIFL, IIFL_LANGEVIN)}


def resolve_method(given: str | Method) -> Method:
    """Accept a `Method`, a preset's name, or `MODULE:PRESET`."""
    if isinstance(given, str) and ":" not in given:
        if given not in METHODS:
            choices = f"Choose from {', '.join(METHODS)}, or name your own as MODULE:PRESET."
            raise unknown_name("method", given, METHODS, choices)
        return METHODS[given]
    method = import_named(given) if isinstance(given, str) else given
    if not isinstance(method, Method):
        raise FleetlearnError(
            f"The method {given} is a {type(method).__name__}. It must be a fleetlearn.Method."
        )
    return method
