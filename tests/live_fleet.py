"""A real server on loopback, with real clients round it.

Tests wait on conditions, and never on a rate, so that they pass on a machine that is short of CPU.
The timing rules themselves are tested on the clock of `live_bench`.
"""

import os
import signal
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import tiny_runs
from gymnasium.spaces import Box

import fleetlearn as fl
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.steps import Steps
from fleetlearn.fleet.gates import WhenUncertain
from fleetlearn.learners.objectives import cloning

IIFL = replace(tiny_runs.IIFL, gate=WhenUncertain())
LINE = {"observation_space": Box(-1, 1, (1,)), "action_space": Box(-1, 1, (1,))}
OWN_POLICY = {"proposal": [0.25]}
PATIENCE = 120.0
_GRACE = "fleetlearn.live.desk._GRACE_SECONDS"
_LINK_LIMITS = "fleetlearn.client.link._DEAD_SECONDS", "fleetlearn.client.operator._ACK_SECONDS"


def until(condition, seconds=PATIENCE):
    """Wait for a condition, for long enough that a busy machine fails no test."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.thread_time()
        if result := condition():
            return result
        assert time.monotonic() < deadline, "The condition never held."
        # A condition that is costly to check must not starve what it waits for.
        time.sleep(0.02 + min(10 * (time.thread_time() - began), 1))


def logged(run):
    return Steps.concatenate(list(RunFolder(run).steps))


def events(run, kind):
    return [event for event in RunFolder(run).events() if event["kind"] == kind]


class Arm(threading.Thread):
    """A remote robot that sees a random number at each step. Set `extras` to add to its `ask`."""

    def __init__(self, url, token, *, hz=20, extras=None, **options):
        super().__init__(daemon=True)
        self.extras, self.to_report = extras or {}, {}
        self.commands, self.moving, self.error, self.ending = [], False, None, False
        options = LINE | {"patience": PATIENCE} | options
        self.robot = fl.Robot(url, token=token, stop=self.stop, hz=hz, **options)

    def stop(self):
        self.moving = False

    def run(self):
        rng = np.random.default_rng(0)
        try:
            with self.robot as robot:
                for _ in robot.steps():
                    if self.ending:
                        break
                    command = robot.ask(rng.uniform(-1, 1, 1), **self.extras)
                    self.moving |= command.action is not None
                    self.commands.append(command)
                    report, self.to_report = self.to_report, {}
                    robot.report(**report)
                    robot.report()  # A later call takes nothing back.
        except fl.FleetlearnError as error:
            self.error = error

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.ending = True
        self.join()

    def next_commands(self, count=5):
        """Wait for so many commands, of which none was under way at the call."""
        first = len(self.commands) + 1
        until(lambda: len(self.commands) >= first + count)
        return self.commands[first : first + count]

    def holds(self):
        return all(command.action is None for command in self.next_commands()) and not self.moving

    def await_mode(self, mode):
        first = len(self.commands)
        return until(lambda: self._in_mode(mode, first))[0]

    def driven(self):
        """Return the actions that people have made it execute."""
        return [np.ravel(command.action).tolist() for command in self._in_mode("human")]

    def is_driven(self, steps=1, action=None):
        """Return a condition: that from now on people drive so many steps, or with this action."""
        first = len(self.driven())

        def condition():
            new = self.driven()[first:]
            return sum(action is None or np.allclose(a, action, atol=0.03) for a in new) >= steps

        return condition

    def _in_mode(self, mode, first=0):
        # A hold can overtake a command, which then keeps its mode and loses its action.
        moving = mode in ("policy", "human")
        return [c for c in self.commands[first:] if c.mode == mode and moving != (c.action is None)]


def drive(operator, answer, done):
    """Answer each view with `answer(observation)`, for one step, until `done`."""
    deadline = time.monotonic() + PATIENCE
    for view in operator.views(timeout=PATIENCE):
        if done():
            return
        assert time.monotonic() < deadline, "Driving never had its effect."
        operator.drive(view, answer(view.observation), once=True)
    raise AssertionError("The operator was shown no robot.")


def after_views(count):
    """Return a condition for `drive`."""
    left = iter(range(count))
    return lambda: next(left, None) is None


@dataclass(frozen=True)
class Fatal:
    """Cloning, which kills the first learner that trains with it."""

    marker: str
    server: int

    def __call__(self, *label):
        if os.getpid() != self.server and not Path(self.marker).exists():
            Path(self.marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return cloning(*label)


class Rig(ExitStack):
    """Starts a server and its clients, and stops them in the reverse order."""

    def __init__(self, out):
        super().__init__()
        self.out, self.tokens = out, fl.Tokens(out)

    def serve(self, **options):
        """Unless told to `drop_the_late`, this server leaves a late operator their robot."""
        usual = {"port": 0, "method": IIFL, "train_seconds": 0, "eager": True, "quiet": True}
        self.enter_context(patch(_GRACE, PATIENCE))
        self.server = self.enter_context(fl.Server(out=self.out, **usual | options))
        self.url = self.server.url
        return self.server

    def drop_the_late(self):
        self.enter_context(patch(_GRACE, 1.0))

    def arm(self, name="arm", **options):
        arm = self._connect(Arm(self.url, self.tokens.issue("robot", name), **options))
        until(lambda: arm.robot.connected or arm.error)
        return arm

    def operator(self, name="first", **options):
        token = self.tokens.issue("operator", name)
        operator = self._connect(fl.Operator(self.url, token=token, **options))
        until(lambda: operator.fleet)
        return operator

    def _connect(self, client):
        # A starved server is not a dead one.
        for limit in _LINK_LIMITS:
            self.enter_context(patch(limit, PATIENCE))
        return self.enter_context(client)
