from types import SimpleNamespace

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import fleetlearn as fl
from fleetlearn.policies.batching import map_rows, rows_per_call
from fleetlearn.policies.contract import Shape
from fleetlearn.policies.langevin import LangevinPolicy, _largest_gain
from fleetlearn.policies.proposals import GaussianMixture
from fleetlearn.policies.scaling import Scaling
from fleetlearn.robots.spaces import Spaces

MIXTURE = GaussianMixture(
    jnp.log(jnp.array([0.25, 0.75])), jnp.array([[-0.5], [0.4]]), jnp.array([[0.1], [0.2]])
)


def blend(function, points):
    return 0.25 * function(points, -0.5, 0.1) + 0.75 * function(points, 0.4, 0.2)


def test_a_mixture_has_the_density_and_the_samples_that_scipy_gives():
    points = np.linspace(-1, 1, 9)
    samples = MIXTURE.sample(4000, jax.random.key(0))[:, 0]

    density = np.exp(MIXTURE.log_density(points[:, None]))
    np.testing.assert_allclose(density, blend(stats.norm.pdf, points), rtol=1e-4)
    assert stats.kstest(samples, lambda x: blend(stats.norm.cdf, x)).statistic < 0.03


def test_power_iteration_finds_the_largest_singular_value():
    weight = np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32)

    assert _largest_gain(jnp.asarray(weight)) == pytest.approx(np.linalg.norm(weight, 2), rel=0.03)


def test_spectral_norm_makes_the_energy_blind_to_the_size_of_hidden_weights():
    network = LangevinPolicy(width=8, depth=2).network(Shape(2, 1, False), jax.random.key(0))
    larger = jax.tree.map(lambda w: 5 * w if w.shape in [(8, 3), (8, 8)] else w, network)
    observation, actions = jnp.ones(2), jnp.linspace(-1, 1, 5)[:, None]

    np.testing.assert_allclose(larger(observation)(actions), network(observation)(actions), 1e-4)


def test_a_feature_that_was_constant_does_not_explode_when_it_moves():
    spaces = Spaces(gym.spaces.Box(-np.inf, np.inf, (2,)), gym.spaces.Box(10, 30, (1,)))
    observations = np.float32([[0, 1], [0, 2], [0, 3]])
    scaling = Scaling.fit(spaces, observations, np.float32([[10], [20], [30]]))

    np.testing.assert_allclose(scaling.observation(jnp.array([1.0, 2.0])), [1, 0])
    assert np.abs(scaling.observation(jnp.array([1e6, 1e6]))).max() < 20
    assert scaling.action(jnp.array([25.0])) == 0.5
    assert scaling.flat_action(jnp.array([3.0])) == 30


@pytest.mark.parametrize("count", [1, 9, 64, 65, 200])
def test_padding_never_shows_in_the_rows_returned(count):
    (doubled,) = map_rows(lambda rows: (2 * rows,), np.arange(count), size=64)

    np.testing.assert_array_equal(doubled, 2 * np.arange(count))


@pytest.mark.parametrize(("platform", "waste"), [("cpu", 1.25), ("gpu", 2)])
def test_fleets_of_any_size_share_a_few_shapes_of_bounded_size(platform, waste):
    counts, device = np.arange(1, 20_000), SimpleNamespace(platform=platform)

    sizes = np.array([rows_per_call(count, device, heavy=False) for count in counts.tolist()])

    assert len(set(sizes)) <= 20
    assert (np.minimum(counts, sizes.max()) <= sizes).all()
    assert (sizes < waste * counts).all()
    assert rows_per_call(10**6, device, heavy=True) <= sizes.max() == sizes[10_000]


def test_one_robot_can_be_reset_by_its_bare_name(maze_run):
    by_list, by_name = fl.load_policy(maze_run.path), fl.load_policy(maze_run.path)
    for policy, robots in ((by_list, ["west"]), (by_name, "west")):
        policy.act([2, 0], robot="west")
        policy.reset(robots=robots)

    first, second = (vars(policy.decide([[2, 0]], robots="west")) for policy in (by_list, by_name))
    np.testing.assert_equal(first, second)
