"""A real server on loopback, with real clients round it."""

import os
import signal
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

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


def until(condition, seconds=120):
    """Wait for a condition, for long enough that a busy machine fails no test."""
    deadline = time.monotonic() + seconds
    while (began := time.thread_time()) and not (result := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        # A condition that is costly to check must not starve what it waits for.
        time.sleep(0.02 + min(10 * (time.thread_time() - began), 1))
    return result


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
        options = LINE | {"patience": 0.3} | options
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
        return until(lambda: next((c for c in self.commands[first:] if c.mode == mode), None))


def drive(operator, answer, steps):
    """Answer so many views, each with `answer(observation)`."""
    for _, view in zip(range(steps), operator.views(timeout=60), strict=False):
        operator.drive(view, answer(view.observation), once=True)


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
        usual = {"port": 0, "method": IIFL, "train_seconds": 0, "eager": True, "quiet": True}
        self.server = self.enter_context(fl.Server(out=self.out, **usual | options))
        self.url = self.server.url
        return self.server

    def arm(self, name="arm", **options):
        arm = self.enter_context(Arm(self.url, self.tokens.issue("robot", name), **options))
        until(lambda: arm.robot.connected or arm.error)
        return arm

    def operator(self, name="first", **options):
        token = self.tokens.issue("operator", name)
        operator = self.enter_context(fl.Operator(self.url, token=token, **options))
        until(lambda: operator.fleet)
        return operator
