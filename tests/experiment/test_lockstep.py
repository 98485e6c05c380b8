import numpy as np

from fleetlearn.bench.made_up import ARM
from fleetlearn.experiment.lockstep import Lockstep
from fleetlearn.fleet.core import Rules
from fleetlearn.policies.explicit import ExplicitPolicy
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.policies.weights import initial_weights


def test_a_few_robots_of_a_large_fleet_decide_as_they_would_among_all():
    robots, policy, few = ARM.open_robots(300), ExplicitPolicy(members=2), np.array([3, 64, 70])
    version = PolicyVersion(policy=policy, weights=initial_weights(policy, robots.spaces, 0))
    driver = Lockstep(robots, 300, rules=Rules(), seed_of=max)

    alone, together = (driver.propose(some, version) for some in (few, driver.everyone))

    np.testing.assert_array_equal(alone.action, together.action[few])
    np.testing.assert_array_equal(alone.uncertainty, together.uncertainty[few])
