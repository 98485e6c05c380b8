"""Pictures on their way from an environment, through the log, to every kind of learner."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny_runs
from gymnasium.spaces import Box, Dict, Discrete
from lessons import QUIET, rows, start
from PIL import Image

import fleetlearn as fl
from fleetlearn.data.step_log import StepLog
from fleetlearn.data.steps import Ending
from fleetlearn.learners.growing import Observations
from fleetlearn.policies.weights import name_arrays
from fleetlearn.robots.spaces import Spaces

pytestmark = pytest.mark.usefixtures("without_report")

LEVER = Box(-1, 1, (1,))
RGB = Box(0, 255, (16, 20, 3), np.uint8)


class Pointing(tiny_runs.Dials):
    """Say on which side a spot is, or the reverse if a number beside the picture says so."""

    observation_space = Dict(camera=RGB, reverse=Discrete(2))
    action_space = LEVER

    def draw(self):
        picture = self.np_random.integers(0, 40, RGB.shape, np.uint8)
        row, column = self.np_random.integers(13), self.np_random.choice([1, 2, 3, 14, 15, 16])
        picture[row : row + 3, column : column + 3, 0] = 255
        return {"camera": picture, "reverse": int(self.np_random.integers(2))}

    def is_right(self, action):
        return action[0] * point(self.state) > 0


def point(observation):
    on_the_right = observation["camera"][:, 10:].max() == 255
    return 0.8 if on_the_right != observation["reverse"] else -0.8


POINTING = fl.Task(name="pointing", make_env=Pointing, supervisors=[point], replayable=True)
SIZES = {"robots": 4, "steps": 60, "demonstrations": 20, "eval_episodes": 10, "curve_episodes": 0}
IIFL = replace(tiny_runs.IIFL, schedule=replace(tiny_runs.IIFL.schedule, batch=128))


@pytest.fixture(scope="module")
def pointing_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "pointing"
    return fl.run(task=POINTING, method=IIFL, **SIZES, out=out, quiet=True)


def test_a_policy_learns_from_a_picture_and_a_number_together(pointing_run):
    policy, env = fl.load_policy(pointing_run.path), Pointing()
    scenes = [env.reset(seed=seed)[0] for seed in range(50)]

    actions = [policy.decide([scene], robots=[name]).action for name, scene in enumerate(scenes)]

    assert np.mean(np.sign(np.ravel(actions)) == np.sign(list(map(point, scenes)))) > 0.9


def test_pandas_and_pillow_find_the_picture_that_a_supervisor_answered(pointing_run):
    log = pd.read_parquet(pointing_run.path / "log")
    frames = pd.read_parquet(pointing_run.path / "log" / "_frames")

    helped = log[log["mode"] == "human"].merge(frames, on="frame")

    assert len(helped) == pointing_run.summary["human_steps"] > 0
    for row in helped.itertuples():
        picture = np.asarray(Image.open(io.BytesIO(row.images[0])))
        seen = {"camera": picture, "reverse": row.observation.argmax()}
        assert len(row.observation) == 2
        assert row.action[0] == pytest.approx(point(seen))


def test_a_broken_run_ends_as_the_unbroken_one(pointing_run, tmp_path, monkeypatch):
    calls = iter(range(45))
    with monkeypatch.context() as patch:
        ask = tiny_runs.Eager.priority
        patch.setattr(tiny_runs.Eager, "priority", lambda *given: (next(calls), ask(*given))[1])
        with pytest.raises(fl.FleetlearnError, match="StopIteration"):
            fl.run(task=POINTING, method=IIFL, **SIZES, out=tmp_path, quiet=True)

    fl.run(task=POINTING, method=IIFL, out=tmp_path, resume=True, quiet=True)

    tiny_runs.assert_same_run(tmp_path, pointing_run.path)


def test_a_method_on_transitions_learns_from_pictures(tmp_path):
    method, sizes = tiny_runs.shrink(fl.METHODS["hg-dagger"]), SIZES | {"steps": 250}

    result = fl.run(task=POINTING, method=method, **sizes, out=tmp_path, quiet=True)

    assert result.summary["autonomous"]["mean_return"] > 9


@pytest.mark.parametrize("name", ["faithdail-no-drm", "pvp", "haco", "ppo"])
def test_every_rule_trains_the_encoder(name):
    method, rng = tiny_runs.shrink(fl.METHODS[name]), np.random.default_rng(0)
    method = replace(method, schedule=replace(method.schedule, steps=64, updates=8))
    learner = start(method, Spaces(RGB, LEVER))
    before = name_arrays(learner.train(0, QUIET).published.weights.encoders)
    pictures, actions = rng.integers(256, size=(64, RGB.low.size)), rng.uniform(-1, 1, 64)
    learner.add(rows(pictures, actions, mode=rng.integers(2, size=64), reward=actions))

    after = name_arrays(learner.train(1, QUIET).published.weights.encoders)

    assert all((after[part] != before[part]).any() for part in before)


@pytest.mark.parametrize(
    ("space", "convert"),
    [
        (Box(0, 255, (3, 16, 20), np.uint8), lambda picture: picture.transpose(2, 0, 1)),
        (Box(0, 1, RGB.shape), lambda picture: picture / 255),
    ],
)
def test_channels_first_and_unit_floats_are_the_same_picture(space, convert):
    picture = np.random.default_rng(0).integers(256, size=RGB.shape)
    spaces = Spaces(space, LEVER)

    assert spaces.cameras == (RGB.shape,)
    assert (spaces.flatten_observations([convert(picture)]) == picture.ravel()).all()


@pytest.mark.parametrize(
    "space", [Box(0, 255, (7, 7, 3), np.uint8), Box(0, 5, (32, 32)), Box(-1, 1, (32, 32, 3))]
)
def test_small_grids_and_other_ranges_stay_numbers(space):
    assert Spaces(space, LEVER).cameras == ()


def test_pixels_outside_their_space_are_refused():
    with pytest.raises(ValueError, match="pixels from 200 to 200, but its space has 0 to 1"):
        Spaces(Box(0, 1, RGB.shape), LEVER).flatten_observations(np.full((1, *RGB.shape), 200))


def test_a_learner_keeps_a_large_picture_as_few_bytes_of_block_means():
    picture = np.random.default_rng(0).integers(256, size=(480, 192, 3))
    store = Observations(Spaces(Box(0, 255, picture.shape, np.uint8), LEVER))

    store.extend(picture.reshape(1, -1).astype(np.float32))

    means = picture.reshape(96, 5, 96, 2, 3).mean(axis=(1, 3))
    assert store.row_bytes == means.size
    np.testing.assert_allclose(store[np.array([0])].images[0][0], means, atol=0.501)


def logged_masks(count=6):
    cameras = (16, 16, 5), (20, 16, 1)
    seen = np.random.default_rng(0).integers(256, size=(count, 16 * 16 * 5 + 20 * 16))
    final = np.where(np.arange(count)[:, None] == 2, seen[::-1], np.nan)
    ending = np.where(np.arange(count) == 2, Ending.TERMINATED, Ending.NONE)
    return cameras, rows(seen, np.zeros(count), final_observation=final, ending=ending)


def test_the_log_gives_back_every_pixel_despite_frames_that_a_crash_left(tmp_path):
    cameras, steps = logged_masks()
    for part in (steps[:3], steps[::-1], steps[3:]):
        with StepLog(tmp_path).with_cameras(cameras) as log:
            log.append(part, {"tick": np.array(0)})
        if len(part) == 6:
            (tmp_path / "part-000001.parquet").unlink()

    read = type(steps).concatenate(list(StepLog(tmp_path).whole()))

    np.testing.assert_array_equal(read.observation, steps.observation)
    np.testing.assert_array_equal(read.final_observation, steps.final_observation)


def test_lost_frames_are_reported_as_damage(tmp_path):
    cameras, steps = logged_masks()
    with StepLog(tmp_path).with_cameras(cameras) as log:
        log.append(steps, {"tick": np.array(0)})
    (tmp_path / "_frames" / "part-000000.parquet").unlink()

    with pytest.raises(fl.FleetlearnError, match=r"_frames is damaged \(frame 0 is missing"):
        list(StepLog(tmp_path).whole())
