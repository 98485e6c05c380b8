"""Answers calls on a `Session` until the pipe ends, and then leaves the server as it was.

A request is a method's name and its arguments, and each has one reply: a result or an error.
The first reply comes unasked, and says whether the client could be loaded.
"""

import json
import os
import signal
import socket
import sys
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any


def serve(pipe: Connection) -> None:
    try:
        from .session import Session
    except ImportError as error:
        _reply(pipe, error=str(error))
        return
    # Every way out leads through this `with`, as long as the interpreter lives.
    with closing(Session()) as session, suppress(EOFError, ConnectionError):
        _reply(pipe, result=None)
        while True:
            name, arguments = json.loads(pipe.recv_bytes())
            try:
                result = getattr(session, name)(**arguments)
            except (RuntimeError, LookupError) as error:  # What the client makes of C++'s errors.
                _reply(pipe, error=str(error))
            else:
                _reply(pipe, result=result)


def _reply(pipe: Connection, **reply: Any) -> None:
    pipe.send_bytes(json.dumps(reply).encode())


def _end_pipe_on_signals(descriptor: int) -> None:
    """An exception instead could land between spawning an actor and noting it down."""
    pipe = socket.socket(fileno=os.dup(descriptor))

    def hang_up(*_: object) -> None:
        with suppress(OSError):
            pipe.shutdown(socket.SHUT_RD)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, hang_up)


if __name__ == "__main__":
    _end_pipe_on_signals(sys.stdin.fileno())
    try:
        serve(Connection(os.dup(sys.stdin.fileno())))
    except RuntimeError:
        sys.exit(1)  # The server could not be tidied. The parent tries again, and reports it.
