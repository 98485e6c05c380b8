"""Cells on a real server, with pushes that outlast the timers meant for quick robots."""

import signal
import threading
import time
from collections import Counter
from dataclasses import replace

import cell_fleet
import numpy as np
import pytest
from live_fleet import LINE, PATIENCE, logged, until

import fleetlearn as fl
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.steps import Ending, Mode, Steps
from fleetlearn.robots.controls import Controls
from fleetlearn.tasks.block_push import TASK
from fleetlearn.tasks.block_push.contact import Cube


@pytest.fixture
def join(rig, monkeypatch):
    """Run a cell as `fleetlearn robot` does, and return an operator who has it."""
    # A starved link would rightly stop a push, which is not what these tests are about.
    monkeypatch.setattr("fleetlearn.client.wire.SILENCE_SECONDS", PATIENCE)
    monkeypatch.setattr("fleetlearn.live.desk.INPUT_SECONDS", 5.0)

    def start(cell):
        rig.serve(frozen=True)
        ending, token = threading.Event(), rig.tokens.issue("robot", "cell")
        options = {"server": rig.url, "token": token, "patience": 10, "until": ending}
        thread = threading.Thread(target=fl.run_robot, kwargs=options | {"task": lambda: cell})
        thread.start()
        rig.callback(thread.join)
        rig.callback(ending.set)
        return rig.operator()

    return start


def push_until(operator, done, action=(0, 0.3)):
    def attempt():
        view = next(operator.views(timeout=0.1), None)
        if view and not done():
            operator.drive(view, action, once=True)
        return done()

    until(attempt)


def has_failed(operator):
    return operator.fleet["robots"][0]["failed"]


def test_the_example_has_the_controls_of_block_push():
    ours = Controls.load(cell_fleet.CONTROLS)

    assert ours.aim.reach == pytest.approx(TASK.controls.aim.reach, rel=1e-3)
    same = {"aim": replace(TASK.controls.aim, reach=ours.aim.reach), "hint": ours.hint, "hz": None}
    assert ours.to_json() == replace(TASK.controls, **same).to_json()


def test_a_click_during_a_push_is_not_carried_out_after_it(rig):
    rig.serve(frozen=True)
    token, operator = rig.tokens.issue("robot", "arm"), rig.operator()
    options = {"token": token, "stop": lambda: None, "hz": 0.05, "patience": PATIENCE}
    with fl.Robot(rig.url, **LINE, **options) as robot:

        def click_and_ask():
            if view := next(operator.views(timeout=0.1), None):
                operator.drive(view, [1], once=True)
            return robot.ask(np.zeros(1)).action is not None

        until(click_and_ask)
        operator.drive(next(operator.views(timeout=PATIENCE)), [-1], once=True)
        operator.watch(None)  # Its ack follows the click.
        time.sleep(0.3)
        robot.report()

        assert [robot.ask(np.zeros(1)).action for _ in range(2)] == [None, None]


def test_a_slow_robot_that_holds_does_not_wait_out_its_period(rig):
    rig.serve(frozen=True)

    assert rig.arm(hz=0.01).holds()


def test_an_operators_stop_breaks_off_a_push_and_the_parking_after_it(open_cell, join):
    cell, arm, _ = open_cell(push_seconds=100)
    arm.haste = 0.03
    operator = join(cell)
    push_until(operator, arm.started.is_set)
    until(lambda: arm._pose.y < 0.29)

    operator.stop(0)
    until(lambda: has_failed(operator))

    assert "was stopped" in cell.fault
    assert not arm._path
    arm.haste = 0
    operator.lift(0)
    operator.reset_done(0)
    until(lambda: arm._path)

    operator.stop(0)

    until(lambda: not arm._path, 60)  # Sooner than the arm's own deadline.


def test_a_fault_holds_the_cell_until_it_is_mended_and_an_operator_confirms(open_cell, join, rig):
    cell, arm, _ = open_cell(push_seconds=2)
    operator = join(cell)
    until(lambda: operator.robot == 0)
    arm.cube = None

    push_until(operator, lambda: has_failed(operator))
    assert "lost" in cell.fault

    # With nobody trying a push, the server hears of a fault that a reset has found.
    arm.cube = Cube(0.9 + 0j, 0)
    operator.reset_done(0)
    until(lambda: "boundary" in cell.fault and (logged(rig.out).ending != Ending.NONE).sum() == 2)
    until(lambda: has_failed(operator))
    assert not arm.paths

    arm.cube = Cube(0.62 + 0j, 0)
    operator.reset_done(0)
    push_until(operator, arm.started.is_set)


def test_a_cell_that_starts_away_from_its_park_asks_before_it_moves(open_cell, join):
    cell, arm, _ = open_cell()
    arm._pose = arm._pose._replace(y=0.2)
    operator = join(cell)

    until(lambda: operator.fleet["robots"] and has_failed(operator))

    assert not arm.paths
    operator.reset_done(0)
    until(lambda: not has_failed(operator))
    assert len(arm.paths) == 1


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_robot_whose_process_is_ended_stops_its_arm_first(rig, open_cell, ending):
    cell, arm, _ = open_cell(push_seconds=100)
    cell.reset()
    arm.haste = 0
    rig.serve(frozen=True)
    options = {"token": rig.tokens.issue("robot", "cell"), "stop": cell.stop, "hz": 0.01}
    rig.callback(signal.signal, ending, signal.signal(ending, signal.SIG_DFL))

    def end_in_mid_push():
        until(arm.started.is_set)
        if callable(signal.getsignal(ending)):  # Or it would end pytest.
            signal.pthread_kill(threading.main_thread().ident, ending)
        else:
            cell.stop()

    threading.Thread(target=end_in_mid_push, daemon=True).start()
    with pytest.raises(KeyboardInterrupt), fl.Robot(rig.url, **LINE, **options):
        cell.step(np.array([0.0, 1.0]))

    assert not arm.is_moving()
    assert signal.getsignal(ending) is signal.SIG_DFL


def test_four_cell_processes_share_two_operators(rig):
    server = rig.serve(frozen=True, controls=cell_fleet.CONTROLS)
    cells = [rig.enter_context(cell_fleet.cell_process(server, name)) for name in cell_fleet.CELLS]
    for name in cell_fleet.OPERATORS:
        rig.enter_context(cell_fleet.scripted_operator(server, name))

    def whole_pushes():
        assert all(cell.poll() is None for cell in cells)
        if not list(RunFolder(rig.out).steps):
            return None
        log = logged(rig.out)
        pushes = log[(log.mode == Mode.HUMAN) & (log.ending != Ending.FAILED)]
        return (len(set(pushes.robot)), len(set(pushes.controller))) == (4, 2)

    until(whole_pushes)
    rig.close()

    log, turns = Steps.concatenate(list(RunFolder(rig.out).steps.whole())), Counter()
    assert not (log.mode == Mode.POLICY).any()
    for push in np.flatnonzero((log.mode == Mode.HUMAN) & (log.ending == Ending.NONE)):
        following = (log.robot == log.robot[push]) & (log.tick == log.tick[push] + 1)
        for after in log.observation[following]:
            before, action = cube_in(log.observation[push]), complex(*log.action[push])
            assert abs(cube_in(after) - before - 0.3 * action) < 0.08
            turns[log.controller[push]] += (action / before).imag
    assert min(turns.values()) < 0 < max(turns.values())


def cube_in(observation):
    image = observation.reshape(64, 64, 3)
    row, column = np.argwhere(image[..., 2] > 2 * image[..., 0] + 30).mean(axis=0)
    return complex(column - 31.5, 31.5 - row) * 2.16 / 64
