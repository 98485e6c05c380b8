"""Learning in rounds: so many steps of the fleet, then so many updates on transitions."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray

from fleetlearn.data.files import Arrays
from fleetlearn.data.steps import Steps
from fleetlearn.errors import FleetlearnError
from fleetlearn.learners.contract import MisfitError, Round
from fleetlearn.learners.descent import cosine
from fleetlearn.learners.rules.faithful import Faithful
from fleetlearn.learners.rules.imitation import Imitation
from fleetlearn.learners.rules.rule import Rule, State, Trainee
from fleetlearn.learners.takeovers import weights_round_takeovers
from fleetlearn.learners.trainer import BURST, Trainer
from fleetlearn.learners.transitions import Transitions, Window
from fleetlearn.policies.contract import Policy, Shape
from fleetlearn.policies.scaling import Moments, Scaling, shape_of
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.policies.weights import fill_arrays, initial_encoders, name_arrays, stack_members
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces
from fleetlearn.seeding import Stream, derive_rng, derive_seed

_LOSS_SLACK = 5.0
"""In nats: by this much, a sound round may more than double a loss."""
_LEAST_ANNEALED = 0.75
"""The share of the updates that a short round gets. Fewer shake a policy and do not settle it."""


class Team(NamedTuple):
    """The learners of a schedule. The one of most weight is published, and `driver` drives."""

    learners: list[State]
    log_weights: Float[np.ndarray, " learners"]
    driver: Int[np.ndarray, ""]

    @property
    def leader(self) -> State:
        return self.learners[self.log_weights.argmax()]


@dataclass(frozen=True, kw_only=True)
class Rounds:
    """One learner on all the data. Without demonstrations, an untrained policy drives first."""

    forgets: ClassVar[bool] = False
    """Whether a round's rows are dropped once it has been trained on."""

    steps: int = 256
    """Steps in a round, summed over the robots."""
    updates: int = 40
    """For a round of that many steps. A longer round gets more."""
    growth: float = 0.0
    """A round is at least this share of all steps so far, so that long runs save fewer policies."""
    anneal: bool = False
    """Whether the policy's learning rate falls along a cosine within each round."""

    def __post_init__(self) -> None:
        if not (self.steps >= 1 and self.updates >= 1 and self.growth >= 0):
            raise FleetlearnError(f"A round needs at least one step and one update, unlike {self}.")

    @property
    def online(self) -> bool:
        return True

    def check(self, policy: Policy, objective: Any, shape: Shape) -> None:
        if not isinstance(objective, Rule):
            raise MisfitError("its schedule takes an update rule, such as Imitation(loss=...)")
        objective.check(policy, shape)

    def start(
        self, policy: Policy, objective: Any, spaces: Spaces, seed: int, horizon: int
    ) -> RoundLearner:
        return RoundLearner(self, policy, objective, spaces, seed, self.team_size(horizon))

    def team_size(self, horizon: int) -> int:
        return 1

    def improve(
        self, team: Team, trainer: Trainer, edges: np.ndarray, rng: np.random.Generator
    ) -> Team:
        """Train on the round that has just ended. Round j is rows `edges[j]` to `edges[j + 1]`."""
        window = Window(trainer.data, start=0, fresh=edges[-2], ends=edges[-1:])
        return team._replace(learners=[trainer.fit(team.leader, window, self.paces(edges), rng)])

    def paces(self, edges: np.ndarray) -> Float[np.ndarray, " updates"]:
        share = max((edges[-1] - edges[-2]) / self.steps, _LEAST_ANNEALED if self.anneal else 0)
        bursts = max(round(self.updates * share / BURST), 1)
        return cosine(1.0, bursts * BURST) if self.anneal else np.ones(bursts * BURST, np.float32)


@dataclass(frozen=True, kw_only=True)
class FreshRounds(Rounds):
    """Keeps the last round alone, so that a long run of an on-policy rule needs little memory."""

    forgets: ClassVar[bool] = True

    rounds: int
    """Over this many, the policy's learning rate falls in a line to zero."""

    def paces(self, edges: np.ndarray) -> Float[np.ndarray, " updates"]:
        return super().paces(edges) * max(1 - (len(edges) - 2) / self.rounds, 0.0)


class _Standing(NamedTuple):
    team: Team
    moments: Moments
    version: Int[np.ndarray, ""]
    published_at: Int[np.ndarray, ""]


class RoundLearner:
    def __init__(
        self, schedule: Rounds, policy: Policy, rule: Rule, spaces: Spaces, seed: int, size: int
    ) -> None:
        self._schedule, self._policy, self._rule = schedule, policy, rule
        self._spaces, self._seed = spaces, seed
        self._data, self._edges = Transitions(spaces), np.zeros(1, np.int64)
        self._forgotten = 0  # The edges count these rows too, as a resumed run has them again.
        # All start alike, or Hedge would punish an unlucky start for the rest of the run.
        key = jax.random.key(derive_seed(seed, Stream.WEIGHTS))
        state = first_state(policy, rule, shape_of(spaces), key)
        if encoders := initial_encoders(spaces, derive_seed(seed, Stream.WEIGHTS)):
            state = state._replace(encoders=Trainee.of(encoders))
        team = Team([state] * size, np.full(size, -np.log(size)), np.array(0))
        moments = Moments.empty(spaces.vector_size)
        self._standing = _Standing(team, moments, np.array(-1), np.array(0))
        self.current: PolicyVersion | None = None

    def add(self, steps: Steps) -> None:
        self._data.add(steps)

    def due(self, tick: int, *, last: bool) -> bool:
        learned = self._edges[-1]
        length = max(self._schedule.steps, self._schedule.growth * learned)
        # A last round of a few steps would be mostly noise.
        enough = self._forgotten + len(self._data) - learned >= (length / 4 if last else length)
        return self.current is None or bool(enough)

    def train(self, tick: int, progress: Progress) -> Round:
        team, moments, version, _ = self._standing
        total = self._forgotten + len(self._data)
        notes: dict[str, Any] = {"steps": total}
        if len(self._data):
            self._edges = np.append(self._edges, total)
            edges = self._edges - self._forgotten
            moments = moments.including(self._data.observations.numbers[edges[-2] :])
            scalings = (
                Scaling.standardising(self._spaces, m) for m in (moments, self._standing.moments)
            )
            trainer = Trainer(self._rule, self._data, *scalings)
            rng = derive_rng(self._seed, Stream.TRAINING, tick)
            team = self._schedule.improve(team, trainer, edges, rng)
            if self._schedule.forgets:
                self._data, self._forgotten = Transitions(self._spaces), total
            if self._has_diverged(team, trainer, rng):
                if self.current is None:
                    raise FleetlearnError("The first training diverged. Lower the learning rate.")
                return Round(None, notes)
            notes |= self._describe(team, trainer)
        self._adopt(_Standing(team, moments, np.array(version + 1), np.array(tick)))
        return Round(self._version(self._policy, team.leader), notes)

    def snapshot(self) -> Arrays:
        return name_arrays(self._standing) | {"edges": self._edges}

    def restore(self, snapshot: Arrays) -> None:
        self._edges = snapshot["edges"]
        self._adopt(fill_arrays(self._standing, snapshot))

    def _has_diverged(self, team: Team, trainer: Trainer, rng: np.random.Generator) -> bool:
        """Adam mostly blows up to finite weights, which a loss on labels shows if there is one."""
        if not all(np.isfinite(array).all() for array in name_arrays(team).values()):
            return True
        rule, window = self._rule, Window(trainer.data, 0, 0, np.array([len(trainer.data)]))
        if not isinstance(rule, Imitation) or (picks := window.mixed(1, 256, rng)) is None:
            return False
        before, after = (
            trainer.evaluate(one.leader, rule.score, picks).reshape(2, -1).mean(axis=1)
            for one in (self._standing.team, team)
        )
        # Giving up the takeovers for its own steps, or the reverse, is a rule's own business.
        on_takeovers, on_own_steps = after > before + np.abs(before) + _LOSS_SLACK
        return bool(on_takeovers and (on_own_steps or rule.own_steps == "none"))

    def _describe(self, team: Team, trainer: Trainer) -> dict[str, Any]:
        notes: dict[str, Any] = {}
        if len(team.learners) > 1:
            notes |= {
                "hedge_weights": np.exp(team.log_weights).tolist(),
                "driver": int(team.driver),
            }
        if isinstance(self._rule, Faithful):
            notes |= weights_round_takeovers(self._rule, team.leader, trainer)
        return notes

    def _adopt(self, standing: _Standing) -> None:
        self._standing = standing
        driver = standing.team.learners[standing.team.driver]
        self.current = self._version(self._rule.behaviour(self._policy), driver)

    def _version(self, policy: Policy, state: State) -> PolicyVersion:
        _, moments, number, tick = self._standing
        weights = state.weights(Scaling.standardising(self._spaces, moments))
        return PolicyVersion(policy=policy, weights=weights, number=int(number), tick=int(tick))


@eqx.filter_jit
def first_state(policy: Policy, rule: Rule, shape: Shape, key: PRNGKeyArray) -> State:
    actor_key, critic_key = jax.random.split(key)
    networks = stack_members(policy, shape, actor_key)
    return State(Trainee.of(networks), rule.start(networks, shape, critic_key))
