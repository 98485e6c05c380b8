"""One environment in a process of its own: both ends of the private pipe to it."""

import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple

import cloudpickle
import gymnasium as gym

from fleetlearn.errors import FleetlearnError, blame, blaming
from fleetlearn.robots.gym_robots import GymRobots

# `multiprocessing` would run the user's script again in each worker, imports and all.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[4:]; "
    f"from {__name__} import serve; serve(*map(int, sys.argv[1:4]))"
)
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class Reply(NamedTuple):
    """The answer to a reset or a step."""

    result: Any
    """What `GymRobots` returned."""
    observation: Any
    state: Any


class WorkerLostError(Exception):
    """The process died or hung. The message says which."""


class WorkerProcess:
    """The parent's end. The first message is a pickled factory; each has one answer."""

    def __init__(self, robot: int) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            numbers = (theirs.fileno(), os.getpid(), robot)
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(str, (*numbers, *sys.path))],
                stdin=subprocess.DEVNULL,
                env=_ONE_THREAD | dict(os.environ),
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # out of the reach of Ctrl-C, even while it starts
            )

    def send(self, message: Any) -> None:
        with suppress(OSError):  # `receive` reports the death
            self._pipe.send(message)

    def receive(self, seconds: float) -> Any:
        try:
            if not self._pipe.poll(seconds):
                raise WorkerLostError(f"gave no answer for {seconds:g} s")
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self.stop(1.0)
            raise WorkerLostError(f"died with exit code {self._process.returncode}") from None
        if isinstance(answer, FleetlearnError):
            raise answer
        return answer

    def dismiss(self) -> None:
        """Ask the worker to close its environment and exit."""
        self._pipe.close()

    def stop(self, grace_seconds: float = 0.0) -> None:
        self.dismiss()
        try:
            self._process.wait(grace_seconds)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def pack_factory(make_env: Callable[[], gym.Env]) -> bytes:
    try:
        return cloudpickle.dumps(make_env)
    except Exception as error:
        raise FleetlearnError(
            f"The task's factory cannot be sent to a worker process ({error}). Make it a function "
            "that creates all that it needs when called."
        ) from error


def serve(descriptor: int, parent: int, robot: int) -> None:
    """The worker's whole life."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()
    with Connection(descriptor) as pipe, suppress(EOFError, OSError):
        factory = pipe.recv()
        try:
            with blaming("Loading the task's factory in a worker process"):
                robots = GymRobots(pickle.loads(factory), 1)
        except FleetlearnError as error:
            pipe.send(FleetlearnError(str(error)))
            return
        with closing(robots):
            pipe.send_bytes(cloudpickle.dumps((robots.spaces, robots.step_seconds)))
            while True:
                pipe.send_bytes(_answer(robots, robot, *pipe.recv()))


def _answer(robots: GymRobots, robot: int, method: str, argument: Any) -> bytes:
    if method == "picture":
        return pickle.dumps(robots.picture(0))
    try:
        result = getattr(robots, method)([0], argument)
        observation, env = robots.show(0)
        with blaming(f"The true_state of robot {robot}"):
            state = getattr(env.unwrapped, "true_state", lambda: None)()
        return cloudpickle.dumps(Reply(result, observation, state))
    except FleetlearnError as error:
        # `GymRobots` knows its only robot as number 0.
        message = re.sub(r"^(Robot|The environment of robot) 0\b", rf"\1 {robot}", str(error))
        return pickle.dumps(FleetlearnError(message))
    except Exception as error:
        return pickle.dumps(blame(f"Sending the observation and state of robot {robot}", error))


def _die_with(parent: int) -> None:
    """A closed pipe ends an idle worker. This ends one that is stuck in its environment."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
