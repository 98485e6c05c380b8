"""The real server and real clients: when a robot moves, and when it must not."""

import io
import itertools
import threading

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from live_fleet import LINE, OWN_POLICY, PATIENCE, after_views, drive, events, logged, until
from PIL import Image

import fleetlearn as fl
from fleetlearn.data.steps import Ending, Mode


@pytest.fixture
def rig(rig):
    rig.serve(frozen=True, stall_seconds=0)
    return rig


def test_a_robot_holds_until_its_operator_gives_input_and_waiting_is_no_label(rig):
    arm = rig.arm()
    assert arm.holds()
    operator = rig.operator()
    drive(operator, lambda _: None, after_views(5))
    assert arm.holds()

    drive(operator, lambda seen: -seen, arm.is_driven(10))
    until(arm.holds)
    rig.close()

    log = logged(rig.out)
    human = log[log.mode == Mode.HUMAN]
    assert len(human) == sum(command.action is not None for command in arm.commands) > 0
    assert set(log.mode) == {Mode.HUMAN, Mode.HOLDING}
    assert log.tick.tolist() == list(range(len(log)))
    assert set(-human.action[:, 0]) <= set(log.observation[:, 0])


def test_a_teams_own_policy_drives_until_it_asks_and_then_holds_as_nobody_is_free(rig):
    arm = rig.arm(extras=OWN_POLICY)
    assert arm.await_mode("policy").action == [0.25]

    arm.extras = OWN_POLICY | {"wants_help": True}

    assert arm.holds()
    drive(rig.operator(), lambda _: [7.0], arm.is_driven())
    assert arm.driven()[0] == [1.0]


def test_a_failed_robot_holds_until_an_operator_confirms_the_reset(rig):
    arm = rig.arm(extras=OWN_POLICY)
    arm.await_mode("policy")
    arm.to_report = {"ending": "failed", "success": False}
    arm.await_mode("waiting")
    operator = rig.operator()
    drive(operator, lambda _: [1.0], after_views(10))
    assert arm.holds()
    assert not any(command.reset for command in arm.commands)

    operator.take(0)
    operator.reset_done(0)

    arm.await_mode("policy")
    assert any(command.reset for command in arm.commands)
    rig.close()
    assert [end for end in logged(rig.out).ending if end][:2] == [Ending.FAILED, Ending.RESET]


@pytest.mark.parametrize("fault", ["break", "closed", "frozen"])
def test_an_operator_who_is_gone_leaves_the_robot_stopped_and_in_the_queue(rig, fault):
    arm, first = rig.arm(extras=OWN_POLICY), rig.operator()
    first.take(0)
    for view in first.views():
        first.drive(view, [1.0])
        if arm.driven():
            break
    second = rig.operator("second")

    if fault == "break":
        first.set_present(False)
    elif fault == "closed":
        rig.tokens.revoke("first")
    else:
        rig.drop_the_late()

    until(lambda: second.robot == 0)
    assert arm.holds()


def test_a_position_controlled_robot_does_not_jump_at_a_handover_in_either_direction(rig):
    operator, path, modes = rig.operator(), [0.9], []
    options = LINE | {"token": rig.tokens.issue("robot", "arm"), "patience": PATIENCE}
    with fl.Robot(rig.url, stop=list, hz=20, handover_speed=[4.0], **options) as robot:

        def has_reached(target):
            command = robot.ask([0.0], position=path[-1:], proposal=[0.9])
            if command.action is not None:
                path.append(float(command.action[0]))
                modes.append(command.mode)
            return len(path) > 1 and path[-1] == pytest.approx(target)

        until(lambda: has_reached(0.9))
        operator.take(0)
        has_reached(0.9)
        drive(operator, lambda _: [-0.9], lambda: has_reached(-0.9))
        operator.hand_back()
        until(lambda: has_reached(0.9))

    assert [mode for mode, _ in itertools.groupby(modes)] == ["policy", "human", "policy"]
    assert abs(np.diff(path)).max() == pytest.approx(4.0 / 20, abs=1e-6)


def test_only_an_operator_lifts_a_stop(rig):
    arms, operator = [rig.arm(name, extras=OWN_POLICY) for name in "ab"], rig.operator()

    operator.stop(0)
    assert arms[0].holds()
    arms[1].await_mode("policy")
    operator.stop()
    assert arms[1].holds()
    assert rig.arm("a", extras=OWN_POLICY).holds()
    latecomer = rig.arm("c", extras=OWN_POLICY)
    assert latecomer.holds()
    operator.lift()

    latecomer.await_mode("policy")
    assert [robot["name"] for robot in operator.fleet["robots"] if robot["stopped"]] == ["a"]
    assert "taken this name" in str(until(lambda: arms[0].error))


def test_two_operators_never_get_one_robot(rig):
    rig.arm()
    operators = [rig.operator(name) for name in ("first", "second")]
    until(lambda: any(operator.robot == 0 for operator in operators))
    other = next(operator for operator in operators if operator.robot is None)

    with pytest.raises(fl.FleetlearnError, match="has arm"):
        other.take(0)


def test_an_operator_marks_how_an_episode_ended(rig):
    arm, operator = rig.arm(extras=OWN_POLICY), rig.operator()
    arm.await_mode("policy")
    arm.next_commands()  # The server learns of a move with the step after it.

    operator.mark(0, success=True)
    arm.next_commands()
    operator.mark(0, success=False)
    until(lambda: operator.robot == 0)
    rig.close()

    ends = (log := logged(rig.out))[log.ends_episode]
    assert ends.success.tolist() == [1, 0]
    assert ends.episode.tolist() == [0, 1]
    assert len(events(rig.out, "outcome")) == 2


def test_the_log_holds_what_was_really_applied_and_the_frames(rig):
    picture = np.full((48, 64, 3), 200, np.uint8)
    arm = rig.arm(extras=OWN_POLICY | {"frame": picture})
    operator = rig.operator()
    arm.await_mode("policy")
    for _ in range(5):
        arm.to_report = {"applied_action": [0.125], "reward": 2.0}
        arm.next_commands(1)
    operator.watch(0)

    view = next(operator.views())
    rig.close()

    log = logged(rig.out)
    assert set(log.action[log.moved & (log.reward == 2), 0]) == {0.125}
    np.testing.assert_allclose(view.image, picture, atol=2)
    assert len(pd.read_parquet(rig.out / "log" / "_views")) == len(log)


def test_an_observed_picture_is_shown_only_if_there_is_no_other_camera(rig):
    space, seen = gym.spaces.Box(0, 255, (32, 32, 3), np.uint8), np.zeros((32, 32, 3), np.uint8)
    spaces, token = LINE | {"observation_space": space}, rig.tokens.issue("robot", "arm")
    with fl.Robot(rig.url, token=token, stop=list, hz=20, patience=PATIENCE, **spaces) as robot:
        robot.wait_until_connected(PATIENCE)
        robot.ask(seen)
        robot.ask(seen, frame=np.zeros((48, 48, 3), np.uint8))
        rig.operator().take(0)
        for _ in range(3):
            robot.ask(seen)
        robot.ask(seen, frame=lambda: np.zeros((64, 64, 3), np.uint8))
    rig.close()

    jpegs = pd.read_parquet(rig.out / "log" / "_views").jpeg
    assert [Image.open(io.BytesIO(jpeg)).width for jpeg in jpegs] == [32, 48, 64]


def set_off(robot, stops):
    """Get it moving. Afterwards `stops` has none from before that, and all since."""
    until(lambda: stops.clear() or robot.ask([0.0], **OWN_POLICY).action is not None)


def test_a_revoked_robot_stops_though_its_loop_is_slow(rig):
    stops, token = [], rig.tokens.issue("robot", "arm")
    with fl.Robot(rig.url, token=token, stop=lambda: stops.append(1), hz=0.01, **LINE) as robot:
        set_off(robot, stops)

        rig.tokens.revoke("arm")

        assert until(lambda: stops)


def test_a_wrappers_stop_is_the_stop_hook(rig):
    stopped = threading.Event()

    class Braked(gym.Wrapper):
        stop = staticmethod(stopped.set)

    token = rig.tokens.issue("robot", "pole")
    fl.run_robot(
        server=rig.url, task=lambda: Braked(gym.make("CartPole-v1")), token=token, until=stopped
    )

    assert stopped.is_set()


def test_a_robot_stops_by_itself_when_its_loop_hangs_or_the_server_goes(rig):
    stops = []
    token = rig.tokens.issue("robot", "arm")
    with fl.Robot(rig.url, token=token, stop=lambda: stops.append(1), hz=20, **LINE) as robot:
        set_off(robot, stops)
        until(lambda: stops)

        set_off(robot, stops)
        rig.close()
        stops.clear()
        assert robot.ask([0.0], **OWN_POLICY).action is None
        assert stops
