"""A process of our own, with a private pipe to its parent, which it never outlives."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from fleetlearn.errors import FleetlearnError

# `multiprocessing` would run the user's script again in each child, imports and all.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[3:]; from {module} import {name}; "
    f"from {__name__} import live; live({{name}}, *map(int, sys.argv[1:3]))"
)
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class ChildLostError(Exception):
    """The process died or hung. The message says which."""


class Child:
    """The parent's end. The child runs `main` on the other end of the pipe."""

    def __init__(self, main: Callable[[Connection], None]) -> None:
        program = _PROGRAM.format(module=main.__module__, name=main.__name__)
        self._pipe, theirs = Pipe()
        with theirs:
            numbers = (theirs.fileno(), os.getpid())
            self._process = subprocess.Popen(
                [sys.executable, "-c", program, *map(str, (*numbers, *sys.path))],
                stdin=subprocess.DEVNULL,
                env=_ONE_THREAD | dict(os.environ),
                pass_fds=[theirs.fileno()],
                process_group=0,  # out of the reach of Ctrl-C, even while it starts
            )

    def send(self, message: Any) -> None:
        with suppress(OSError):  # `receive` reports the death
            self._pipe.send(message)

    def receive(self, seconds: float | None) -> Any:
        try:
            if not self._pipe.poll(seconds):
                raise ChildLostError(f"gave no answer for {seconds:g} s")
            answer = self._pipe.recv()
        except EOFError, OSError:
            self.stop(1.0)
            raise ChildLostError(f"died with exit code {self._process.returncode}") from None
        if isinstance(answer, FleetlearnError):
            raise answer
        return answer

    def dismiss(self) -> None:
        """Ask the child to exit."""
        self._pipe.close()

    def kill(self) -> None:
        """End it from any thread. A `receive` that is waiting then raises."""
        self._process.kill()

    def stop(self, grace_seconds: float = 0.0) -> None:
        self.dismiss()
        try:
            self._process.wait(grace_seconds)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def live(main: Callable[[Connection], None], descriptor: int, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()
    with Connection(descriptor) as pipe, suppress(EOFError, ConnectionError):
        main(pipe)


def _die_with(parent: int) -> None:
    """A closed pipe ends an idle child. This ends one that is busy or stuck."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
