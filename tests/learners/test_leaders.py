"""FTPL-D+ with Hedge, on a stream in which the best action drifts."""

from dataclasses import replace

import numpy as np
import pytest
from lessons import QUIET, decide, rows, start

from fleetlearn.data.steps import Mode
from fleetlearn.learners.leaders import PerturbedLeaders
from fleetlearn.learners.rounds import Rounds
from fleetlearn.methods import FAITHDAIL_NO_FOP
from fleetlearn.policies.explicit import ExplicitPolicy

ROUNDS, STEPS = 48, 32
SCHEDULE = PerturbedLeaders(steps=STEPS, updates=24, scoring_rows=256)
METHOD = replace(
    FAITHDAIL_NO_FOP,
    policy=ExplicitPolicy(width=8),
    objective=replace(FAITHDAIL_NO_FOP.objective, learning_rate=1e-2, batch=32),
    schedule=SCHEDULE,
)


def follow_stream(schedule, targets):
    """The person acts at −1 and always does 0. Behaviour at +1 is each round's target.

    Returns the driver's squared error in each round, which the best policy makes 0, and the notes.
    """
    learner = start(replace(METHOD, schedule=schedule), horizon=len(targets) * STEPS)
    learner.train(0, QUIET)
    human, regrets, notes = np.arange(STEPS) % 2 == 0, [], []
    for tick, target in enumerate(targets, start=1):
        regrets.append(np.mean((decide(learner.current, [-1, 1])[0] - [0, target]) ** 2))
        mode = np.where(human, Mode.HUMAN, Mode.POLICY)
        learner.add(rows(np.where(human, -1, 1), np.where(human, 0, target), mode=mode))
        published, note = learner.train(tick, QUIET)
        notes.append(note | {"drives": learner.current, "published": published})
    return np.array(regrets), notes


@pytest.fixture(scope="module")
def drifting():
    targets = 0.8 * np.sin(np.arange(ROUNDS) / 6)
    return targets, *follow_stream(SCHEDULE, targets)


def test_dynamic_regret_is_far_below_that_of_any_fixed_policy_and_of_one_learner(drifting):
    targets, regrets, _ = drifting
    lone, _ = follow_stream(Rounds(steps=STEPS, updates=24), targets)

    assert regrets.sum() < ROUNDS * targets.var() / 2 / 3
    assert regrets.sum() < lone.sum() / 3


def test_hedge_turns_to_short_memories_and_they_really_drive(drifting):
    *_, notes = drifting
    weights = np.array([note["hedge_weights"] for note in notes])
    drivers = np.array([note["driver"] for note in notes])

    assert weights.shape == (ROUNDS, 6)
    assert weights[-1, :3].sum() > 0.9
    np.testing.assert_allclose(
        np.bincount(drivers, minlength=6) / ROUNDS, weights.mean(0), atol=0.15
    )
    for note, driver, row in zip(notes, drivers, weights, strict=True):
        same = decide(note["drives"], [1])[0] == decide(note["published"], [1])[0]
        assert same.all() == (driver == row.argmax())


def test_the_perturbation_reaches_the_policy_and_by_default_barely():
    def final_action(deviation):
        _, notes = follow_stream(replace(SCHEDULE, perturbation=deviation), [0.5] * 3)
        return decide(notes[-1]["published"], np.linspace(-1, 1, 5))[0]

    plain = final_action(0.0)

    assert 0 < abs(final_action(SCHEDULE.perturbation) - plain).max() < 0.01
    assert abs(final_action(100.0) - plain).max() > 0.2
