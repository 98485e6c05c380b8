import json
import shutil

import numpy as np
import pytest
from gymnasium.spaces import Box
from recorded import imported, table
from tiny_runs import BC, Dials, Lapsing, assert_same_run, read_log, turn_dials

import fleetlearn as fl
from fleetlearn.client import wire
from fleetlearn.live.charter import Charter
from fleetlearn.live.options import Options
from fleetlearn.robots.spaces import Spaces


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    """A policy that turns the dials wrongly drove every other frame."""
    seen, human = np.random.default_rng(0).uniform(0, 1000, (400, 2)), np.arange(400) % 2 == 0
    done = turn_dials(np.where(human[:, None], seen, 1000 - seen))
    path = tmp_path_factory.mktemp("data") / "demos.npz"
    np.savez(path, obs=seen, action=done, episode=np.arange(400) // 10, intervention=human)
    return path


@pytest.fixture(scope="module")
def trained(demos):
    return fl.train(data=demos, method=BC, data_hz=20, out=demos.with_name("run"), quiet=True)


def test_a_policy_learns_from_the_human_frames_without_a_task(trained):
    assert (trained.summary["autonomous"], trained.summary["demonstration_steps"]) == (None, 200)
    assert read_log(trained.path, "demonstrations")["mode"].tolist() == ["human", "policy"] * 200
    action = fl.load_policy(trained.path).act(np.array([250, 750]))
    np.testing.assert_allclose(action, [11, -0.15], rtol=0.1)
    assert fl.evaluate(trained.path, task=Dials, episodes=3, quiet=True)["mean_return"] > 9
    for task, message in ((None, "Name a task"), ("MountainCarContinuous-v0", "action space")):
        with pytest.raises(fl.FleetlearnError, match=message):
            fl.evaluate(trained.path, task=task)


def test_the_report_of_a_training_names_its_data_and_shows_no_fleet(trained):
    page = (trained.path / "report.html").read_text()
    assert "<dd>demos.npz</dd>" in page
    assert "Best reward alone" in page
    assert not any(word in page for word in ("<img", "supervisor", "ROHE"))


@pytest.mark.parametrize(
    ("change", "groups"),
    [({}, 1), ({"data": ["other.npz"]}, 2), ({"data_options": {"split": "train"}}, 2)],
)
def test_only_trainings_on_the_same_data_are_pooled(trained, change, groups, tmp_path):
    other = shutil.copytree(trained.path, tmp_path / "other")
    config = json.loads((other / "config.json").read_text()) | change
    config["settings"]["seed"] += 1
    (other / "config.json").write_text(json.dumps(config))
    page = fl.write_report(trained.path, other, out=tmp_path / "both.html").read_text()
    assert page.count('<section id="run-') == groups


@pytest.mark.usefixtures("without_report")
def test_training_says_what_it_took_for_positions(tmp_path, capsys):
    seen = np.linspace([0, -np.pi], [100, np.pi], 300)
    np.savez(tmp_path / "a.npz", obs=seen, action=seen[:, :1] + 0.5, episode=np.arange(300) // 30)
    fl.train(data=tmp_path / "a.npz", method=BC, chunk=2, out=tmp_path / "out")
    said = capsys.readouterr().err
    assert "target positions, so --history is 2 and --chunk 2" in said


@pytest.mark.usefixtures("without_report")
def test_a_run_with_data_and_demonstrations_resumes_exactly(demos, tmp_path):
    sizes = {"robots": 2, "steps": 5, "demonstrations": 2, "eval_episodes": 2, "quiet": True}
    task = fl.Task(name="dials", make_env=Dials, replayable=True)
    options = {"task": task, "method": BC, **sizes}
    fl.run(**options, supervisors=Lapsing(999), data=demos, out=tmp_path / "a")
    with pytest.raises(fl.FleetlearnError, match="ZeroDivisionError"):
        fl.run(**options, supervisors=Lapsing(15), data=demos, out=tmp_path / "b")
    with pytest.raises(fl.FleetlearnError, match="started with --data"):
        fl.run(**options, supervisors=Lapsing(999), data="x.csv", out=tmp_path / "b", resume=True)
    result = fl.run(**options, supervisors=Lapsing(999), out=tmp_path / "b", resume=True)
    assert result.summary["demonstration_steps"] == 200 + 20
    assert_same_run(tmp_path / "a", tmp_path / "b")


def test_a_server_checks_robots_against_its_data_and_takes_their_bounds(trained, demos, tmp_path):
    def hello(action=Dials.action_space, hz=20):
        spaces = Spaces(Dials.observation_space, action).to_json()
        return wire.Hello(protocol=wire.PROTOCOL, spaces=spaces, hz=hz)

    charter = Charter(Options(out=tmp_path, policy=trained.path, data=(demos,), method=BC))
    charter.establish(0)
    assert (read_log(tmp_path, "demonstrations")["mode"] == "human").sum() == 400
    charter = Charter(Options(out=tmp_path, method=BC, resume=True))
    for robot, message in ((hello(hz=50), "50 Hz"), (hello(Box(-1, 1, (2,))), "action space")):
        with pytest.raises(fl.FleetlearnError, match=message):
            charter.admit(robot, simulated=False)
    charter.admit(hello(), simulated=False)
    assert charter.spaces.action == Dials.action_space


def test_importing_says_what_it_left_out_and_clipped(tmp_path, capsys):
    frames = table()
    frames.loc[1, "obs_2"], frames.loc[2, "action_0"] = np.nan, 9
    frames.to_csv(tmp_path / "a.csv")
    spaces = Spaces(Box(-np.inf, np.inf, (2,)), Box(-1, 1, (2,)))
    steps = imported(tmp_path / "out", tmp_path / "a.csv", spaces=spaces)
    np.testing.assert_allclose(steps.action[:, 0], frames.dropna().action_0.clip(-1, 1), rtol=1e-6)
    said = capsys.readouterr().err
    assert "Left out 1 frames that are not finite in obs_2" in said
    assert "Clipped 1 action values" in said


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"intervention": False}, {}, "--intervention-column none"),
        ({"obs_2": np.nan}, {}, "no frame that is finite in obs_2"),
        ({}, {"task": Dials}, "outside the bounds 10 to 14 in 100%"),
        ({}, {"task": "Pendulum-v1"}, "size 2, but the task has observations of size 3"),
        ({}, {"method": "ppo"}, "learns from reward"),
        ({}, {"action_columns": "acton_0"}, "Did you mean action_0"),
    ],
)
def test_data_that_cannot_teach_leaves_the_folder_free(change, options, message, tmp_path):
    table().assign(**change).to_csv(tmp_path / "a.csv")
    with pytest.raises(fl.FleetlearnError, match=message):
        fl.train(**{"method": BC} | options, data=tmp_path / "a.csv", out=tmp_path / "out")
    assert not list((tmp_path / "out").glob("[!.]*"))


def test_an_interrupted_training_leaves_the_folder_free(demos, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("fleetlearn.experiment.run.Operation", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fl.train(data=demos, method=BC, out=tmp_path, quiet=True)
    assert not list(tmp_path.glob("[!.]*"))
