"""Learning while serving: new versions, pins, discards, and a learner that fails."""

import os
from dataclasses import replace
from unittest.mock import ANY

import numpy as np
import pytest
import tiny_runs
from gymnasium.spaces import Box
from lessons import LINE, rows
from live_fleet import IIFL, Fatal, drive, events, logged, until

import fleetlearn as fl
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.steps import Mode, Steps
from fleetlearn.learners.objectives import cloning
from fleetlearn.learners.transitions import Transitions
from fleetlearn.live.feed import Feed, Shares
from fleetlearn.live.learning import Job, Study
from fleetlearn.policies.span import PLAIN

CLONER = replace(tiny_runs.BC, schedule=IIFL.schedule)
HZ = 40


def verdicts(run, after=None):
    everything = RunFolder(run).events()
    since = everything[everything.index(after) if after else 0 :]
    return sum(event["kind"] in ("published", "rejected") for event in since)


def teach(rig, arm, operator, action, done):
    """Give one action until `done`, in lessons that each wait for the learner's verdict."""

    def lesson():
        before = verdicts(rig.out)
        operator.take(0)
        # The first must be sure to hold enough steps out.
        drive(operator, lambda _: [action], arm.is_driven(40 if arm.driven() else 120))
        until(lambda: verdicts(rig.out) > before, seconds=600)
        return done()

    until(lesson, seconds=900)


def test_a_lesson_goes_live_and_a_discarded_one_leaves_the_policy_but_not_the_log(rig):
    rig.serve(method=CLONER, stall_seconds=0)
    arm, operator = rig.arm(hz=HZ), rig.operator()
    teach(rig, arm, operator, 0.6, lambda: events(rig.out, "published"))
    until(lambda: operator.fleet["live"] is not None)
    operator.hand_back()
    assert arm.await_mode("policy").action == pytest.approx(0.6, abs=0.1)
    sound = operator.fleet["live"]
    teach(rig, arm, operator, -0.9, lambda: fl.load_policy(rig.out).act([0.0]) < 0.3)

    operator.discard()

    after = len(events(rig.out, "published"))
    assert sound <= operator.fleet["versions"][-1]["version"] < after
    until(lambda: operator.fleet["live"] is not None)
    operator.hand_back()
    assert arm.await_mode("policy").action == pytest.approx(0.6, abs=0.1)
    (discard,) = events(rig.out, "discarded")
    fed = Steps.concatenate(list(Feed(RunFolder(rig.out), Shares(own=0), PLAIN, LINE).read()))
    assert not ((discard["first_tick"] <= fed.tick) & (fed.tick <= discard["last_tick"])).any()
    assert np.float32(-0.9) in logged(rig.out).action
    until(lambda: verdicts(rig.out, after=discard), seconds=600)
    assert fl.load_policy(rig.out).act([0.0]) == pytest.approx(0.6, abs=0.1)


def test_a_learner_that_dies_is_replaced_and_a_pinned_version_stays_live(rig, tmp_path):
    rig.serve(method=replace(CLONER, objective=Fatal(str(tmp_path / "died"), os.getpid())))
    arm, operator = rig.arm(hz=HZ), rig.operator()
    teach(rig, arm, operator, 0.6, lambda: len(events(rig.out, "published")) >= 2)
    assert (tmp_path / "died").exists()
    assert arm.error is None
    assert len(events(rig.out, "joined")) == 2

    operator.roll_back()

    pinned = operator.fleet["pinned"]
    teach(rig, arm, operator, 0.6, lambda: len(events(rig.out, "published")) > pinned + 2)
    until(lambda: logged(rig.out).policy_version[-1] == operator.fleet["live"] == pinned)
    assert fl.load_policy(rig.out).version == pinned
    with pytest.raises(fl.FleetlearnError, match="no version 999"):
        operator.pin(999)
    operator.pin(None)
    until(lambda: logged(rig.out).policy_version[-1] > pinned + 1)


def study(folder, actions, method=CLONER, **changes):
    """Put these human actions in the log, and start a learner on it in this process."""
    # An action that equals the observation would be known without any training.
    append(folder, -actions, actions)
    job = {"seed": 0, "horizon": 1, "next_version": 0, "to_beat": None, "interval": 0}
    job |= {"run": folder, "method": method, "spaces": LINE, "memory": 10**9} | changes
    return (news for news in Study(Job(**job)).pursue() if news["kind"] != "training")


def append(folder, observations, actions, **columns):
    log = RunFolder(folder).steps
    ticks = sum(map(len, log)) + np.arange(len(actions))
    with log:
        log.append(rows(observations, actions, tick=ticks, step=ticks, **columns), {})


def test_a_version_that_is_worse_on_held_out_steps_is_not_offered(tmp_path):
    def contrary(network, observation, action, key):
        return cloning(network, observation, -action, key)

    actions = np.random.default_rng(0).uniform(-1, 1, 500)

    news = next(study(tmp_path, actions, replace(CLONER, objective=contrary)))

    assert news["kind"] == "rejected"
    assert news["error"] == pytest.approx(1.0, abs=0.2)
    assert news["to_beat"] == pytest.approx(0.5, abs=0.1)
    assert not (tmp_path / "policies").exists()


def test_short_of_memory_the_learner_keeps_a_sample_of_the_whole_run(tmp_path):
    actions = np.linspace(-0.9, 0.9, 20_000)

    news = next(study(tmp_path, actions, memory=104 * 3000))

    assert 1000 < news["labels"] <= 3000
    assert news["error"] < 0.05


def test_no_transition_crosses_a_step_that_was_held_out_or_discarded(tmp_path):
    count = 400
    numbers = np.arange(count)
    append(tmp_path, numbers, numbers, mode=np.where(numbers % 50 < 30, Mode.HUMAN, 0))
    discard = {"robot": 0, "first_tick": 100, "last_tick": 129, "first_version": 0}
    (folder := RunFolder(tmp_path)).record_event(0, "discarded", **discard)
    feed, data = Feed(folder, Shares(), PLAIN, LINE), Transitions(LINE)

    for steps in feed.read():
        data.add(steps)

    batch = data.gather(data.pool("any").since(0))
    aside = {row.observation[0] for row in feed.held_out}
    assert (batch.next_observation.numbers == batch.observation.numbers + 1).all()
    assert 10 < len(aside) < 40
    assert set(data.observations.numbers[:, 0]) == set(range(count)) - aside - set(range(100, 130))


def test_a_run_starts_from_a_policy_and_ends_with_a_row_of_results(rig, maze_run):
    server = rig.serve(
        task="maze",
        policy=maze_run.path,
        robots=2,
        hz=50,
        steps=1,
        eval_episodes=4,
        method=tiny_runs.IIFL,
        frozen=True,
    )

    server.wait()
    rig.close()
    summary = server.conclude().summary

    taught = maze_run.summary["demonstration_steps"] + maze_run.summary["human_steps"]
    assert summary["demonstration_steps"] == taught
    assert summary["autonomous"] == maze_run.summary["autonomous"] | {"action_change": ANY}
    assert set(summary) == set(maze_run.summary)
    assert fl.evaluate(rig.out, quiet=True) == summary["autonomous"]


def test_where_people_take_over_an_untrained_policy_drives_only_simulated_robots(rig):
    method = tiny_runs.shrink(fl.METHODS["hg-dagger"])
    rig.serve(task="two-routes", method=method, robots=1, eval_episodes=3)
    square = {name: Box(-1, 1, (2,)) for name in ("observation_space", "action_space")}
    token = rig.tokens.issue("robot", "real")
    with fl.Robot(rig.url, token=token, stop=list, hz=10, **square) as real:
        until(lambda: real.ask([0, 0]) and list(RunFolder(rig.out).steps))

        until(lambda: real.ask([0, 0]) and Mode.POLICY in logged(rig.out).mode)

        assert [real.ask([0, 0]).action for _ in range(5)] == [None] * 5
    rig.close()
    assert rig.server.conclude().summary["autonomous"]["episodes"] == 3
