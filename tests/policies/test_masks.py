"""Maps round a robot: how they are stored, encoded and learned from."""

import gymnasium as gym
import jax
import numpy as np
import pytest
from tiny_runs import shrink

import fleetlearn as fl
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.policies.vision import Encoder, MaskEncoder, Sight, encoder_for
from fleetlearn.tasks.birdseye import Birdseye, Pose, observation_space


@pytest.mark.parametrize(
    ("channels", "kind"),
    [(1, Encoder), (3, Encoder), (4, Encoder), (9, Encoder), (5, MaskEncoder), (7, MaskEncoder)],
)
def test_only_what_cannot_be_a_photograph_is_taken_for_masks(channels, kind):
    assert isinstance(encoder_for((32, 32, channels), jax.random.key(0)), kind)


def test_a_shrunk_mask_keeps_the_place_of_an_edge_to_the_pixel():
    edges = np.arange(85)
    masks = np.broadcast_to((np.arange(84) < edges[:, None])[:, None, :, None], (85, 84, 84, 5))

    (small,) = Sight.of(255 * masks.reshape(85, -1).astype(np.float32), [(84, 84, 5)]).images

    assert small.shape == (85, 21, 21, 5)
    np.testing.assert_allclose(small[:, 0, :, 0].sum(axis=1) * 4 / 255, edges, atol=0.05)


class Beside(gym.Env):
    """Say how far beside its route the car has been put, to within half a metre."""

    observation_space = observation_space()
    action_space = gym.spaces.Box(-2.0, 2.0, (1,))
    view = Birdseye([[(-50, -5), (50, -5), (50, 5), (-50, 5)]], [])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.place(), {}

    def step(self, action):
        right, self.age = abs(action[0] - self.offset) < 0.5, self.age + 1
        return self.place(), right / 20, False, self.age == 20, {}

    def place(self):
        self.offset = self.np_random.uniform(-2, 2)
        return look(self.offset)


def look(offset):
    return Beside.view.observe(Pose(0, offset, 0), 0, route=[(0, 0), (50, 0)], route_width=3)


class Surveyor:
    def advise(self, scene):
        return [scene.env.offset]


def test_takeovers_teach_a_place_on_the_masks_which_the_log_keeps_small(tmp_path, without_report):
    sizes = {"robots": 4, "humans": 4, "steps": 260, "eval_episodes": 4, "curve_episodes": 0}
    method = shrink(fl.METHODS["hg-dagger"])

    summary = fl.run(
        task=Beside, supervisors=[Surveyor()], method=method, **sizes, out=tmp_path, quiet=True
    ).summary

    assert summary["autonomous"]["mean_return"] > 0.9
    log = RunFolder(tmp_path).steps
    taught = next(steps for steps in log.whole() if steps.controller[0] >= 0)
    drawn = 255 * look(taught.action[0, 0])["masks"].ravel()
    np.testing.assert_array_equal(taught.observation[0, 1:], drawn)
    stored = sum(file.stat().st_size for file in log.frames_folder.iterdir())
    assert stored / summary["total_steps"] < drawn.size / 8
