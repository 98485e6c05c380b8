import json
import pickle
import shutil

import av
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from gymnasium.spaces import Box, Dict
from recorded import SHARED, imported, lengths, needs_shared, read

import fleetlearn as fl
from fleetlearn.bench.data_files import WRITERS, Rollouts
from fleetlearn.data.steps import Mode
from fleetlearn.datasets import recording
from fleetlearn.robots.spaces import Spaces

DATA = Rollouts.random(12, 5, 3, 2)


@pytest.fixture
def write(tmp_path):
    def write(name):
        WRITERS[name](tmp_path / name, DATA)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("block_bytes", [400, 2**20])
def test_every_format_gives_back_what_was_written(name, block_bytes, write, monkeypatch):
    monkeypatch.setattr(recording, "_BLOCK_BYTES", block_bytes)
    steps, warnings = read(write(name))
    np.testing.assert_array_equal(steps.observation, DATA.seen[:, :-1].reshape(60, 3))
    np.testing.assert_array_equal(steps.action, DATA.done.reshape(60, 2))
    np.testing.assert_array_equal([steps.episode, steps.step], np.divmod(range(60), 5))
    assert (lengths(steps), warnings) == ([5] * 12, {})
    if name.startswith(("minari", "imitation")):
        np.testing.assert_array_equal(steps.final_observation[4::5], DATA.seen[:, -1])


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(".csv")])
def test_a_file_that_is_cut_short_gives_one_message(name, write):
    path = write(name)
    files = [file for file in (path, *path.rglob("*")) if file.is_file()]
    victim = max(files, key=lambda file: (file.name[0] not in ".z", file.stat().st_size))
    victim.write_bytes(victim.read_bytes()[: victim.stat().st_size // 2])
    with pytest.raises(fl.FleetlearnError, match="damaged"):
        read(path)


@needs_shared
@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("pusht.zarr", ["zarr", 206, 25_650, 5, 2]),
        ("lerobot_v21_g1_bottle", ["lerobot", 100, 35_965, 26, 26]),
        ("imitation_pendulum.npz", ["imitation", 56, 11_200, 3, 1]),
        ("robosuite_demos/lift", ["robosuite", 3, 1_384, 32, 7]),
        ("robosuite_demos/handover", ["robosuite", 7, 2_775, 50, 14]),
    ],
)
def test_real_files_have_their_published_counts(name, counts):
    found = fl.inspect_data(SHARED / name)
    keys = "format", "episodes", "frames", "observation_size", "action_size"
    assert [found[key] for key in keys] == counts
    assert found["human_frames"] == found["frames"]


@needs_shared
def test_real_pendulum_rollouts_obey_its_physics():
    steps, _ = read(SHARED / "imitation_pendulum.npz")
    (_, sine, speed), torque = steps.observation.T, steps.action[:, 0].clip(-2, 2)
    after = np.where(steps.ends_episode, steps.final_observation[:, 2], np.roll(speed, -1))
    np.testing.assert_allclose(after, (speed + 0.75 * sine + 0.15 * torque).clip(-8, 8), atol=1e-4)


class Trap:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return open, (str(self.marker), "w")


def test_pickles_are_refused_and_never_loaded(write, tmp_path):
    trap = np.array([Trap(marker := tmp_path / "loaded")])
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(trap))
    np.save(tmp_path / "a.npy", trap)
    np.savez(tmp_path / "whole.npz", trap)
    np.savez(tmp_path / "part.npz", obs=trap, action=np.zeros((1, 2)))
    described = write("v2.zarr") / "data" / "state" / ".zarray"
    codec = {"filters": [{"id": "pickle"}]}
    described.write_text(json.dumps(json.loads(described.read_text()) | codec))
    for path in list(tmp_path.iterdir()):
        with pytest.raises(fl.FleetlearnError, match=r"pickle.*np\.savez"):
            read(path)
    assert not marker.exists()


def test_zarr_zipped_with_holes_and_abandoned(write, tmp_path):
    path = write("v3.zarr")
    zipped = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, path.name)
    assert fl.inspect_data(zipped)["frames"] == 60
    shutil.rmtree(path / "data" / "state" / "c")
    ends = zarr.open_array(path / "meta" / "episode_ends")
    ends[-1] = 55
    assert set(read(path)[1]) == {"absent_chunks:data/state", "empty_episodes", "cut_off_episodes"}
    ends.resize((0,))
    with pytest.raises(fl.FleetlearnError, match="has no frames"):
        imported(tmp_path / "out", path)


def test_robomimic_splits_flags_and_traps(write):
    with h5py.File(path := write("robomimic.hdf5"), "r+") as file:
        file["mask/valid"] = np.array([b"demo_10", b"demo_2"])
        for demo in file["data"].values():
            demo.update(
                {"obs/actions": np.ones((5, 2)), "interventions": np.arange(5)[:, None] > 2}
            )
        del file["data/demo_3/obs/object"]
    steps, _ = read(path, split="valid")
    np.testing.assert_array_equal(steps.observation, DATA.seen[[2, 10], :-1].reshape(10, 3))
    assert (steps.mode == Mode.HUMAN).tolist() == [False, False, False, True, True] * 2
    with pytest.raises(fl.FleetlearnError, match="no obs/object in demo_3"):
        read(path)
    with pytest.raises(fl.FleetlearnError, match=r"no split 'train'\. It has valid"):
        read(path, split="train")


def test_lerobot_says_which_episodes_are_missing_or_cut_off(write):
    files = sorted((path := write("lerobot-v2")).rglob("*.parquet"))
    files[3].unlink()
    pd.read_parquet(files[5])[:2].to_parquet(files[5])
    steps, warnings = read(path)
    assert lengths(steps) == [5] * 4 + [2] + [5] * 6
    assert "missing: 3." in warnings["missing_episodes"]
    assert "5 (2 of 5)" in warnings["cut_off_episodes"]


def film(path, shades):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 10, {"g": "4", "crf": "1"}, width=48, height=32)
        for shade in shades:
            picture = av.VideoFrame.from_ndarray(np.full((32, 48, 3), shade, np.uint8))
            container.mux(stream.encode(picture))
        container.mux(stream.encode())


@pytest.mark.parametrize("version", [2, 3])
def test_lerobot_frames_are_matched_with_their_pictures(version, write, tmp_path):
    path, camera = write(f"lerobot-v{version}"), "observation.images.top"
    shades = 4 * np.arange(60).reshape(12, 5)
    for file in (path / "data").rglob("*.parquet"):
        pd.read_parquet(file).eval("timestamp = frame_index / 10").to_parquet(file)
    if version == 2:
        template = "videos/{video_key}/{episode_index}.mp4"
        for episode in range(12):
            film(video := path / "videos" / camera / f"{episode}.mp4", shades[episode])
    else:  # One file, with the episodes in reverse, so that each takes a seek.
        template, index = "videos/{video_key}/{file_index}.mp4", next(path.glob("meta/*/*/*"))
        film(video := path / "videos" / camera / "0.mp4", shades[::-1].ravel())
        place = {"chunk_index": 0, "file_index": 0, "from_timestamp": np.arange(12)[::-1] / 2}
        place = {f"videos/{camera}/{name}": value for name, value in place.items()}
        pd.read_parquet(index).assign(**place).to_parquet(index)
    info = json.loads((file := path / "meta" / "info.json").read_text())
    features = {camera: {"dtype": "video"}}
    file.write_text(json.dumps(info | {"video_path": template, "features": features}))

    small = Dict(state=Box(-1, 1, (3,)), top=Box(0, 255, (16, 24, 3), np.uint8))
    steps = imported(tmp_path / "out", path, spaces=Spaces(small, Box(-1, 1, (2,))))
    assert steps.observation.shape == (60, 3 + 16 * 24 * 3)
    np.testing.assert_allclose(steps.observation[:, 3:].mean(axis=1), shades.ravel(), atol=1.9)

    film(video, [0, 0])
    with pytest.raises(fl.FleetlearnError, match="has no frame at"):
        read(path)
    video.unlink()
    assert "videos are missing" in read(path)[1][f"missing_videos:{camera}"]


def test_several_formats_join_unless_their_meaning_differs(write, tmp_path):
    paths = [write(name) for name in ("lerobot-v3", "v2.zarr", "run")]
    found = fl.inspect_data([*paths, paths[0]])
    assert (found["format"], found["episodes"]) == ("lerobot+zarr+fleetlearn", 36)
    info = json.loads((paths[0] / "meta" / "info.json").read_text())
    paths[1] = shutil.copytree(paths[0], tmp_path / "other")
    for change, message in [
        ({"fps": 30}, "30 Hz, but .* at 10 Hz"),
        ({"features": {"action": {"dtype": "", "names": [["y", "x"]]}}}, "actions y, x, but"),
    ]:
        named = info | {"features": {"action": {"dtype": "", "names": {"motors": ["x", "y"]}}}}
        for path, content in zip(paths, (named, named | change), strict=False):
            (path / "meta" / "info.json").write_text(json.dumps(content))
        with pytest.raises(fl.FleetlearnError, match=message):
            read(*paths)
