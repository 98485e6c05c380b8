"""Exported data sets, read back with pandas and PyAV as LeRobot reads them."""

import io
import json
from dataclasses import replace

import av
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tiny_runs
from gymnasium.spaces import Box, Dict
from lessons import LINE, rows
from PIL import Image
from recorded import read

import fleetlearn as fl
from fleetlearn.data.frames import without_autonomous_pictures
from fleetlearn.data.journal import Journal
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.steps import Ending, Mode, Steps
from fleetlearn.exporting.lerobot import writer
from fleetlearn.robots.spaces import Spaces

MODES = {"p": Mode.POLICY, "h": Mode.HUMAN, ".": Mode.HOLDING, "w": Mode.WAITING}
ARM = {"hz": 20.0, "action_names": ["elbow"], "positional": False}


class DataSet:
    def __init__(self, root):
        self.root, self.info = root, json.loads((root / "meta/info.json").read_text())
        self.stats = json.loads((root / "meta/stats.json").read_text())
        self.episodes = pd.read_parquet(root / "meta/episodes")
        self.frames = pd.read_parquet(root / "data")

    def by_episode(self, column):
        return [part.tolist() for _, part in self.frames.groupby("episode_index")[column]]

    def pictures(self, key):
        """Find each frame's picture by its time."""
        found = []
        for number, episode in self.episodes.iterrows():
            place = {n: episode[f"videos/{key}/{n}"] for n in ("chunk_index", "file_index")}
            with av.open(self.root / self.info["video_path"].format(video_key=key, **place)) as mp4:
                shown = {
                    round(f.time, 4): f.to_ndarray(format="rgb24") for f in mp4.decode(video=0)
                }
            start = episode[f"videos/{key}/from_timestamp"]
            found += [shown[round(start + t, 4)] for t in self.by_episode("timestamp")[number]]
        return np.array(found)


def exported(run, out, **options):
    return DataSet(fl.export(run, format="lerobot", out=out, **options))


def script(modes, robot=0, **given):
    """One robot's episode, whose observations count its steps."""
    count = np.arange(len(modes))
    return rows(count, count / 100, mode=[MODES[m] for m in modes], robot=robot, **given)


def live_run(path, *scripts, spaces=LINE):
    """Log these robots' steps in turns, over several parts."""
    folder, steps = RunFolder(path / "run"), Steps.concatenate(scripts)
    config = {"task": "remote", "method": {}, "supervisors": [], "settings": {}}
    folder.write_config(config | {"spaces": spaces.to_json(), "live": {"build": ARM}})
    for part in np.array_split(np.argsort(steps.tick, kind="stable"), 2):
        with folder.steps.with_cameras(spaces.cameras) as log:
            log.append(steps[part], {})
    return folder


def test_a_run_comes_out_as_the_episodes_of_its_log(maze_run, cli, in_own_folder):
    logs = [tiny_runs.read_log(maze_run.path, part) for part in ("demonstrations", "log")]
    log = pd.concat(logs, keys=[0, 1], names=["part", "row"]).dropna(subset="action")
    expected = pd.concat(part for _, part in log.groupby(["part", "robot", "episode"], sort=False))

    result = cli("export", maze_run.path, format="lerobot", out="set", instruction="Get out.")

    assert (result.code, result.out) == (0, "set\n")
    data = DataSet(in_own_folder / "set")
    frames, episodes = data.frames, data.episodes
    assert sorted(path.name for path in data.root.iterdir()) == ["data", "meta"]
    for ours, theirs in {"observation.state": "observation", "action": "action"}.items():
        values = np.stack(expected[theirs])
        np.testing.assert_array_equal(np.stack(frames[ours]), values)
        np.testing.assert_allclose(data.stats[ours]["std"], values.std(axis=0), rtol=1e-4)
        np.testing.assert_allclose(data.stats[ours]["q90"], np.quantile(values, 0.9, 0), rtol=1e-4)
    assert frames["intervention"].tolist() == (expected["mode"] == "human").tolist()
    assert frames["next.done"].tolist() == expected["ending"].notna().tolist()
    assert frames["frame_index"].tolist() == expected["step"].tolist()
    assert frames["demonstration"].sum() == maze_run.summary["demonstration_steps"]
    assert frames["index"].tolist() == list(range(data.info["total_frames"]))
    assert list(frames) == list(data.info["features"]) == list(data.stats)
    spans = zip(episodes["dataset_from_index"], episodes["dataset_to_index"], strict=True)
    assert data.by_episode("index") == [list(range(*span)) for span in spans]
    assert pd.read_parquet(data.root / "meta/tasks.parquet").iloc[0].name == "Get out."


def test_a_discard_is_left_out_and_cuts_its_episode(tmp_path):
    folder = live_run(tmp_path, script("pphhpp"), script("phhp", robot=1))
    folder.record_event(4, "discarded", robot=0, first_tick=2, last_tick=3, first_version=0)

    data = exported(folder.path, tmp_path / "set")

    assert data.by_episode("observation.state") == [[0, 1], [4, 5], [0, 1, 2, 3]]
    assert data.by_episode("intervention") == [[0, 0], [0, 0], [0, 1, 1, 0]]
    assert (data.info["fps"], data.info["features"]["action"]["names"]) == (20, ["elbow"])
    assert "next.success" not in data.frames


def test_an_export_is_read_back_with_each_episodes_kind_of_ending(tmp_path):
    endings = [Ending.TERMINATED, Ending.TRUNCATED]
    scripts = [script("hh", robot, ending=[0, ending]) for robot, ending in enumerate(endings)]

    data = exported(live_run(tmp_path, *scripts).path, tmp_path / "set")

    steps, _ = read(data.root)
    assert steps.ending[steps.ends_episode].tolist() == endings


def test_holds_are_no_frames_but_what_came_of_them_is_kept(tmp_path):
    ending, success = [0, 0, 0, 0, 0, Ending.FAILED, 0], [-1, -1, -1, -1, -1, 0, -1]
    failure = script("p.hh..w", reward=[1, 2, 4, 8, 16, 32, 0], ending=ending, success=success)
    triumph = script("h.", robot=1, ending=[0, Ending.TERMINATED], success=[-1, 1])

    data = exported(live_run(tmp_path, failure, triumph).path, tmp_path / "set")

    assert data.by_episode("observation.state") == [[0, 2, 3], [0]]
    assert data.by_episode("next.reward") == [[3, 4, 56], [0]]
    assert data.by_episode("next.done") == [[0, 0, 1], [1]]
    assert data.by_episode("next.success") == [[0, 0, 0], [1]]


def test_human_only_makes_each_takeover_an_episode(tmp_path):
    data = exported(live_run(tmp_path, script("ph.hpph")).path, tmp_path / "set", human_only=True)

    assert data.by_episode("observation.state") == [[1, 3], [6]]


@pytest.fixture
def camera_run(tmp_path):
    """Each picture's brightness tells its robot and step."""
    cameras = {"top": Box(0, 255, (17, 21, 3), np.uint8), "wrist": Box(0, 255, (16, 16, 2))}
    spaces = Spaces(Dict(angle=LINE.observation, **cameras), LINE.action)
    scripts = []
    for robot, modes in enumerate(["pphhpp", "hhpp", "ph"]):
        levels = 80 * robot + 10 * np.arange(len(modes))
        seen = [
            {"angle": [level], "top": np.full((17, 21, 3), [level, 200, 40])}
            | {"wrist": np.full((16, 16, 2), [level, 255 - level])}
            for level in levels
        ]
        flat = spaces.flatten_observations(seen)
        steps = script(modes, robot)
        scripts.append(replace(steps, observation=flat, final_observation=flat * np.nan))
    return live_run(tmp_path, *scripts, spaces=spaces)


def test_each_frame_has_its_own_pictures_across_files(camera_run, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_VIDEO_SECONDS", 0.5)

    data = exported(camera_run.path, tmp_path / "set")

    levels = data.frames["observation.state"].to_numpy()
    top = data.pictures("observation.images.top")
    assert data.episodes["videos/observation.images.top/file_index"].tolist() == [0, 0, 1]
    assert top.shape == (12, 17, 21, 3)
    np.testing.assert_allclose(top.mean(axis=(1, 2)), [[v, 200, 40] for v in levels], atol=3)
    second_channel = data.pictures("observation.images.wrist.1")
    np.testing.assert_allclose(second_channel.mean(axis=(1, 2, 3)), 255 - levels, atol=3)
    mean = np.reshape([levels.mean(), 200, 40], (3, 1, 1)) / 255
    np.testing.assert_allclose(data.stats["observation.images.top"]["mean"], mean, rtol=1e-4)


def test_steps_whose_pictures_were_dropped_are_left_out(camera_run, tmp_path, capsys):
    Journal(camera_run.steps.frames_folder).revise(without_autonomous_pictures, 0)

    data = exported(camera_run.path, tmp_path / "set")

    assert data.by_episode("observation.state") == [[80, 90, 100, 110], [170], [20, 30, 40, 50]]
    assert "3 steps are left out" in capsys.readouterr().err


def test_without_cameras_the_video_is_what_operators_saw(tmp_path, capsys):
    def jpeg(level, size=(32, 24)):
        Image.new("RGB", size, (level,) * 3).save(content := io.BytesIO(), "jpeg")
        return content.getvalue()

    folder = live_run(tmp_path, script("pphhh"), script("p", robot=1))
    views = {1: jpeg(100), 3: jpeg(200, size=(64, 48)), 4: b"torn"}
    journal = Journal(folder.views_folder)
    journal.append(pa.record_batch({"robot": [0] * 3, "tick": [*views], "jpeg": [*views.values()]}))
    journal.seal()

    pictures = exported(folder.path, tmp_path / "set").pictures("observation.images.view")

    np.testing.assert_allclose(pictures.mean(axis=(1, 2, 3)), [0, 100, 100, 200, 0, 0], atol=3)
    assert "3 frames are black" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "."}, "nothing in it is ever overwritten"),
        ({"human_only": True}, "Leave out --human-only"),
        ({"fps": 0}, "--fps must be a whole number"),
        ({"version": 0}, "--version is only for --format onnx"),
        ({"format": "lerobo"}, "Did you mean lerobot?"),
        ({"run": "elsewhere"}, "holds no run"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_files(in_own_folder, options, message):
    live_run(in_own_folder, script("ppp"))
    before = tiny_runs.contents(in_own_folder)

    with pytest.raises(fl.FleetlearnError, match=message):
        fl.export(**{"run": "run", "format": "lerobot", "out": "set"} | options)

    assert tiny_runs.contents(in_own_folder) == before


def test_a_damaged_picture_leaves_no_half_of_a_data_set(camera_run, tmp_path):
    def tear(table):
        return table.set_column(2, "images", pa.array([[b"torn"] * 2] * len(table)))

    Journal(camera_run.steps.frames_folder).revise(tear, 1)

    with pytest.raises(fl.FleetlearnError, match="is damaged"):
        exported(camera_run.path, tmp_path / "set")

    assert not any((tmp_path / "set").iterdir())
