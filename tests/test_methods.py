from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
import pytest
from tiny_runs import BC, IIFL, MAZE, Dials, read_log, shrink

import fleetlearn as fl
from fleetlearn.fleet.gates import WhenUncertain
from fleetlearn.learners.aggregate import Aggregate
from fleetlearn.learners.objectives import cloning
from fleetlearn.methods import resolve_method
from fleetlearn.policies.explicit import ExplicitPolicy
from fleetlearn.robots.spaces import Spaces

pytestmark = pytest.mark.usefixtures("without_report")


@pytest.mark.parametrize(
    "name", [name for name, method in fl.METHODS.items() if isinstance(method.schedule, Aggregate)]
)
def test_every_preset_that_learns_from_labels_runs_and_its_policy_loads(name, tmp_path):
    method = shrink(fl.METHODS[name])
    learns_from_help = name not in ("bc", "ibc")
    # Without demonstrations, takeovers are certain.
    options = MAZE | {"demonstrations": 0} if learns_from_help else MAZE

    summary = fl.run(**options, method=method, out=tmp_path, quiet=True).summary

    assert summary["total_steps"] == len(read_log(tmp_path)) == 4 * 120
    policy = fl.load_policy(tmp_path)
    assert (abs(policy.act(np.zeros(2))) <= 1).all()
    assert (
        (summary["human_steps"] > 0)
        == (summary["learning_curve"][-1]["tick"] > 0)
        == learns_from_help
    )


def test_random_allocation_takes_the_effort_of_iifl(maze_run, tmp_path):
    assert fl.METHODS["iifl-random"].effort_of is fl.METHODS["iifl"]
    method = replace(shrink(fl.METHODS["iifl-random"]), effort_of=IIFL)

    summary = fl.run(**MAZE, method=method, out=tmp_path, quiet=True).summary

    effort = maze_run.summary["human_steps"]
    assert summary["human_budget"] == effort
    # A takeover is not begun unless it, and a reset on its last step, can be paid for.
    assert effort - (5 + 5) <= summary["human_steps"] <= effort


def test_ibc_is_the_first_policy_of_iifl(maze_run, tmp_path):
    fl.run(**MAZE, method=shrink(fl.METHODS["ibc"]), out=tmp_path, quiet=True)

    cells = np.array([[0, 0], [2, 0], [12, 0], [19, 1]])
    ibc, first = fl.load_policy(tmp_path), fl.load_policy(maze_run.path, version=0)
    np.testing.assert_array_equal(ibc.decide(cells).action, first.decide(cells).action)


def test_a_preset_is_found_by_name_or_in_a_module():
    assert resolve_method("bc") is fl.METHODS["bc"]
    assert resolve_method("tiny_runs:IIFL") is IIFL


@dataclass(frozen=True)
class OneActionTooMany(ExplicitPolicy):
    def decide(self, networks, observation, memory, key):
        return jnp.zeros(3), jnp.zeros(())


@pytest.mark.parametrize(
    ("method", "complaint"),
    [
        (replace(BC, gate=WhenUncertain()), "has no uncertainty"),
        (replace(BC, gate=object()), "priority"),
        (replace(BC, objective=fl.METHODS["iwr"].objective), "not an update rule"),
        (replace(fl.METHODS["iwr"], objective=cloning), "takes an update rule"),
        (replace(fl.METHODS["ppo"], policy=BC.policy), "trains a GaussianPolicy"),
        (replace(fl.METHODS["td3"], schedule=fl.METHODS["faithdail"].schedule), "Hedge"),
        (replace(IIFL, objective=cloning), "does not fit its policy"),
        (replace(BC, policy=OneActionTooMany(width=32)), r"shape \(2,\)"),
    ],
)
def test_parts_that_do_not_fit_are_refused(method, complaint):
    with pytest.raises(fl.FleetlearnError, match=complaint):
        method.check(Spaces(Dials.observation_space, Dials.action_space))
