"""Short runs of the core, worked out by hand."""

import numpy as np
import pytest
from fleet.scripted_fleet import ScriptedFleet

from fleetlearn.data.step_tables import to_arrow
from fleetlearn.data.steps import NOBODY, Ending, Mode
from fleetlearn.fleet.core import Proposal
from fleetlearn.robots.batch import Outcome

ONLY = np.array([0])


def run(fleet, steps, uncertainty=0.0):
    for _ in range(steps):
        fleet.step(uncertainty)


def test_a_takeover_carries_across_the_end_of_an_episode():
    fleet = ScriptedFleet(1, 1, takeover_steps=4)
    fleet.step(1.0)
    fleet.step(ending=Ending.TERMINATED)
    run(fleet, 3)

    assert fleet.story(0) == "HHHHP"
    assert fleet.log.episode.tolist() == [0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("takeover_steps", "reset_steps", "story"),
    [(5, 2, "PRRHHHP"), (2, 4, "PRRRRPP"), (3, 3, "PRRRPPP"), (3, 0, "PPPPPPP")],
)
def test_reset_steps_count_toward_the_takeover(takeover_steps, reset_steps, story):
    fleet = ScriptedFleet(1, 1, takeover_steps=takeover_steps, reset_steps=reset_steps)
    fleet.step(ending=Ending.FAILED)
    run(fleet, 6)

    assert fleet.story(0) == story


def test_a_more_urgent_robot_waits_for_the_takeover_to_end():
    fleet = ScriptedFleet(2, 1, takeover_steps=3)
    fleet.step([1.0, 0.0])
    run(fleet, 4, [1.0, 9.0])

    assert [fleet.story(0), fleet.story(1)] == ["HHHPP", "PPPHH"]


def test_ties_are_broken_evenly():
    fleet = ScriptedFleet(3, 1, takeover_steps=1)
    run(fleet, 300, 1.0)

    # Each count is Binomial(300, 1/3), whose deviation is 8.
    assert all(70 < fleet.story(robot).count("H") < 130 for robot in range(3))


def test_someone_else_takes_over_in_full_from_a_supervisor_who_leaves():
    fleet = ScriptedFleet(1, 2, takeover_steps=3)
    leaver = fleet.step(1.0).controller[0]
    fleet.core.leave(leaver)
    fleet.step(1.0)
    run(fleet, 3)

    assert fleet.log.controller.tolist() == [leaver, *[1 - leaver] * 3, NOBODY]


def test_a_reset_that_was_walked_out_on_starts_again():
    fleet = ScriptedFleet(1, 1, takeover_steps=1, reset_steps=3)
    fleet.step(ending=Ending.FAILED)
    run(fleet, 2)
    fleet.core.leave(0)
    run(fleet, 2)
    fleet.core.join(0)
    run(fleet, 4)

    assert fleet.story(0) == "PRRWWRRRP"


def test_a_robot_whose_reset_is_in_its_last_step_draws_no_second_supervisor():
    fleet = ScriptedFleet(1, 1, takeover_steps=3, reset_steps=1)
    fleet.step(ending=Ending.FAILED)
    fleet.observe(ONLY)
    fleet.allocate()
    fleet.command(ONLY)
    fleet.core.leave(0)
    fleet.core.join(1)
    fleet.allocate()
    fleet.record(ONLY)
    fleet.step()

    assert fleet.story(0) == "PRP"


def test_a_robot_holds_for_a_silent_supervisor_and_drops_the_late_answer():
    fleet = ScriptedFleet(1, 1, takeover_steps=2)
    fleet.observe(ONLY, 1.0)
    fleet.allocate()
    [late] = fleet.questions()
    _, action = fleet.command(ONLY)
    held = fleet.record(ONLY)
    fleet.observe(ONLY)
    [current] = fleet.questions()

    assert np.isnan(action).all()
    assert (held.mode[0], held.controller[0], held.watcher[0]) == (Mode.HOLDING, NOBODY, 0)
    attempts = [late, current._replace(supervisor=1), current, current]
    assert [fleet.answer(question) for question in attempts] == [False, False, True, False]


def test_a_robot_with_no_policy_and_no_help_holds():
    core = ScriptedFleet(1, 0).core
    core.observe(ONLY, np.zeros((1, 2)), Proposal())

    assert core.command(ONLY).mode.tolist() == [Mode.HOLDING]


def test_a_person_may_take_only_a_free_robot_and_only_one():
    core = ScriptedFleet(2, 2).core

    assert core.assign(supervisor=0, robot=0)
    assert core.assign(supervisor=0, robot=0)
    assert not core.assign(supervisor=0, robot=1)
    assert not core.assign(supervisor=1, robot=0)
    assert not core.assign(supervisor=5, robot=1)
    assert core.ledger.supervisor.tolist() == [0, NOBODY]


def test_a_request_outlives_a_report_with_fewer_classes_of_priority():
    fleet = ScriptedFleet(2, 1)
    fleet.observe([0], 1.0)
    fleet.core.observe(np.array([1]), np.zeros((1, 2)), Proposal(), np.zeros((1, 1)))
    fleet.allocate()

    assert [question.robot for question in fleet.questions()] == [0]


@pytest.mark.parametrize("reset_steps", [0, 1, 4])
def test_a_budget_is_spent_but_for_less_than_one_takeover(reset_steps):
    fleet = ScriptedFleet(4, 2, takeover_steps=3, reset_steps=reset_steps, budget=30)
    run(fleet, 40, 1.0)

    assert 30 - (3 + reset_steps) < fleet.core.ledger.spent <= 30


def test_the_log_holds_what_the_robot_really_did():
    fleet = ScriptedFleet(1, 0)
    fleet.observe(ONLY)
    fleet.command(ONLY)
    outcome = Outcome.uneventful(np.zeros((1, 2)), 3)
    outcome.applied_action[:] = [1, 2, 3]
    steps = fleet.core.record(ONLY, outcome, 0.0)

    assert steps.action.tolist() == fleet.core.ledger.last_action.tolist() == [[1, 2, 3]]
    assert steps.proposed_action.tolist() == [[0, 0, -7]]


def test_a_failed_robot_earns_and_does_nothing_whatever_it_reports():
    fleet = ScriptedFleet(1, 0)
    fleet.step(ending=Ending.FAILED)
    fleet.observe(ONLY)
    fleet.command(ONLY)
    outcome = Outcome.uneventful(np.zeros((1, 2)), 3)
    outcome.reward[:], outcome.ending[:], outcome.applied_action[:] = 5, Ending.FAILED, 0
    steps = fleet.core.record(ONLY, outcome, 0.0)

    assert (steps.mode[0], steps.reward[0], steps.ending[0]) == (Mode.WAITING, 0, Ending.NONE)
    assert np.isnan(steps.action).all()


def test_the_columns_have_the_same_types_whatever_a_robot_reports():
    fleet, schemas = ScriptedFleet(1, 0), []
    for dtype, time in ((np.float32, 0.5), (np.float64, 1)):
        fleet.observe(ONLY)
        fleet.command(ONLY)
        plain = Outcome.uneventful(np.zeros((1, 2)), 3)
        outcome = Outcome(**{name: column.astype(dtype) for name, column in vars(plain).items()})
        schemas.append(to_arrow(fleet.core.record(ONLY, outcome, time)).schema)

    assert schemas[0] == schemas[1]


def test_an_event_out_of_turn_is_refused_and_changes_nothing():
    fleet = ScriptedFleet(2, 0)
    fleet.observe([1])

    with pytest.raises(ValueError, match=r"Robots \[0\] are not observed"):
        fleet.command([0, 1])
    assert fleet.command([1])[0].tolist() == [Mode.POLICY]


@pytest.mark.parametrize("budget", range(12))
def test_steps_promised_to_one_robot_are_not_promised_to_another(budget):
    fleet = ScriptedFleet(2, 2, takeover_steps=5, reset_steps=0, budget=budget)
    fleet.step([1.0, 0.0])
    fleet.step([0.0, 1.0])
    run(fleet, 5)

    assert (fleet.log.controller != NOBODY).sum() == budget // 5 * 5


def test_a_supervisor_is_not_moved_on_before_their_robot_reports_again():
    fleet = ScriptedFleet(2, 1, takeover_steps=1)
    fleet.step([1.0, 0.0])
    fleet.observe([1], 2.0)
    fleet.allocate()
    fleet.observe([0], 3.0)
    fleet.allocate()

    assert [question.robot for question in fleet.questions()] == [0]
