"""A simulated person beside a policy whose mistakes are scripted."""

import numpy as np
import pytest
from tiny_runs import SHORT, Dials, Lapsing, assert_same_run, read_log, shrink, turn_dials

import fleetlearn as fl
from fleetlearn.data.steps import NOBODY, Mode, Steps
from fleetlearn.experiment.lockstep import Lockstep
from fleetlearn.fleet.core import Proposal, Rules
from fleetlearn.robots.gym_robots import GymRobots
from fleetlearn.supervisors.person import Person, Watch
from fleetlearn.supervisors.supervisor import Scene, resolve_supervisor

RIGHT, OTHER_WAY, WRONG = [11.0, -0.2], [13.0, -0.2], [12.0, -0.1]
PERSON = Person(delay_steps=3, tolerance=0.25)


class LongDials(Dials):
    def step(self, action):
        *result, _, info = super().step(action)
        return *result, self.age >= 30, info


def watched(script, supervisors=(lambda _: RIGHT,), robots=1, humans=1, allowance=np.inf):
    """Return the log of robots whose policy proposes each of `script` in turn."""
    fleet, people = GymRobots(LongDials, robots), [resolve_supervisor(s) for s in supervisors]
    rules = Rules(takeover_steps=2)
    driver = Lockstep(fleet, robots, rules=rules, seed_of=max, people=people[:1] * humans)
    watch, log = Watch(PERSON, people, fleet.spaces, humans), []
    for action in script:
        proposed = np.tile(np.float32(action), (robots, 1))
        driver.start_episodes(driver.everyone)
        driver.core.observe(driver.everyone, driver.observations, Proposal(proposed))
        watch.look(driver.core, proposed, driver.scene, allowance)
        driver.core.allocate(np.random.default_rng(0), allowance)
        log.append(driver.act(driver.everyone))
    return Steps.concatenate(log)


def test_the_policy_drives_through_the_delay_and_gets_the_controls_back():
    log = watched([RIGHT] * 2 + [WRONG] * 8 + [RIGHT] * 6)

    assert np.flatnonzero(log.mode == Mode.HUMAN).tolist() == list(range(2 + 3, 10 + 2))
    np.testing.assert_allclose(log.action[2:5], [WRONG] * 3)
    np.testing.assert_allclose(log.action[5:12], [RIGHT] * 7)


def test_a_takeover_that_was_decided_comes_even_if_the_mistake_has_passed():
    assert (watched([WRONG] + [RIGHT] * 9).mode == Mode.HUMAN).tolist() == [0] * 3 + [1] * 3 + [
        0
    ] * 4


def test_a_mistake_on_an_episodes_last_step_does_not_follow_into_the_next():
    assert (watched([RIGHT] * 29 + [WRONG] + [RIGHT] * 6).mode == Mode.POLICY).all()


class Coin:
    def advise(self, scene):
        return [RIGHT, OTHER_WAY][scene.rng.integers(2)]


class Easygoing(Coin):
    def objects(self, scene, action):
        return action[0] < 11


@pytest.mark.parametrize(
    ("supervisors", "takes_over"),
    [
        ([lambda _: RIGHT], True),
        ([lambda _: RIGHT, lambda _: OTHER_WAY], False),
        ([lambda _: [12.6, -0.22]], False),
        ([Coin()], False),
        ([Easygoing()], False),
    ],
)
def test_another_valid_way_is_no_reason_to_take_over(supervisors, takes_over):
    assert (watched([OTHER_WAY] * 12, supervisors).mode == Mode.HUMAN).any() == takes_over


def test_each_person_watches_one_robot_at_a_time_and_all_get_a_turn():
    log = watched(([WRONG] * 4 + [RIGHT] * 26) * 4, robots=5, humans=2)

    watchers = np.sort(log.watcher.reshape(-1, 5), axis=1)
    assert (watchers == [NOBODY] * 3 + [0, 1]).all()
    assert set(log.robot[log.mode == Mode.HUMAN]) == set(range(5))
    assert (log.controller == np.where(log.mode == Mode.HUMAN, log.watcher, NOBODY)).all()


def test_people_keep_within_the_budget():
    assert (
        15
        <= (watched([WRONG] * 60, robots=3, humans=3, allowance=25).mode == Mode.HUMAN).sum()
        <= 25
    )


def test_noise_has_its_stated_size_and_halves_with_practice():
    spaces = GymRobots(Dials, 1).spaces
    learner = Person(delay_steps=0, tolerance=0, noise=0.2, practice_steps=100)
    hands = learner.hands(resolve_supervisor(lambda _: [12, -0.2]), spaces)

    for tick, share in [(0, 0.2), (200, 0.05)]:
        place = {"observation": None, "env": None, "robot": 0, "episode": 0, "episode_seed": 0}
        actions = [hands.ask(Scene(**place, step=step, tick=tick), spaces) for step in range(1000)]
        np.testing.assert_allclose(np.std(actions, axis=0), share * np.array([2, 0.1]), rtol=0.1)


@pytest.mark.parametrize("name", ["faithdail", "pvp"])
def test_a_watched_run_resumes_to_the_same_result(name, tmp_path, without_report):
    task = fl.Task(name="dials", make_env=Dials, replayable=True)
    options = SHORT | {"steps": 200, "humans": 2, "demonstrations": 1, "noise": 0.1, "quiet": True}
    options |= {"task": task, "method": shrink(fl.METHODS[name])}
    steady = Lapsing(at=np.inf)
    fl.run(**options, supervisors=[steady], out=tmp_path / "whole")

    with pytest.raises(fl.FleetlearnError, match="ZeroDivisionError"):
        fl.run(**options, supervisors=[Lapsing(at=steady.calls * 0.6)], out=tmp_path / "broken")
    assert 64 < read_log(tmp_path / "broken")["tick"].max() < 199
    fl.run(**options, supervisors=[steady], out=tmp_path / "broken", resume=True)

    assert_same_run(tmp_path / "whole", tmp_path / "broken")


class Breaking(Dials):
    def step(self, action):
        return *super().step(action)[:4], {"needs_reset": self.age == 7}


def test_a_hard_reset_leads_to_no_takeover(tmp_path, without_report):
    options = {"task": Breaking, "supervisors": [turn_dials], "robots": 1, "steps": 36}
    method = shrink(fl.METHODS["hg-dagger"])

    with pytest.raises(fl.FleetlearnError, match="without a single label"):
        fl.run(**options, method=method, tolerance=2, out=tmp_path, quiet=True)

    assert read_log(tmp_path)["mode"].tolist() == (["policy"] * 7 + ["resetting"] * 5) * 3


def test_a_budget_below_one_takeover_is_refused(tmp_path):
    with pytest.raises(fl.FleetlearnError, match="--human-budget to at least 9"):
        fl.run(task="maze", method="hg-dagger", human_budget=8, out=tmp_path)
