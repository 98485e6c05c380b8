"""An exported policy under onnxruntime, against `decide`."""

import json
import sys
from dataclasses import dataclass, replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pytest
import tiny_runs
from gymnasium.spaces import Box, Dict, Discrete

import fleetlearn as fl
from fleetlearn.exporting.onnx import arithmetic, model, translate
from fleetlearn.exporting.onnx.graph import BATCH
from fleetlearn.policies.deployed import DeployedPolicy
from fleetlearn.policies.explicit import ExplicitPolicy
from fleetlearn.policies.scaling import Scaling
from fleetlearn.policies.span import PLAIN, Span
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.policies.weights import initial_weights
from fleetlearn.robots.spaces import Spaces

DIALS = Spaces(tiny_runs.Dials.observation_space, tiny_runs.Dials.action_space)
ENSEMBLE = ExplicitPolicy(members=3, width=8)


class Driver:
    """Uses a file as its manual says, with onnxruntime alone."""

    def __init__(self, content, robots):
        self.session = onnxruntime.InferenceSession(content)
        (size,) = (port.shape[1] for port in self.session.get_inputs() if port.name == "memory")
        self.memory = np.zeros((robots, size), np.float32)

    def decide(self, entries, noise):
        *decision, self.memory = self.session.run(
            None, entries | {"memory": self.memory, "noise": noise}
        )
        return decision

    def assert_decides_like(self, policy, observations, entries=None):
        noise = policy.next_noise(range(len(self.memory)))
        action, uncertainty, asks = self.decide(entries or {"observation": observations}, noise)
        expected = policy.decide(observations)
        assert (action.shape, action.dtype) == (expected.action.shape, expected.action.dtype)
        np.testing.assert_allclose(action, expected.action, atol=1e-4)
        np.testing.assert_allclose(uncertainty, expected.uncertainty, rtol=1e-2, atol=1e-5)
        np.testing.assert_array_equal(asks, expected.wants_help)
        return expected


def untrained(policy, spaces, span=PLAIN):
    """Its weights come from NumPy, as compiling their initialisation takes seconds."""
    wide, rng = span.widen(spaces), np.random.default_rng(0)

    def fill(leaf):
        is_array = isinstance(leaf, jax.ShapeDtypeStruct)
        return jax.device_put(rng.normal(0, 0.3, leaf.shape).astype("f4")) if is_array else leaf

    weights = jax.tree.map(fill, eqx.filter_eval_shape(initial_weights, policy, wide, 0))
    weights = replace(weights, scaling=Scaling.neutral(wide))
    return PolicyVersion(policy=policy, weights=weights, span=span)


@pytest.fixture
def unchecked(monkeypatch):
    """Leave the comparing to the test, and do not compile the policy twice."""
    monkeypatch.setattr(model, "agrees", lambda *_: True)


def test_a_trained_energy_policy_acts_and_doubts_as_decide_does(maze_run, cli, in_own_folder):
    seen = np.stack(tiny_runs.read_log(maze_run.path)["observation"])[:240].reshape(60, 4, -1)
    seen[::5] *= 3

    result = cli("export", maze_run.path, format="onnx", out="new/policy.onnx")

    assert (result.code, result.out) == (0, "new/policy.onnx\n")
    assert [path.name for path in (in_own_folder / "new").iterdir()] == ["policy.onnx"]
    onnx.checker.check_model("new/policy.onnx", full_check=True)
    driver, policy = Driver("new/policy.onnx", robots=4), fl.load_policy(maze_run.path, seed=3)
    asked = [driver.assert_decides_like(policy, batch).wants_help for batch in seen]
    assert 0 < np.mean(asked) < 1
    notes = driver.session.get_modelmeta().custom_metadata_map
    assert json.loads(notes["threshold"]) == policy.threshold
    assert Spaces.from_json(json.loads(notes["spaces"])) == policy.spaces


def test_history_and_chunks_last_through_resets_and_takeovers():
    version, rng = untrained(ENSEMBLE, DIALS, Span(history=3, chunk=4)), np.random.default_rng(0)
    driver, policy = Driver(model.policy_as_onnx(version, DIALS), 3), DeployedPolicy(version, DIALS)

    for step in range(12):
        if step == 2:
            driver.memory[0] = 0
            policy.reset(robots=[0])
        if step == 5:
            driver.memory[1, 0] = 0
            policy.interrupt(robots=[1])
        driver.assert_decides_like(policy, rng.normal(0, 3, (3, 2)).astype(np.float32))


def test_target_positions_and_angles_are_scaled_in_the_file_too(unchecked):
    spaces, span = Spaces(Box(-99, 99, (2,)), Box(-99, 99, (1,))), Span(history=2, chunk=2)
    version, rng = untrained(ENSEMBLE, spaces, span), np.random.default_rng(0)
    found = {"angles": jnp.array([False, True, False, True]), "anchors": jnp.zeros(4, int)}
    scaling = replace(version.weights.scaling, **found, action_scale=jnp.ones(4))
    version = replace(version, weights=replace(version.weights, scaling=scaling))
    driver = Driver(model.policy_as_onnx(version, spaces), robots=8)
    policy = DeployedPolicy(version, spaces)

    for _ in range(5):
        driver.assert_decides_like(policy, rng.uniform(-10, 10, (8, 2)).astype(np.float32))


def test_pictures_and_nested_entries_lead_to_the_same_discrete_chunks(unchecked):
    camera, depth = Box(0, 255, (18, 100, 3), np.uint8), Box(0, 1, (2, 16, 20))
    space = Dict(arm=Dict(camera=camera, gear=Discrete(3, start=1)), depth=depth, x=Box(-1, 1, ()))
    spaces = Spaces(space, Discrete(3, start=-1))
    version = untrained(ENSEMBLE, spaces, Span(history=2, chunk=2))
    driver = Driver(model.policy_as_onnx(version, spaces), robots=1)
    policy = DeployedPolicy(version, spaces)
    space.seed(0)

    for _ in range(5):
        seen = space.sample()
        flat = {"arm.camera": seen["arm"]["camera"], "arm.gear": seen["arm"]["gear"]}
        flat |= {"depth": seen["depth"], "x": seen["x"]}
        entries = {f"observation.{name}": np.array([value]) for name, value in flat.items()}
        driver.assert_decides_like(policy, [seen], entries)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("fleetlearn", {}),
        ("mdn", {}),
        ("diffusion", {"steps": 3}),
        ("bet", {"heads": 2, "bins": 3}),
    ],
)
def test_the_other_multimodal_policies_agree_too(name, sizes, unchecked):
    kind = replace(fl.METHODS[name].policy, width=8, depth=1, **sizes)
    version, rng = untrained(kind, DIALS, Span(history=2)), np.random.default_rng(0)
    content, policy = model.policy_as_onnx(version, DIALS), DeployedPolicy(version, DIALS)
    seen, noise = rng.normal(size=(64, 2)).astype(np.float32), policy.next_noise(range(64))

    action, uncertainty, _ = Driver(content, 64).decide({"observation": seen}, noise)

    expected = policy.decide(seen)
    np.testing.assert_allclose(uncertainty, expected.uncertainty, rtol=1e-2)
    # Two bins of one width make mirrored samples tie, and rounding chooses between them.
    assert np.isclose(action, expected.action, atol=1e-4).mean() > (0.5 if name == "bet" else 0.99)


def test_an_observation_that_is_not_finite_asks_for_help_and_is_then_forgotten(unchecked):
    version = untrained(ENSEMBLE, DIALS, Span(chunk=3))
    driver, noise = Driver(model.policy_as_onnx(version, DIALS), 2), np.zeros((2, 2), np.int64)

    *_, asks = driver.decide({"observation": np.float32([[0, np.nan], [0, 0]])}, noise)
    actions, _, still_asks = driver.decide({"observation": np.zeros((2, 2), np.float32)}, noise)

    assert asks.tolist() == [True, False]
    assert np.isfinite(actions).all()
    assert not still_asks.any()


def test_the_translator_draws_and_indexes_as_jax_does():
    def function(words, table):
        first, second = jax.random.split(jax.random.fold_in(jax.random.wrap_key_data(words), 7))
        draws = jax.random.normal(first, (500,))
        row = table[jax.random.categorical(second, table[:, 0])]
        return draws, row[jnp.argsort(row)][::-1], jax.lax.top_k(row, 2)[0]

    rng = np.random.default_rng(0)
    words = np.uint32([[0, 0], [2**32 - 1, 2**32 - 1], [2**31, 5]])
    table = rng.normal(size=(3, 5, 4)).astype(np.float32)
    given = {"words": words, "table": table}
    kinds = {n: jax.ShapeDtypeStruct((BATCH, *a.shape[1:]), a.dtype) for n, a in given.items()}

    graph = translate.to_onnx(jax.vmap(function), kinds, ["draws", "sorted", "best"])

    session = onnxruntime.InferenceSession(graph.SerializeToString())
    results = session.run(None, given | {"words": words.astype(np.int64)})
    for ours, theirs in zip(results, jax.jit(jax.vmap(function))(words, table), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@dataclass(frozen=True)
class Looping(ExplicitPolicy):
    def decide(self, networks, observation, memory, key):
        return jax.lax.while_loop(lambda x: x[0] > 1, lambda x: x / 2, observation), jnp.zeros(())


def test_what_cannot_be_translated_is_named():
    with pytest.raises(fl.FleetlearnError, match=r"Looping cannot .* 'while'.*load_policy"):
        model.policy_as_onnx(untrained(Looping(width=8), DIALS), DIALS)


def test_a_wrong_translation_is_never_handed_out(monkeypatch):
    monkeypatch.setitem(translate._RULES, "tanh", arithmetic.RULES["cos"])

    with pytest.raises(fl.FleetlearnError, match="decides otherwise"):
        model.policy_as_onnx(untrained(ENSEMBLE, DIALS, Span(history=3, chunk=4)), DIALS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "mine.onnx"}, "never overwritten"),
        ({"version": 99}, "not 99"),
        ({"fps": 5}, "--fps is only for --format lerobot"),
    ],
)
def test_bad_options_are_refused(maze_run, cli, in_own_folder, options, message):
    (in_own_folder / "mine.onnx").write_text("mine")

    result = cli("export", maze_run.path, format="onnx", **{"out": "new.onnx"} | options)

    assert result.code == 1
    assert message in result.error
    assert tiny_runs.contents(in_own_folder) == {"mine.onnx": b"mine"}


def test_without_the_extra_it_says_what_to_install(maze_run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, model.__name__)

    with pytest.raises(fl.FleetlearnError, match=r"fleetlearn\[onnx\]"):
        fl.export(maze_run.path, format="onnx", out=tmp_path / "policy.onnx")
