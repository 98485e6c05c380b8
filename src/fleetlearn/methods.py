"""Methods: each is a preset that picks a policy, an objective, a schedule and a gate."""

from dataclasses import dataclass, replace

import equinox as eqx
import jax
import jax.numpy as jnp

from fleetlearn.errors import FleetlearnError, blaming, unknown_name
from fleetlearn.fleet.gates import AtRandom, Gate, WhenFailed, WhenUncertain
from fleetlearn.learners.aggregate import Aggregate
from fleetlearn.learners.contract import MisfitError, Schedule
from fleetlearn.learners.leaders import PerturbedLeaders
from fleetlearn.learners.objectives import (
    Objective,
    bin_and_offset,
    cloning,
    denoising,
    info_nce,
    likelihood,
    ranking_contrastive,
    sharp_likelihood,
)
from fleetlearn.learners.rounds import Rounds
from fleetlearn.learners.rules import haco, ppo, td3
from fleetlearn.learners.rules.faithful import Faithful
from fleetlearn.learners.rules.imitation import Imitation
from fleetlearn.learners.rules.rule import Rule
from fleetlearn.naming import import_named
from fleetlearn.policies.contract import Memory, Policy
from fleetlearn.policies.diffusion import DiffusionPolicy
from fleetlearn.policies.energy import EnergyPolicy
from fleetlearn.policies.explicit import ExplicitPolicy
from fleetlearn.policies.hypotheses import HypothesesPolicy
from fleetlearn.policies.langevin import LangevinPolicy
from fleetlearn.policies.mixture import MixturePolicy
from fleetlearn.policies.scaling import shape_of
from fleetlearn.policies.span import PLAIN, Span
from fleetlearn.policies.stochastic import GaussianPolicy, SquashedPolicy
from fleetlearn.policies.transformer import TransformerPolicy
from fleetlearn.policies.weights import initial_weights
from fleetlearn.robots.spaces import Spaces


@dataclass(frozen=True, kw_only=True)
class Method:
    """Derive your own with `dataclasses.replace`, and name it as `MODULE:PRESET`."""

    name: str
    policy: Policy
    objective: Objective | Rule
    schedule: Schedule
    gate: Gate
    watched: bool = False
    """Whether people also watch the robots, and take over when they choose."""
    demonstrations: int | None = None
    """Episodes from each supervisor, in place of the task's number. If `watched`, that is 0."""
    effort_of: Method | None = None
    """If given, the human budget is spread evenly, and defaults to what this method spends."""

    @property
    def needs_supervisors(self) -> bool:
        return getattr(self.objective, "needs_supervisors", True)

    @property
    def defaults(self) -> dict[str, int]:
        """Settings that take the place of the task's."""
        if not self.needs_supervisors:
            return {"demonstrations": 0, "humans": 0, "reset_steps": 0}
        if self.demonstrations is not None:
            return {"demonstrations": self.demonstrations}
        return {"demonstrations": 0} if self.watched else {}

    def check(self, spaces: Spaces, span: Span = PLAIN) -> None:
        """Refuse parts that do not fit each other, by tracing them without computing."""
        if not callable(getattr(self.gate, "priority", None)):
            raise FleetlearnError(f"The gate of {self.name} needs a method `priority(situation)`.")
        lone_network = isinstance(self.policy, ExplicitPolicy) and self.policy.members == 1
        if lone_network and isinstance(self.gate, WhenUncertain):
            raise FleetlearnError(
                f"{self.name} asks for help when uncertain, but one explicit network has no "
                "uncertainty. Give the policy several members, or choose another gate."
            )
        on_values = isinstance(self.objective, Rule) and not isinstance(self.objective, Imitation)
        if on_values and span.chunk > 1:
            raise FleetlearnError(
                f"{self.name} learns the value of single actions, so it takes no --chunk."
            )
        spaces = span.widen(spaces)
        shape, key = shape_of(spaces), jax.random.key(0)
        observation, action = jnp.zeros(shape.observation), jnp.zeros(shape.action)
        with blaming(f"The policy of {self.name}"):
            hash(self.policy)
            networks = initial_weights(self.policy, spaces, seed=0).networks
            inputs = networks, observation, Memory(action, jnp.array(False)), key
            decision = [part.shape for part in eqx.filter_eval_shape(self.policy.decide, *inputs)]
        if decision != [action.shape, ()]:
            raise FleetlearnError(
                f"{self.name} must give an action of shape {action.shape} and one uncertainty, "
                f"but their shapes are {decision}."
            )
        try:
            with blaming(f"The objective of {self.name} does not fit its policy: it"):
                self.schedule.check(self.policy, self.objective, shape)
        except MisfitError as reason:
            raise FleetlearnError(f"{self.name} cannot run here: {reason}.") from None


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
        first_updates=2500,
        interval=1000,
        updates=2000,
        batch=512,
        learning_rate=5e-4,
        weight_decay=None,
        burst=1,
    ),
    gate=WhenUncertain(),
)
MDN = Method(
    name="mdn",
    policy=MixturePolicy(),
    objective=likelihood,
    schedule=Aggregate(learning_rate=3e-3, later_pace=0.2, bootstrap=False),
    gate=WhenUncertain(),
)
DIFFUSION = replace(MDN, name="diffusion", policy=DiffusionPolicy(), objective=denoising)
BET = replace(MDN, name="bet", policy=TransformerPolicy(), objective=bin_and_offset)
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

FLEETLEARN = Method(
    name="fleetlearn",
    policy=HypothesesPolicy(),
    objective=sharp_likelihood,
    schedule=Aggregate(prompt=32, first_updates=1000, updates=100, weight_decay=1.0),
    gate=WhenUncertain(),
    demonstrations=1,
)
FLEETLEARN_WATCHED = replace(FLEETLEARN, name="fleetlearn-watched", watched=True)

HG_DAGGER = Method(
    name="hg-dagger",
    policy=ExplicitPolicy(),
    objective=Imitation(),
    schedule=Rounds(anneal=True),
    gate=WhenFailed(),
    watched=True,
)
IWR = replace(HG_DAGGER, name="iwr", objective=Imitation(own_steps="watched"))
FAITHDAIL_NO_DRM = replace(HG_DAGGER, name="faithdail-no-drm", objective=Faithful())
FAITHDAIL = replace(FAITHDAIL_NO_DRM, name="faithdail", schedule=PerturbedLeaders(anneal=True))
FAITHDAIL_NO_FOP = replace(FAITHDAIL, name="faithdail-no-fop", objective=Imitation(own_steps="all"))

_UPDATE_PER_STEP = Rounds(steps=64, updates=64, growth=0.01)

PVP = replace(HG_DAGGER, name="pvp", objective=td3.ProxyValue(), schedule=_UPDATE_PER_STEP)
HACO = replace(PVP, name="haco", policy=SquashedPolicy(), objective=haco.Haco())
TD3 = replace(PVP, name="td3", objective=td3.TD3(), watched=False)
PPO = replace(
    TD3,
    name="ppo",
    policy=GaussianPolicy(),
    objective=ppo.PPO(),
    schedule=Rounds(steps=2048, updates=320),
)

FAITHDAIL_PUBLISHED = replace(
    FAITHDAIL,
    name="faithdail-published",
    policy=ExplicitPolicy(width=512),
    objective=Faithful(
        value_width=512,
        action_gain=1.0,
        critic_learning_rate=1e-4,
        discount=0.99,
        conservatism=0.4,
        learning_rate=1e-4,
        weight_decay=0.0,
    ),
    schedule=PerturbedLeaders(updates=200, hedge_rate=0.1, scoring_rows=2560),
)

METHODS = {
    method.name: method
    for method in (
        *(FLEETLEARN, FLEETLEARN_WATCHED),
        *(BC, IBC, ENSEMBLE_DAGGER, IIFL_RANDOM, IIFL, IIFL_LANGEVIN, MDN, DIFFUSION, BET),
        *(HG_DAGGER, IWR, HACO, PVP, FAITHDAIL, FAITHDAIL_NO_DRM, FAITHDAIL_NO_FOP),
        *(FAITHDAIL_PUBLISHED, PPO, TD3),
    )
}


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
