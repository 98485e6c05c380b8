"""Dataset aggregation: train on the demonstrations, then again as corrections come in."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fleetlearn.data.files import Arrays
from fleetlearn.data.steps import Steps
from fleetlearn.errors import FleetlearnError
from fleetlearn.learners.calibration import Calibration, share_of_news
from fleetlearn.learners.contract import MisfitError, Round
from fleetlearn.learners.descent import cosine, descend, measure_losses, start_optimizer
from fleetlearn.learners.labels import Labels
from fleetlearn.learners.objectives import Objective, check_objective
from fleetlearn.policies.contract import Policy, Shape
from fleetlearn.policies.scaling import Scaling, shape_of
from fleetlearn.policies.version import PolicyVersion, noise_for
from fleetlearn.policies.vision import Sight
from fleetlearn.policies.weights import Weights, fill_arrays, initial_weights, name_arrays
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces
from fleetlearn.seeding import Stream, derive_rng, derive_seed

_SAMPLE = 1024
"""Labels on which a round is checked and calibrated."""
_ATTEMPTS = 3
_LEAST_GROWTH = 0.01
_MANY_LABELS = 100_000
_MAX_BURST_BYTES = 32 * 2**20
_LEAST_INPUTS_TO_DECAY = 8
"""With fewer, labels cover the space, and weight decay would only blur a sharp boundary."""
_PICTURE_COST = 8
"""The factor by which a batch is smaller if it has pictures."""
_LABELS_TO_SEE = 256
"""Until then all robots with cameras ask. The members share an encoder, and so its mistakes."""


@dataclass(frozen=True, kw_only=True)
class Aggregate:
    """A round's learning rate falls along a cosine, and the next round's starts high again."""

    first_updates: int = 2000
    """The least for a first round. It takes one update for every two labels if that is more."""
    interval: int | None = 100
    """Fleet steps between later rounds, which are skipped without new labels. None is offline."""
    prompt: int | None = None
    """If given, a round also starts once this many labels are new, and a hundredth of all."""
    updates: int = 200
    batch: int = 256
    learning_rate: float = 2e-3
    later_pace: float = 1.0
    """The share of that rate in later rounds, which are too short to mend what they shake."""
    weight_decay: float | None = 0.3
    """For observations of many entries, whose space a few episodes leave mostly empty."""
    bootstrap: bool = True
    """Otherwise members differ only in their first weights and their batches."""
    burst: int = 20
    """Updates in one compiled call, between which progress shows and Ctrl-C is heard."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (value is None or isinstance(value, bool) or value > 0):
                raise FleetlearnError(f"A schedule's {name} must be above zero, not {value}.")

    @property
    def online(self) -> bool:
        return self.interval is not None

    def check(self, policy: Policy, objective: Any, shape: Shape) -> None:
        if not callable(objective):
            raise MisfitError("its schedule takes a loss on one label, and not an update rule")
        check_objective(objective, policy, shape)

    def start(
        self, policy: Policy, objective: Objective, spaces: Spaces, seed: int, horizon: int
    ) -> AggregatingLearner:
        return AggregatingLearner(self, policy, objective, spaces, seed)


class _State(NamedTuple):
    weights: Weights
    optimizer: Any
    version: int = -1
    published_at: int = 0
    calibration: Calibration = Calibration()
    labels_learned: int = 0
    caution: float = 1.0
    """The factor by which diverged updates have lowered the learning rate."""


class AggregatingLearner:
    def __init__(
        self, schedule: Aggregate, policy: Policy, objective: Objective, spaces: Spaces, seed: int
    ) -> None:
        self._schedule, self._policy, self._objective = schedule, policy, objective
        self._spaces, self._seed = spaces, seed
        rng = derive_rng(seed, Stream.BOOTSTRAP) if schedule.bootstrap else None
        self._labels = Labels(spaces, policy.members, rng)
        weights = initial_weights(policy, spaces, derive_seed(seed, Stream.WEIGHTS))
        self._state = _State(weights, start_optimizer(weights))
        self.current: PolicyVersion | None = None

    def add(self, steps: Steps) -> None:
        self._labels.add(steps)

    def due(self, tick: int, *, last: bool) -> bool:
        interval, prompt = self._schedule.interval, self._schedule.prompt
        on_time = tick == 0 if interval is None else last or tick % interval == 0
        enough = max(prompt, _LEAST_GROWTH * len(self._labels)) if prompt else math.inf
        return len(self._labels) - self._state.labels_learned >= (1 if on_time else enough)

    def train(self, tick: int, progress: Progress) -> Round:
        old, count = self._state, len(self._labels)
        rng = derive_rng(self._seed, Stream.TRAINING, tick)
        state, news = old, self._measure_news(rng) if self.current else None
        notes = {"labels": count, "news": news}
        sample = _sample(rng, 0, count)
        loss_before = self._losses(old.weights, sample).mean()
        for _ in range(_ATTEMPTS):
            trained = self._fit(state, rng, progress)
            loss = float(self._losses(trained.weights, sample).mean())
            if _is_sound(trained.weights, loss, loss_before):
                self._adopt(self._calibrate(trained, sample, news, tick))
                patience = self._state.calibration.patience
                return Round(self.current, notes | {"loss": loss, "patience": patience})
            state = state._replace(
                optimizer=start_optimizer(old.weights), caution=state.caution / 4
            )
        if self.current is None:
            raise FleetlearnError(
                f"The first training diverged {_ATTEMPTS} times, at ever lower learning rates "
                f"(loss {loss:.3g}). Check the method's objective and learning rate."
            )
        self._state = old._replace(labels_learned=count)
        return Round(None, notes)

    def snapshot(self) -> Arrays:
        return name_arrays(jax.tree.map(_number_as_array, self._state))

    def restore(self, snapshot: Arrays) -> None:
        state = fill_arrays(jax.tree.map(_number_as_array, self._state), snapshot)
        self._adopt(_State(*state[:2], *jax.tree.map(np.ndarray.item, state[2:])))

    def _adopt(self, state: _State) -> None:
        self._state = state
        half_blind = self._spaces.cameras and state.labels_learned < _LABELS_TO_SEE
        self.current = PolicyVersion(
            policy=self._policy,
            weights=state.weights,
            threshold=0.0 if half_blind else state.calibration.threshold,
            number=state.version,
            tick=state.published_at,
        )

    def _fit(self, state: _State, rng: np.random.Generator, progress: Progress) -> _State:
        schedule, labels = self._schedule, self._labels
        weights, optimizer, updates = state.weights, state.optimizer, schedule.updates
        peak = schedule.learning_rate * schedule.later_pace
        if (scaling := self._new_scaling(state)) is not None:
            # Other units change what every weight means, so this round is as long as a first.
            weights = self._prepare(replace(weights, scaling=scaling), rng)
            optimizer, peak = start_optimizer(weights), schedule.learning_rate
            updates = max(schedule.first_updates, len(labels) // 2)
        batch = -(-schedule.batch // _PICTURE_COST) if self._spaces.cameras else schedule.batch
        sparse = shape_of(self._spaces).observation >= _LEAST_INPUTS_TO_DECAY
        decay = schedule.weight_decay if sparse else None
        update_bytes = self._policy.members * batch * labels.observations.row_bytes
        burst = min(schedule.burst, max(_MAX_BURST_BYTES // update_bytes, 1))
        rates = cosine(peak * state.caution, -(-updates // burst) * burst)
        with progress.stage("Training", len(rates)) as advance:
            for some_rates in rates.reshape(-1, burst):
                picks = labels.draw(burst, batch, rng, fresh_from=state.labels_learned)
                batches = labels.observations[picks], labels.actions[picks]
                key = jax.random.key(rng.integers(2**31))
                # Waiting here, and not after the call, lets the next batches be drawn meanwhile.
                jax.block_until_ready(optimizer)
                weights, optimizer = descend(
                    self._objective,
                    weights,
                    optimizer,
                    *batches,
                    some_rates,
                    key,
                    decay,
                )
                advance(burst)
        return state._replace(weights=weights, optimizer=optimizer, labels_learned=len(labels))

    def _prepare(self, weights: Weights, rng: np.random.Generator) -> Weights:
        if not hasattr(self._policy, "prepare"):
            return weights
        labels = Sight(self._labels.observations.numbers), jnp.asarray(self._labels.actions)
        targets = np.asarray(jax.vmap(weights.target)(*labels))
        return replace(weights, networks=self._policy.prepare(weights.networks, targets, rng))

    def _new_scaling(self, state: _State) -> Scaling | None:
        # Fitting reads every label, so among very many it waits for about a hundredth more.
        count = len(self._labels)
        grain = count // _MANY_LABELS * _MANY_LABELS // 100
        if self.current and grain and count // grain == state.labels_learned // grain:
            return None
        fitted = Scaling.fit(self._spaces, self._labels.observations.numbers, self._labels.actions)
        return fitted if self.current is None or state.weights.scaling.outgrown_by(fitted) else None

    def _measure_news(self, rng: np.random.Generator) -> float:
        weights, learned = self._state.weights, self._state.labels_learned
        fresh = self._losses(weights, _sample(rng, learned, len(self._labels)))
        return share_of_news(fresh, self._losses(weights, _sample(rng, 0, learned)))

    def _calibrate(
        self, state: _State, sample: np.ndarray, news: float | None, tick: int
    ) -> _State:
        candidate = PolicyVersion(policy=self._policy, weights=state.weights)
        seeds = np.full(len(sample), derive_seed(self._seed, Stream.CALIBRATION, tick))
        no_memory = np.full_like(self._labels.actions[sample], np.nan)
        observations, noise = self._labels.observations[sample], noise_for(seeds, sample)
        _, uncertainties = candidate.decide(observations, no_memory, noise)
        calibration = state.calibration.revise(uncertainties, news)
        return state._replace(version=state.version + 1, published_at=tick, calibration=calibration)

    def _losses(self, weights: Weights, picks: np.ndarray) -> np.ndarray:
        rows = self._labels.observations[picks], self._labels.actions[picks]
        return measure_losses(self._objective, weights, *rows, self._seed)


def _sample(rng: np.random.Generator, start: int, stop: int) -> np.ndarray:
    """Pick among these labels. Always a multiple of 64, so that one compiled shape serves."""
    distinct = start + rng.choice(stop - start, min(stop - start, _SAMPLE), replace=False)
    return np.resize(distinct, -(-len(distinct) // 64) * 64)


def _is_sound(weights: Weights, loss: float, loss_before: float) -> bool:
    finite = all(np.isfinite(array).all() for array in name_arrays(weights).values())
    # A policy that already fits may get a little worse by chance.
    return finite and bool(np.isfinite(loss)) and not loss > loss_before + 1 + abs(loss_before) / 4


def _number_as_array(leaf: Any) -> Any:
    return np.asarray(leaf) if isinstance(leaf, int | float) else leaf
