from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import tiny_runs
from tiny_runs import BC, IIFL, SHORT, Dials, read_log, turn_dials

import fleetlearn as fl
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.report.digest import HELD, Digest
from fleetlearn.tasks import maze
from fleetlearn.tasks.classic_control import balance_cart_pole

pytestmark = pytest.mark.usefixtures("without_report")


@pytest.mark.parametrize(
    ("task", "supervisor"),
    [
        (Dials, turn_dials),
        (tiny_runs.Cards, tiny_runs.answer_card),
        (tiny_runs.Signals, tiny_runs.obey_signal),
    ],
)
def test_each_kind_of_space_is_learned_and_deployed_in_its_own_units(task, supervisor, tmp_path):
    result = fl.run(task=task, supervisors=[supervisor], method=IIFL, **SHORT, out=tmp_path)

    # Of 10 rewards in an episode, chance earns at most a third.
    assert result.summary["autonomous"]["mean_return"] >= 8
    assert result.summary["autonomous"]["success_rate"] is None
    env, policy = task(), fl.load_policy(tmp_path)
    observations = [env.reset(seed=seed)[0] for seed in range(4)]
    assert all(env.action_space.contains(a) for a in policy.decide(observations).action)
    rewards = []
    for seed in range(20):
        policy.reset()
        rewards.append(env.step(policy.act(env.reset(seed=seed)[0]))[1])
    assert np.mean(rewards) >= 0.75


def test_without_demonstrations_robots_hold_still_until_there_is_a_policy(tmp_path):
    options = SHORT | {"demonstrations": 0, "steps": 80}

    result = fl.run(task=Dials, supervisors=turn_dials, method=IIFL, **options, out=tmp_path)

    log = read_log(tmp_path)
    untaught = log.policy_version.isna()
    assert set(log["mode"][untaught]) == {"human", "holding"}
    assert "policy" in set(log["mode"][~untaught])
    assert result.summary["demonstration_steps"] == 0
    assert result.summary["autonomous"]["mean_return"] >= 5
    timeline = Digest(RunFolder(tmp_path)).timeline
    assert (timeline == HELD).sum() == (log["mode"] == "holding").sum()
    assert "return alone" in fl.write_report(tmp_path).read_text()


def test_a_gymnasium_id_is_run_and_found_again_by_eval(tmp_path):
    options = SHORT | {"demonstrations": 1, "eval_episodes": 2}

    result = fl.run(
        task="CartPole-v1", supervisors=[balance_cart_pole], method=BC, **options, out=tmp_path
    )

    assert result.summary["demonstration_steps"] == gym.spec("CartPole-v1").max_episode_steps
    assert fl.evaluate(tmp_path) == result.summary["autonomous"]


def test_each_supervisor_demonstrates_and_is_logged_with_their_own_actions(tmp_path):
    people = [lambda _: [10, -0.25], lambda _: [14, -0.125]]

    fl.run(task=Dials, supervisors=people, method=BC, **SHORT, out=tmp_path)

    shown = read_log(tmp_path, "demonstrations")
    for number, person in enumerate(people):
        assert np.stack(shown.action[shown.controller == number]).tolist() == [person(None)] * 80


def test_a_task_brings_its_supervisors_and_defaults(tmp_path):
    task = fl.Task(name="dials", make_env=Dials, supervisors=[turn_dials], protocol=SHORT)

    result = fl.run(task=task, method=BC, steps=7, out=tmp_path)

    assert result.summary["total_steps"] == SHORT["robots"] * 7


@pytest.mark.parametrize(
    ("task", "complaint"),
    [
        (Dials(), "function that takes no argument"),
        (replace(maze.WINDY, make_env=Dials), "Give yours another name"),
        (replace(maze.WINDY, protocol={"step": 5}), "Did you mean steps"),
    ],
)
def test_what_is_no_task_is_refused(task, complaint, tmp_path):
    with pytest.raises(fl.FleetlearnError, match=complaint):
        fl.run(task=task, supervisors=[turn_dials], out=tmp_path)
