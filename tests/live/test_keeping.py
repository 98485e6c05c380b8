"""Nothing lost: kill -9, a disk budget, a full disk."""

import errno
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from live_fleet import OWN_POLICY, Arm, Rig, drive, events, logged, until

import fleetlearn as fl
from fleetlearn.data.journal import Journal
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.steps import Mode
from fleetlearn.live import storage


@contextmanager
def command(*words, **environment):
    line = [sys.executable, "-m", "fleetlearn", *map(str, words)]
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def address(server):
    return re.fullmatch(r"Console: (\S+)/#token=\w+\n", server.stdout.readline())[1]


def stored_moves(run, robot):
    return sum(int(steps.moved[steps.robot == robot].sum()) for steps in RunFolder(run).steps)


def has_every_tick(run):
    by_robot = pd.read_parquet(run / "log").groupby("robot").tick
    return all(ticks.tolist() == list(range(len(ticks))) for _, ticks in by_robot)


def stored_frames(run):
    """Return how many rows of frames there are, and how many of them have been blanked."""
    tables = list(Journal(RunFolder(run).views_folder).tables())
    return sum(map(len, tables)), sum(table["jpeg"].null_count for table in tables)


@pytest.fixture
def frequent_audits(monkeypatch):
    monkeypatch.setattr(storage, "_BEAT_SECONDS", 0.1)


def test_after_kill_9_clients_come_back_to_all_that_was_acknowledged(rig):
    with command(
        "serve", "--out", rig.out, "--port", 0, "--frozen", "--stall-seconds", 0
    ) as server:
        rig.url = address(server)
        stopped, free = (rig.arm(name, extras=OWN_POLICY) for name in ("stopped", "free"))
        operator = rig.operator()
        operator.take(1)
        drive(operator, lambda _: [1.0], free.is_driven(3))
        # If this server has taken the robot from a late operator, it offers it again.
        until(lambda: operator.hand_back() or free.commands[-1].mode == "policy")
        moved = sum(command.action is not None for command in free.commands)
        until(lambda: stored_moves(rig.out, 1) >= moved)
        operator.discard()
        operator.stop(0)

    until(lambda: not operator.connected)
    assert free.holds()
    assert stored_moves(rig.out, 1) >= moved
    with command("serve", "--out", rig.out, "--resume") as server:
        assert address(server) == rig.url
        free.await_mode("policy")
        until(lambda: stopped.robot.connected and operator.connected)
        assert stopped.holds()
        operator.lift(0)
        stopped.await_mode("policy")
        server.send_signal(signal.SIGTERM)
        assert "Report:" in server.stdout.read()

    assert has_every_tick(rig.out)
    assert len(events(rig.out, "discarded")) == 1
    with pytest.raises(fl.FleetlearnError, match="serve --resume"):
        fl.run(out=rig.out, resume=True)


def test_the_robot_command_joins_with_a_gymnasium_environment_and_no_jax(rig, tmp_path):
    (tmp_path / "jax.py").write_text("raise ImportError('The robot client loaded JAX.')")
    rig.serve(frozen=True)
    given = {"FLEETLEARN_TOKEN": rig.tokens.issue("robot", "pole"), "PYTHONPATH": str(tmp_path)}
    options = "--server", rig.url, "--task", "CartPole-v1", "--patience", 10
    with command("robot", *options, **given):
        operator = rig.operator()
        # Pushed one way, the pole falls within 12 steps.
        drive(operator, lambda _: 1, lambda: operator.fleet["human_steps"] > 12)
        rig.close()

    log = logged(rig.out)
    assert set(log.action[log.mode == Mode.HUMAN, 0]) == {1}
    assert log.reward[log.ends_episode][0] == 1


def test_a_fleet_with_cameras_goes_on_within_its_budget(rig, frequent_audits):
    rig.serve(frozen=True, disk_budget=2e-3, stall_seconds=0)
    frame = b"\xff\xd8\xff" + np.random.default_rng(0).bytes(200_000)

    rig.arm(extras=OWN_POLICY | {"frame": frame})

    until(lambda: stored_frames(rig.out)[1] >= 25)
    rig.close()
    assert not events(rig.out, "stopped")


def test_a_server_that_no_robot_joined_still_ends_with_a_report(rig):
    rig.serve()
    rig.close()

    summary = rig.server.conclude().summary

    assert (summary["autonomous"], summary["total_steps"]) == (None, 0)
    page = (rig.out / "report.html").read_text()
    assert "<dt>seed</dt>" in page
    assert not any(f"<dt>{name}</dt>" in page for name in ("reaction delay", "tolerance", "noise"))


def test_past_all_that_can_be_spared_the_fleet_stops_and_human_frames_stay(
    rig, monkeypatch, frequent_audits
):
    monkeypatch.setattr(storage, "_size", lambda _: 0)
    rig.serve(frozen=True, disk_budget=2e-3, stall_seconds=0)
    noise = np.random.default_rng(0).bytes
    arm = rig.arm(extras=OWN_POLICY | {"frame": b"\xff\xd8\xff" + noise(20_000)})
    operator = rig.operator()
    operator.take(0)
    drive(operator, lambda _: [1.0], arm.is_driven(5))
    operator.hand_back()
    until(lambda: stored_frames(rig.out)[0] > len(arm.driven()) + 20)

    monkeypatch.setattr(storage, "_size", lambda _: 10**9)

    assert "disk budget" in until(lambda: operator.fleet["notice"])
    assert arm.holds()
    with pytest.raises(fl.FleetlearnError, match="disk budget"):
        operator.lift()
    monkeypatch.setattr(storage, "_size", lambda _: 0)
    until(lambda: not operator.fleet["notice"])
    assert arm.holds()
    operator.lift()
    arm.await_mode("policy")
    rig.close()
    views = pd.read_parquet(rig.out / "log" / "_views")
    assert views.jpeg[views.human].notna().sum() == (logged(rig.out).mode == Mode.HUMAN).sum() > 0
    assert views.jpeg[~views.human].isna().sum() > 20


def test_a_full_disk_stops_the_fleet_and_all_come_back_once_there_is_room(rig, monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    first = Rig(rig.out)
    rig.callback(first.close)
    rig.url = first.serve(frozen=True, stall_seconds=0).url
    arm, operator = rig.arm(extras=OWN_POLICY), rig.operator()
    token = rig.tokens.issue("robot", "latecomer")
    until(lambda: stored_moves(rig.out, 0))

    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", refuse)
        assert "No space left" in until(lambda: operator.fleet["notice"])
        assert arm.holds()
        latecomer = rig.enter_context(Arm(rig.url, token, extras=OWN_POLICY))
        until(lambda: len(operator.fleet["robots"]) == 2)
        assert latecomer.holds()
        with pytest.raises(OSError, match="No space left"):
            first.close()
    rig.serve(resume=True, port=None)

    arm.await_mode("policy")
    latecomer.await_mode("policy")
    until(lambda: operator.fleet and operator.fleet["notice"] is None)
    until(lambda: stored_moves(rig.out, 1))
    rig.close()
    assert has_every_tick(rig.out)
