"""When robots move, and whose they are, on the clock of `live_bench`."""

import numpy as np
import pytest
from live_bench import PERIOD, Bench, taken

from fleetlearn.client import wire
from fleetlearn.data.standing import Standing
from fleetlearn.data.steps import Mode
from fleetlearn.errors import FleetlearnError


@pytest.mark.parametrize("fault", ["dead link", "frozen picture", "frozen camera"])
def test_a_fault_stops_the_robot_within_half_a_second_and_queues_it(bench, fault):
    seat, desk = taken(bench)
    frame = {"frame": b"\xff\xd8\xff"}
    for _ in range(5):
        bench.press(desk, 1.0)
        assert bench.step(seat, **frame) == 1.0
    began, frozen = bench.now - PERIOD, seat.sighting.tick

    while {"type": "hold"} not in seat.outbox:
        if fault != "dead link":
            bench.press(desk, 1.0, frozen)
        bench.step(seat, **({} if fault == "frozen camera" else frame))

    assert bench.now - began <= 0.5 + 1e-9
    other = bench.desk(1)
    assert [bench.step(seat) for _ in range(25)] == [None] * 25
    assert other.seat is seat


def test_a_hiccup_stops_the_robot_but_ends_no_takeover(bench):
    seat, desk = taken(bench)
    bench.press(desk, 1.0)
    assert [bench.step(seat) for _ in range(15)][-1] is None

    bench.press(desk, 1.0)

    assert bench.step(seat) == 1.0


def test_a_takeover_that_broke_off_holds_the_robot_across_a_reconnection_and_a_restart(bench):
    seat, desk = taken(bench)
    bench.press(desk, 1.0)
    bench.step(seat)
    desk.present = False

    bench.station.dismiss(seat)

    assert bench.step(bench.seat()) is None
    bench.log()
    restarted = Bench(bench.folder.path)
    assert restarted.step(restarted.seat()) is None


def test_a_silent_robot_does_not_keep_the_operator_from_the_others(bench):
    silent, other = bench.seat("silent"), bench.seat("other")
    bench.step(silent, needs_reset=True)
    desk = bench.desk()

    given = {bench.step(other, wants_help=True) or desk.seat for _ in range(80)}

    assert given >= {silent, other}


def test_a_reset_waits_for_the_stop_and_is_repeated_until_it_is_heard(bench):
    seat, desk = bench.seat(), bench.desk()
    bench.step(seat, needs_reset=True)
    bench.station.recorder.event("stopped", robot=None)
    bench.ask(desk, wire.ResetDone(robot=0))
    bench.ask(desk, wire.HandBack())
    bench.step(seat, needs_reset=True)
    bench.station.recorder.event("lifted", robot=None)

    bench.step(seat, needs_reset=True)
    bench.step(seat, needs_reset=True, late=True)

    assert bench.step(seat) == 0.25
    resets = [message["reset"] for message in seat.outbox if message["type"] == "command"]
    assert resets == [False, False, True, True, False]


def test_a_discarded_input_is_not_repeated(bench):
    seat, desk = taken(bench)
    bench.press(desk, 1.0, old := seat.sighting.tick)
    bench.step(seat)
    bench.ask(desk, wire.Discard())

    bench.press(desk, 1.0, old)

    assert bench.step(seat) is None


def test_a_success_cannot_be_marked_twice(bench):
    seat, desk = bench.seat(), bench.desk()
    for _ in range(2):
        bench.step(seat)
    bench.ask(desk, wire.Outcome(robot=0, success=True))
    for _ in range(2):
        bench.step(seat)

    with pytest.raises(FleetlearnError, match="no episode under way"):
        bench.ask(desk, wire.Outcome(robot=0, success=True))


def test_a_pin_on_a_version_that_is_lost_falls_away():
    published = [{"kind": "published", "version": version} for version in (0, 1)]
    pinned = [*published, {"kind": "pinned", "version": 0}]

    assert Standing.of(pinned).live == 0
    assert Standing.of([*pinned, {"kind": "deleted", "version": 0}]).live == 1


def test_a_picture_that_is_300_ms_old_still_drives(bench):
    seat, desk = taken(bench)
    for _ in range(7):
        bench.step(seat)
    for _ in range(20):
        bench.press(desk, 1.0, seat.sighting.tick - 5)
        assert bench.step(seat) == 1.0


def test_a_slow_robots_latest_view_stays_good(bench):
    seat, desk = taken(bench, hz=1)
    bench.send(seat)
    for tenth in range(10):
        bench.wait(0.1)
        bench.press(desk, 1.0 if tenth == 7 else None, once=tenth == 7)

    bench.send(seat)

    assert wire.numbers(seat.outbox[-1]["action"]) == 1.0


@pytest.mark.parametrize("hz", [10, 20, 50])
def test_a_watched_robot_is_shown_15_times_a_second_and_a_driven_one_at_each_step(bench, hz):
    seat, desk = bench.seat(hz=hz), bench.desk()

    def frames_and_views_in_a_second():
        counts = np.zeros(2)
        for _ in range(4 * hz):
            bench.step(seat)
            owed = [desk.is_owed_view(seat, bench.now) for _ in range(2)]
            counts += seat.outbox[-1]["wants_frame"], sum(owed)
            if desk.seat:
                bench.press(desk, 1.0)
        return counts / 4

    assert frames_and_views_in_a_second()[0] == 0
    bench.ask(desk, wire.Watch(robot=0))
    assert frames_and_views_in_a_second() == pytest.approx(min(hz, 15), abs=0.5)
    bench.ask(desk, wire.Take(robot=0))
    assert frames_and_views_in_a_second() == pytest.approx(hz)


def test_the_log_names_who_watched_unless_they_were_away(bench):
    seat, desk = bench.seat(), bench.desk(3)
    bench.step(seat)
    bench.ask(desk, wire.Watch(robot=0))
    bench.step(seat)
    desk.present = False
    bench.step(seat)

    log = bench.log()

    assert log.watcher.tolist() == [-1, 3, -1]
    assert log.controller.tolist() == [-1, -1, -1]


def test_a_press_acts_at_once_and_only_once(bench):
    seat, desk = taken(bench)
    bench.send(seat)
    waiting = len(seat.outbox)

    bench.press(desk, -1.0, once=True)
    bench.station.turn()

    assert wire.numbers(seat.outbox[waiting]["action"]) == -1.0
    assert bench.step(seat) is None


def test_a_command_that_came_late_is_logged_as_a_hold_and_costs_no_human_step(bench):
    seat, desk = taken(bench)
    for executed in (True, True, False, True):
        bench.press(desk, 1.0)
        bench.step(seat, executed=executed)

    log = bench.log()

    assert log.mode.tolist() == [Mode.POLICY, Mode.HUMAN, Mode.HOLDING, Mode.HUMAN, Mode.HOLDING]
    assert np.isnan(log.action[2, 0])
    assert bench.station.core.ledger.spent == 2


def test_a_position_is_approached_at_the_handover_speed_in_both_directions(bench):
    seat, desk = taken(bench, handover_speed=[4.0])
    path = [0.25]

    def follow(target, steps):
        for _ in range(steps):
            if desk.seat:
                bench.press(desk, target)
            path.append(bench.step(seat, position=wire.floats(path[-1:])).expected)

    follow(-0.55, 5)
    follow(0.9, 1)
    bench.ask(desk, wire.HandBack())
    follow(None, 5)

    there, back = [0.05, -0.15, -0.35, -0.55, -0.55, 0.9], [0.7, 0.5, 0.3, 0.25, 0.25]
    np.testing.assert_allclose(path[1:], there + back, atol=1e-6)
    np.testing.assert_allclose(bench.log().action[:-1, 0], path[:-1], atol=1e-6)


@pytest.mark.parametrize(
    ("path", "reward", "stalls"),
    [
        (np.arange(60.0), 0, False),
        (np.r_[np.arange(20.0), [20, 21] * 20], 0, True),
        (np.zeros(60), 0, True),
        (np.zeros(60), 1, False),
    ],
    ids=["advancing", "dithering", "stuck", "balancing for pay"],
)
def test_a_robot_that_makes_no_progress_asks(bench, path, reward, stalls):
    seat = bench.seat(stall_steps=20)

    actions = [bench.step(seat, seen, reward=reward) for seen in path]

    assert (seat.need == "stalled") == (actions[-1] is None) == stalls


def test_whatever_happens_no_robot_has_two_operators_and_no_step_is_lost(bench):
    rng = np.random.default_rng(0)
    desks, sent = [bench.desk(number) for number in range(3)], np.zeros(5, int)
    roster = bench.station.roster
    for robot in range(5):
        bench.seat(str(robot))
    for _ in range(1500):
        robot, desk, dice = rng.integers(5), desks[rng.integers(3)], rng.random()
        seat = roster.seats.get(robot) or bench.seat(str(robot))
        if dice < 0.6 and (seat.answered.is_set() or not hasattr(seat, "report")):
            bench.send(seat, wants_help=rng.random() < 0.3, executed=rng.random() < 0.9)
            sent[robot] += 1
        elif dice < 0.62:
            bench.station.dismiss(seat)
        elif dice < 0.66:
            bench.ask(desk, wire.HandBack())
        elif dice < 0.7 and not roster.desk_of(seat):
            bench.ask(desk, wire.Take(robot=int(robot)))
        elif desk.seat and desk.seat.sighting:
            bench.press(desk, 1.0)
        bench.wait(0.01)
        held = {desk.seat.robot: desk.number for desk in desks if desk.seat}
        supervisors = bench.station.core.ledger.supervisor
        assert len(held) == sum(desk.seat is not None for desk in desks)
        assert held == {r: supervisors[r] for r in np.flatnonzero(supervisors >= 0)}

    log = bench.log()

    assert [log.tick[log.robot == r].tolist() for r in range(5)] == [list(range(n)) for n in sent]
    assert set(log.action[log.mode == Mode.HUMAN, 0]) == {1.0}
    assert set(log.action[log.mode == Mode.POLICY, 0]) == {0.25}
