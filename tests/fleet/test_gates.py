"""Each gate's ranking, seen in which robots the core serves."""

import numpy as np
from fleet.scripted_fleet import ScriptedFleet

from fleetlearn.fleet.core import Proposal
from fleetlearn.fleet.gates import AtRandom, Situation, WhenFailed, WhenUncertain

UNCERTAINTY = np.array([0.9, 3.0, 0.1, 1.5, 1.5, 0.0])
FAILED = np.array([False, False, True, False, True, False])


def served(gate, humans, seed=0):
    fleet = ScriptedFleet(6, humans, seed=seed)
    situation = Situation(
        observation=np.zeros((6, 2)),
        step=np.zeros(6, int),
        failed=FAILED,
        uncertainty=UNCERTAINTY,
        threshold=1.0,
        rationed=False,
        rng=fleet.rng,
    )
    priority = gate.priority(situation).reshape(6, -1)
    fleet.core.observe(fleet.everyone, situation.observation, Proposal(), priority)
    fleet.allocate()
    return {question.robot for question in fleet.questions()}


def test_uncertainty_ranks_first_and_failure_second():
    order = [1, 4, 3, 2]

    for humans in range(7):
        assert served(WhenUncertain(), humans) == set(order[:humans])


def test_the_failure_gate_ignores_uncertainty():
    assert served(WhenFailed(), humans=6) == {2, 4}


def test_the_random_gate_prefers_no_robot():
    picks = [robot for seed in range(300) for robot in served(AtRandom(), 2, seed)]

    # Each count is Binomial(300, 1/3), whose deviation is 8.
    assert len(picks) == 600
    assert (abs(np.bincount(picks) - 100) < 30).all()
