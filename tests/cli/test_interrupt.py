"""Real signals, sent to a real process."""

import gc
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import tiny_runs

from fleetlearn.cli.demo import Demo
from fleetlearn.data.run_folder import RunFolder


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def logged_steps(run):
    return sum(len(steps) for steps in RunFolder(run).steps) // tiny_runs.MAZE["robots"]


@pytest.fixture
def stalled(in_own_folder, without_report):
    """A `fleetlearn run` in the maze that hangs in mid-episode, between two trainings."""
    options = tiny_runs.MAZE | {"method": "tiny_runs:STALLING", "out": "run"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    variables = {"STALL_MARKER": "stalled", "PYTHONPATH": str(Path(tiny_runs.__file__).parent)}
    # A shell's background job ignores Ctrl-C, and a child would inherit that.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    command = [sys.executable, "-m", "fleetlearn", "run", *flags]
    process = subprocess.Popen(
        command, env=os.environ | variables, stderr=subprocess.PIPE, text=True
    )
    signal.signal(signal.SIGINT, usual)
    with process:
        try:
            wait_until(Path("stalled").exists, process)
            yield process
        finally:
            process.kill()


def test_ctrl_c_keeps_every_step_and_resumes_exactly(stalled, cli, maze_run):
    stalled.send_signal(signal.SIGINT)
    error = stalled.communicate()[1]

    assert stalled.returncode == 130
    assert "--resume" in error
    assert "Traceback" not in error
    assert tiny_runs.read_log("run").tick.nunique() == tiny_runs.STALL_AT
    assert cli("run", "--resume", method="tiny_runs:STALLING", out="run").code == 0
    tiny_runs.assert_same_run(Path("run"), maze_run.path)


def test_a_running_folder_is_locked_and_after_kill_9_resumes_exactly(stalled, cli, maze_run):
    resume = ["run", "--resume", "--method", "tiny_runs:STALLING", "--out", "run"]
    assert "still running" in cli(*resume).error
    # Steps reach the disk although the fleet hangs.
    wait_until(lambda: logged_steps("run") == tiny_runs.STALL_AT, stalled)

    stalled.kill()

    assert stalled.wait() == -signal.SIGKILL
    (open_end,) = Path("run/log").glob("*.arrows")
    open_end.write_bytes(open_end.read_bytes()[:-20])  # As if killed in the middle of a write.
    assert logged_steps("run") < tiny_runs.STALL_AT
    assert cli(*resume).code == 0
    tiny_runs.assert_same_run(Path("run"), maze_run.path)


def test_ctrl_c_during_garbage_collection_is_not_lost(cli, monkeypatch):
    def interrupted_callback(phase, info):
        gc.callbacks.remove(interrupted_callback)
        raise KeyboardInterrupt

    def work(self):
        gc.callbacks.append(interrupted_callback)
        gc.collect()
        for _ in range(3000):
            time.sleep(0.01)

    monkeypatch.setattr(Demo, "execute", work)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert cli("demo").code == 130
    finally:
        signal.signal(signal.SIGINT, usual)
