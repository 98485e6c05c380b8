"""The invariants of the fleet loop, read from the log of arbitrary runs."""

import math
import re
from collections import defaultdict
from itertools import groupby

import numpy as np
from fleet.scripted_fleet import FINAL, POLICY_SIGNATURE, ScriptedFleet
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fleetlearn.data.steps import NOBODY, Ending, Mode
from fleetlearn.fleet.metrics import Tally

quick = settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
ENDINGS = [Ending.NONE] * 9 + [Ending.TERMINATED, Ending.TRUNCATED, Ending.FAILED, Ending.FAILED]


def fleets(budget=None):
    return st.builds(
        ScriptedFleet,
        robots=st.integers(1, 5),
        humans=st.integers(1, 3),
        takeover_steps=st.integers(1, 5),
        reset_steps=st.integers(0, 5),
        budget=st.just(math.inf) if budget is None else budget,
        seed=st.integers(0, 2**16),
    )


def doubts(rng, count):
    return rng.random(count) * (rng.random(count) < 0.3)


def run_in_lockstep(fleet, steps=40):
    count = len(fleet.everyone)
    for _ in range(steps):
        fleet.step(doubts(fleet.rng, count), fleet.rng.choice(ENDINGS, count))
    return fleet.log


def run_out_of_order(fleet, events=300):
    """Robots go at their own speeds. People come, go, and answer late, twice or never.

    Returns the ticks at which each robot was walked out on.
    """
    rng, core = fleet.rng, fleet.core
    speeds = rng.random(len(fleet.everyone)) + 0.1
    phase = np.zeros(len(speeds), int)
    asked, accepted, deserted = [], [], defaultdict(set)
    for _ in range(events):
        due = int(rng.integers(3))
        robots = rng.permutation(np.flatnonzero((phase == due) & (rng.random(len(phase)) < speeds)))
        if due == 0:
            fleet.observe(robots, doubts(rng, len(robots)))
        elif due == 1:
            fleet.command(robots)
        else:
            fleet.record(robots, rng.choice(ENDINGS, len(robots)))
        phase[robots] = (due + 1) % 3

        person, luck = int(rng.integers(3)), rng.random()
        if luck < 0.04:
            for robot in np.flatnonzero(core.ledger.supervisor == person):
                deserted[robot].add(fleet.ticks[robot] + (phase[robot] == 2))
            # What they answered but no robot has been sent is void.
            accepted = [q for q in accepted if q[2] != person or q in fleet.executed]
            core.leave(person)
        elif luck < 0.2:
            core.join(person)
        if rng.random() < 0.8:
            fleet.allocate()
        asked += fleet.questions()
        for question in asked[-4:]:
            if rng.random() < 0.6 and fleet.answer(question):
                accepted.append((question.robot, question.tick, question.supervisor))

        busy = core.ledger.supervisor[core.ledger.supervisor != NOBODY]
        assert len(set(busy)) == len(busy), "one person has two robots"
        assert luck >= 0.04 or person not in busy, "someone who left still has a robot"

    fleet.command(np.flatnonzero(phase == 1))
    fleet.record(np.flatnonzero(phase > 0))
    assert sorted(accepted) == sorted(fleet.executed), "an accepted action was lost or repeated"
    return deserted


def stays(log, robot):
    """Yield each unbroken stay of one person with a robot, but for one that the run cut off."""
    rows = log[log.robot == robot]
    for person, group in groupby(range(len(rows)), key=lambda row: rows.watcher[row]):
        stay = list(group)
        if person != NOBODY and stay[-1] < len(rows) - 1:
            yield rows[stay]


def check_actions_match_observations(fleet):
    log = fleet.log
    np.testing.assert_array_equal(log.observation, np.column_stack([log.robot, log.tick]))
    human, alone = log[log.mode == Mode.HUMAN], log[log.mode == Mode.POLICY]
    signed = np.column_stack([human.observation, human.controller])
    np.testing.assert_array_equal(human.action, signed)
    assert sorted(map(tuple, human.action.tolist())) == sorted(fleet.executed)
    np.testing.assert_array_equal(alone.action[:, :2], alone.observation)
    assert (alone.action[:, 2] == POLICY_SIGNATURE).all()
    assert np.isnan(log.action[~log.moved]).all()
    ends = log[log.ends_episode]
    np.testing.assert_array_equal(ends.final_observation[:, 1], ends.tick + FINAL)
    assert np.isnan(log.final_observation[~log.ends_episode]).all()


@quick
@given(fleets())
def test_each_person_has_one_robot_and_each_robot_one_row(fleet):
    log = run_in_lockstep(fleet, 25)

    for tick in range(25):
        rows = log[log.tick == tick]
        people = rows.watcher[rows.watcher != NOBODY]
        assert sorted(rows.robot) == fleet.everyone.tolist()
        assert len(set(people)) == len(people)
    check_actions_match_observations(fleet)


@quick
@given(fleets(budget=st.just(math.inf) | st.integers(0, 60)))
def test_no_takeover_is_cut_short_and_resets_take_their_time(fleet):
    log, rules = run_in_lockstep(fleet), fleet.rules

    for robot in fleet.everyone:
        for stay in stays(log, robot):
            assert len(stay) >= rules.takeover_steps
            assert stay.mode[-1] != Mode.RESETTING or stay.ending[-1] == Ending.RESET
        failures = log.ending[log.robot == robot] == Ending.FAILED
        story = "".join(np.where(failures, "!", list(fleet.story(robot))))
        mended = f"!W*R{{{rules.reset_steps}}}" if rules.reset_steps else "!"
        assert re.fullmatch(f"([PH]|{mended})*(!W*R{{0,{rules.reset_steps}}})?", story)


@quick
@given(fleets())
def test_idle_time_is_the_wait_between_a_failure_and_its_reset(fleet):
    log, reset_steps = run_in_lockstep(fleet), fleet.rules.reset_steps
    tally = Tally(40, stretches=7)
    tally.add(log)

    # Only a robot that moves earns, and it earns 1, so the rest of the time it was down.
    down = len(log) - log.reward.sum()
    unfinished = fleet.core.ledger.reset_progress.sum()
    resetting = reset_steps * tally.total("hard_resets") + unfinished
    assert tally.total("reset_steps") == resetting
    assert tally.total("idle_steps") == down - resetting
    assert tally.total("human_steps") == len(fleet.executed) + resetting


@quick
@given(st.integers(1, 5), st.integers(1, 3), st.integers(0, 2**16))
def test_nobody_rests_while_a_more_urgent_robot_goes_without(robots, humans, seed):
    fleet = ScriptedFleet(robots, humans, takeover_steps=1, reset_steps=0, seed=seed)
    before = np.full(robots, NOBODY)
    for _ in range(15):
        doubt = doubts(fleet.rng, robots)
        now = fleet.step(doubt).controller

        wanted = [robot for robot in np.argsort(-doubt)[:humans] if doubt[robot] > 0]
        assert np.flatnonzero(now != NOBODY).tolist() == sorted(wanted)
        kept = (before != NOBODY) & (now != NOBODY)
        np.testing.assert_array_equal(now[kept], before[kept])
        before = now


@quick
@given(fleets(budget=st.integers(0, 40)), st.booleans())
def test_the_budget_is_never_overspent(fleet, lockstep):
    if lockstep:
        run_in_lockstep(fleet)
    else:
        run_out_of_order(fleet, 150)

    assert (fleet.log.controller != NOBODY).sum() == fleet.core.ledger.spent <= fleet.budget


@quick
@given(fleets())
def test_the_rules_hold_for_robots_out_of_order_and_people_who_leave(fleet):
    deserted = run_out_of_order(fleet)
    log, rules = fleet.log, fleet.rules

    check_actions_match_observations(fleet)
    for robot in fleet.everyone:
        rows = log[log.robot == robot]
        assert rows.tick.tolist() == list(range(len(rows)))
        for stay in stays(log, robot):
            served = (stay.controller != NOBODY).sum()
            assert served >= rules.takeover_steps or stay.tick[-1] + 1 in deserted[robot]
        for last in np.flatnonzero(rows.ending == Ending.RESET):
            reset = rows[last + 1 - rules.reset_steps : last + 1]
            assert reset.mode.tolist() == [Mode.RESETTING] * rules.reset_steps
            assert len(set(reset.controller)) == 1
        free_ends = rows.ends_episode & ((rows.ending != Ending.FAILED) | (not rules.reset_steps))
        over = free_ends | (rows.ending == Ending.RESET)
        np.testing.assert_array_equal(rows.episode, np.cumsum(over) - over)
        np.testing.assert_array_equal(rows.step[1:], np.where(over, 0, rows.step + 1)[:-1])


@quick
@given(fleets(budget=st.integers(10, 80)), st.integers(1, 12))
def test_a_restored_core_goes_on_as_the_original_does(fleet, pause):
    run_in_lockstep(fleet, pause)
    twin = ScriptedFleet(len(fleet.everyone), 0, **vars(fleet.rules), budget=fleet.budget)
    twin.core.restore(fleet.core.snapshot())
    twin.ticks, twin.broken, fleet.parts = fleet.ticks.copy(), fleet.broken.copy(), []
    for either in (fleet, twin):
        either.rng = np.random.default_rng(pause)
        for person in range(3):
            either.core.join(person)

    np.testing.assert_equal(vars(run_in_lockstep(twin, 10)), vars(run_in_lockstep(fleet, 10)))
