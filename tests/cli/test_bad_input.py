"""Each mistake ends in one message and a non-zero exit, before any training."""

import json
import sys
from pathlib import Path

import pytest
import tiny_runs

from fleetlearn.data.run_folder import RunFolder
from fleetlearn.learners.aggregate import AggregatingLearner

MISTAKES = """
import gymnasium as gym
import numpy as np
from tiny_runs import Dials

class OldReset(Dials):
    def reset(self):
        return self.observation_space.sample()

class OldStep(Dials):
    def step(self, action):
        return self.state, 0.0, False, {}

OldGym = type("OldGym", (type("Env", (), {"__module__": "gym.core"}),), {})

class Wordy(Dials):
    observation_space = gym.spaces.Text(5)

class Buttons(Dials):
    action_space = gym.spaces.MultiBinary(3)

class Unbounded(Dials):
    action_space = gym.spaces.Box(-np.inf, np.inf, (2,))

class Blind(Dials):
    def draw(self):
        return np.array([0, np.inf], np.float32)

class GoesBlind(Dials):
    steps = 0

    def step(self, action):
        GoesBlind.steps += 1
        observation, *rest = super().step(action)
        return observation * (np.nan if GoesBlind.steps > 80 + 4 * 13 else 1), *rest

def unbuildable():
    raise RuntimeError("no licence")

def raising(observation):
    raise KeyError("elbow")

def too_long(observation):
    return np.zeros(3)

def not_a_number(observation):
    return [np.nan, 0]

def silent(observation):
    pass
"""
GOOD = {"task": "tiny_runs:Dials", "supervisors": "tiny_runs:turn_dials", "method": "tiny_runs:BC"}


@pytest.fixture
def refused(cli, monkeypatch):
    """Run a command that must fail, and return its message."""
    Path("bad.py").write_text(MISTAKES)
    monkeypatch.setattr(AggregatingLearner, "train", lambda *_: pytest.fail("It began to train."))

    def call(*words, **options):
        code, out, error = cli(*words, **options)
        assert (code, out) == (1, "")
        assert error.startswith("fleetlearn: ")
        assert error.count("fleetlearn: ") == 1
        return error

    return call


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"task": "mase"}, "Did you mean maze"),
        ({"task": "cartpole"}, "CartPole-v1"),
        ({"method": "ifl"}, "Did you mean iifl"),
        ({"method": "bad:raising"}, "must be a fleetlearn.Method"),
        ({"task": "absent:make"}, "no module named 'absent'"),
        ({"task": "bad.py:Blind"}, "MODULE:NAME"),
        ({"task": "bad:absent"}, "bad:absent"),
        ({"task": "bad:unbuildable"}, "RuntimeError: no licence"),
        ({"task": "LunarLander-v3"}, 'pip install "gymnasium[box2d]"'),
        ({"task": "bad:OldGym"}, "old `gym` API"),
        ({"task": "bad:OldReset"}, "old `gym` API"),
        ({"task": "bad:OldStep"}, "old `gym` API"),
        ({"task": "bad:Wordy"}, "is not supported"),
        ({"task": "bad:Buttons"}, "MultiBinary(3) is not supported"),
        ({"task": "bad:Unbounded"}, "finite bounds"),
        ({"task": "bad:Blind"}, "observation is not finite"),
        ({"supervisors": "bad:raising"}, "bad:raising raised KeyError: 'elbow'"),
        ({"supervisors": "bad:raising", "method": "iifl-random"}, "bad:raising raised"),
        ({"supervisors": "bad:too_long"}, "has shape (3,)"),
        ({"supervisors": "bad:not_a_number"}, "bad:not_a_number is not finite"),
        ({"supervisors": "bad:silent"}, "not made of numbers: None"),
        ({"supervisors": "turn_dials"}, "MODULE:NAME"),
        ({"robots": 0}, "--robots must be"),
        ({"seed": -1}, "--seed must be"),
        ({"robots": 2, "humans": 3}, "Lower --humans"),
        ({"demonstrations": 0}, "nothing to learn from"),
    ],
    ids=str,
)
def test_a_mistake_is_named_and_leaves_the_folder_free(mistake, complaint, refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "Box2D", None)

    assert complaint in refused("run", **GOOD | mistake, out="run")
    assert not list(Path().glob("run/[!.]*"))


def test_a_missing_task_or_supervisor_is_asked_for(refused):
    assert "--task" in refused("run", out="run")
    assert "--supervisors MODULE:CALLABLE" in refused("run", task="CartPole-v1", out="run")


def test_a_folder_in_use_is_left_as_it_is(refused, maze_run, maze_copy):
    assert "--resume" in refused("run", task="maze", out=maze_copy)
    assert "in use" in refused("demo", out=maze_copy)
    assert "in use" in refused("run", "--resume", task="maze", out=".")
    assert "in use" in refused("run", task="maze", out="bad.py")
    assert "Cannot write" in refused("run", **GOOD, out="bad.py/run")
    assert ".html" in refused("report", maze_copy, out=maze_copy / "config.json")
    assert tiny_runs.contents(maze_copy) == tiny_runs.contents(maze_run.path)


def cut(path):
    path.write_bytes(path.read_bytes()[:100])


def edit(**changes):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | changes))


OPENERS = {
    "eval": ["eval"],
    "report": ["report"],
    "resume": ["run", "--resume", "--method", "tiny_runs:IIFL", "--out"],
}
ALL = " ".join(OPENERS)
LAST_POLICY = "policies/0*"


@pytest.mark.parametrize(
    ("file", "harm", "commands", "complaint"),
    [
        ("config.json", Path.unlink, ALL, "holds no run"),
        ("config.json", edit(format_version=99), ALL, "Upgrade fleetlearn"),
        ("config.json", cut, ALL, "config.json is damaged"),
        ("config.json", edit(settings={"humans": 1}), ALL, "config.json is damaged"),
        ("config.json", edit(spaces=[]), ALL, "config.json is damaged"),
        ("config.json", edit(method=3), ALL, "config.json is damaged"),
        ("summary.json", cut, ALL, "summary.json is damaged"),
        ("summary.json", lambda path: path.write_text("{}"), ALL, "summary.json is damaged"),
        ("summary.json", edit(learning_curve=[3]), ALL, "summary.json is damaged"),
        (LAST_POLICY, cut, ALL, "safetensors is damaged"),
        (LAST_POLICY, Path.unlink, "eval", "safetensors is damaged"),
        ("log/*.parquet", cut, "report resume", "parquet is damaged"),
        ("log/*.parquet", Path.unlink, "report resume", "log is damaged"),
    ],
)
def test_a_damaged_or_newer_folder_is_named(file, harm, commands, complaint, refused, maze_copy):
    harm(max(maze_copy.glob(file)))

    for command in commands.split():
        assert complaint in refused(*OPENERS[command], maze_copy)


def test_a_failure_in_mid_run_keeps_the_log_and_says_so(cli):
    Path("bad.py").write_text(MISTAKES)

    code, _, error = cli(
        "run", "--quiet", **GOOD | tiny_runs.SHORT | {"task": "bad:GoesBlind"}, out="run"
    )

    assert code == 1
    assert "Robot 0, 4 steps into an episode: the observation is not finite" in error
    assert "--resume" in error
    assert len(tiny_runs.read_log("run", "demonstrations")) == 80
    assert len(tiny_runs.read_log("run")) == 4 * 13
    assert RunFolder("run").policy_versions() == [0]
