import json

import numpy as np
import pytest
from recorded import table

import fleetlearn as fl
from fleetlearn.datasets import recording


def walks(steer, episodes=30, steps=40):
    """Walks from near the origin. `steer` gets the position and the episode's number."""
    rng, rows = np.random.default_rng(0), []
    for episode in range(episodes):
        position = rng.normal(0, 0.02, 2)
        for _ in range(steps):
            action = np.array([steer(position, episode), 1.0]) + rng.normal(0, 0.05, 2)
            rows.append((position, action, episode))
            position = position + 0.05 * action
    columns = map(np.array, zip(*rows, strict=True))
    return dict(zip(("obs", "action", "episode"), columns, strict=True))


@pytest.fixture
def warnings_of(tmp_path):
    def inspect(arrays, **options):
        np.savez(tmp_path / "a.npz", **arrays)
        return {w["kind"]: w for w in fl.inspect_data(tmp_path / "a.npz", **options)["warnings"]}

    return inspect


@pytest.mark.parametrize(
    "steer",
    [lambda at, _: np.sin(3 * at[1]), lambda at, _: np.sign(at[0])],
    ids=["curve", "switch"],
)
def test_one_demonstrator_raises_no_warning(steer, warnings_of):
    assert warnings_of(walks(steer)) == {}


def test_two_routes_disagree_where_they_part(warnings_of):
    def steer(position, episode):
        return (-1) ** episode * (position[1] > 1)

    example = warnings_of(walks(steer))["disagreement"]["examples"][0]
    assert example["column"] == "action[0]"
    assert example["observation"] == pytest.approx([0, 1], abs=0.25)


@pytest.mark.parametrize("block_bytes", [900, 2**20])
def test_planted_faults_are_found_where_they_are(block_bytes, warnings_of, monkeypatch):
    monkeypatch.setattr(recording, "_BLOCK_BYTES", block_bytes)
    arrays = walks(lambda at, _: np.sin(3 * at[1]), episodes=5)
    for name in ("obs", "action"):
        arrays[name][85:110] = arrays[name][85]
    arrays["obs"] = np.column_stack([arrays["obs"], np.ones(200)])
    arrays["obs"][[3, 50], 1] = np.nan, np.inf
    arrays["action"] = arrays["action"][:, :1]
    arrays["action"][7] = 2.5
    found = warnings_of({n: a[:163] for n, a in arrays.items()}, task="Pendulum-v1")
    assert found.pop("idle")["examples"] == [{"episode": 2, "step": 5, "frames": 25}]
    assert found.pop("short_episodes")["episodes"] == [4]
    assert {kind: (one["columns"], one.get("frames")) for kind, one in found.items()} == {
        "constant": (["obs[2]"], None),
        "non_finite": (["obs[1]"], 2),
        "out_of_bounds": (["action"], 1),
    }


def test_the_command_prints_text_or_json(cli):
    table().to_csv("demos.csv")
    found = json.loads(cli("data", "inspect", "demos.csv", "--json").out)
    keys = "format", "episodes", "frames", "observation_size", "action_size", "human_frames"
    assert [found[key] for key in keys] == ["csv", 3, 12, 2, 2, 8]
    assert "size 2, from obs_2, obs_10" in cli("data", "inspect", "demos.csv").out
    assert "Did you mean demos.csv?" in cli("data", "inspect", "demo.csv").error
    table()[:0].to_csv("empty.csv")
    assert "It has no frames" in cli("data", "inspect", "empty.csv").out
