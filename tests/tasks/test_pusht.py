from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import zarr

from fleetlearn.experiment.trials import open_trials
from fleetlearn.progress import Progress
from fleetlearn.supervisors.supervisor import resolve_supervisor
from fleetlearn.tasks.pusht import TASK, PushT

DEMONSTRATIONS = Path(__file__).parents[3] / "shared/data/pusht.zarr"


class Watched(PushT):
    episodes: list

    def reset(self, **options):
        self.episodes.append([])
        self.rewards = self.episodes[-1]
        return super().reset(**options)

    def step(self, action):
        result = super().step(action)
        self.rewards.append(result[1])
        return result


def test_the_score_is_the_mean_of_each_episodes_best_reward():
    Watched.episodes = []
    chase_the_block = resolve_supervisor(lambda observation: observation[2:4].clip(0, 512))

    with open_trials(replace(TASK, make_env=Watched), 2) as trials:
        scores = trials.run([chase_the_block], episodes=6, seed=0, progress=Progress(quiet=True))

    played = [rewards for rewards in Watched.episodes if rewards]
    assert [len(rewards) for rewards in played] == [300] * 6
    assert scores["mean_best_reward"] == pytest.approx(np.mean([max(r) for r in played]))
    assert scores["mean_best_reward"] > np.mean([rewards[-1] for rewards in played])


@pytest.mark.skipif(not DEMONSTRATIONS.exists(), reason="needs the Push-T demonstrations")
def test_a_recorded_demonstration_replays():
    store, env = zarr.open_group(DEMONSTRATIONS, mode="r"), PushT()
    states, actions = store["data/state"][:60], store["data/action"][:59]
    env.reset(seed=0)
    world = env.unwrapped
    world.block.angle = states[0, 4]
    world.agent.position, world.block.position = tuple(states[0, :2]), tuple(states[0, 2:4])

    replayed = [env.step(action)[0] for action in actions]

    assert np.ptp(states[:, 2:4], axis=0).max() > 20
    np.testing.assert_allclose(replayed, states[1:], atol=2)
