from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from lessons import LINE, QUIET, decide, fork, rows, start, teach
from tiny_runs import shrink

from fleetlearn.data.steps import Mode
from fleetlearn.errors import FleetlearnError
from fleetlearn.learners.aggregate import Aggregate
from fleetlearn.learners.calibration import Calibration
from fleetlearn.learners.labels import Labels
from fleetlearn.learners.objectives import cloning
from fleetlearn.methods import BC, IIFL

TINY = replace(BC, policy=replace(BC.policy, width=8), schedule=Aggregate(first_updates=400))


def test_every_member_sees_recent_labels_as_often_as_a_bootstrap_should():
    labels = Labels(LINE, 2, np.random.default_rng(0))
    labels.add(fork(10_000))
    labels.add(fork(2_000))

    picks = labels.draw(1000, 256, np.random.default_rng(1))

    for member in range(2):
        recent = np.unique(picks[:, member][picks[:, member] >= 10_000])
        assert len(recent) / 2_000 == pytest.approx(1 - np.exp(-1), abs=0.04)


def test_only_steps_that_a_supervisor_drove_become_labels():
    labels = Labels(LINE, 1, np.random.default_rng(0))
    labels.add(rows(range(len(Mode)), np.zeros(len(Mode)), mode=list(Mode)))

    assert labels.observations.numbers.tolist() == [[Mode.HUMAN]]


def test_patience_grows_without_news_and_falls_back_with_it():
    familiar = np.linspace(0, 1, 101)
    calibration = Calibration().revise(familiar, None)
    assert calibration.threshold == pytest.approx(0.95)

    for _ in range(3):
        calibration = calibration.revise(familiar, 0.0)

    assert calibration.threshold == pytest.approx(8 * 0.95)
    assert calibration.revise(familiar, 1.0).threshold == pytest.approx(0.95)


def test_requests_die_away_and_return_when_every_robot_meets_something_new():
    learner, requests = teach(IIFL, fork(800)), []

    def asking(states):
        return decide(learner.current, states)[1] >= learner.current.threshold

    for tick in range(100, 700, 100):
        visited = fork(1024, seed=tick)
        helped = visited[asking(visited.observation)]
        requests.append(len(helped))
        learner.add(helped)
        if learner.due(tick, last=False):
            learner.train(tick, QUIET)

    assert requests[-1] < requests[0] / 10
    assert asking(np.linspace(3, 6, 128) * [[1], [-1]]).mean() > 0.5


@pytest.mark.parametrize(("known", "enough"), [(100, 32), (9900, 100)])
def test_a_prompt_round_waits_for_its_labels_and_for_a_hundredth_of_all(known, enough):
    learner = teach(replace(TINY, schedule=replace(TINY.schedule, prompt=32)), fork(known))

    learner.add(fork(enough - 1))
    early = learner.due(1, last=False)
    learner.add(fork(1))

    assert not early
    assert learner.due(1, last=False)


def test_a_diverged_update_leaves_the_working_policy_in_service():
    def poisoned(network, observation, action, key):
        return cloning(network, observation, action, key) * jnp.where(action[0] > 0.95, jnp.nan, 1)

    learner = teach(replace(TINY, objective=poisoned), fork(200))
    working = learner.current
    learner.add(rows([0.0] * 20, [1.0] * 20))

    assert learner.train(100, QUIET).published is None
    assert learner.current is working
    assert not learner.due(200, last=False)


def test_a_first_training_that_diverges_says_so():
    hopeless = replace(TINY, objective=lambda *label: cloning(*label) * jnp.nan)

    with pytest.raises(FleetlearnError, match="first training diverged"):
        teach(hopeless, fork(200))


def test_a_restored_learner_trains_exactly_as_the_original():
    original, twin = teach(TINY, fork(200)), start(TINY)
    twin.add(fork(200))
    twin.restore(original.snapshot())

    for learner in (original, twin):
        learner.add(fork(50, seed=1))
        learner.train(100, QUIET)

    np.testing.assert_equal(twin.snapshot(), original.snapshot())


def test_among_very_many_labels_the_scaling_is_fitted_again_after_a_hundredth_more(monkeypatch):
    monkeypatch.setattr("fleetlearn.learners.aggregate._MANY_LABELS", 1000)
    states = np.linspace(-0.01, 0.01, 1000)
    learner, scales = teach(shrink(BC), rows(states, states)), []

    for tick in (1, 2):
        learner.add(rows(np.full(5, 9.0), np.zeros(5)))
        scales += learner.train(tick, QUIET).published.weights.scaling.observation_scale.tolist()

    assert scales == pytest.approx([states.std(), np.std([*states, *[9] * 10])], rel=1e-4)
