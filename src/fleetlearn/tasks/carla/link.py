"""Our end of the pipe to the `bridge`, which runs under the Python that has the CARLA client."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from fleetlearn.errors import FleetlearnError

_INSTALL = (
    "CARLA's client has wheels for Python 3.10 to 3.12 only, so it runs in an environment of its "
    "own. Run: python3.12 -m venv ~/carla-client && ~/carla-client/bin/pip install carla==0.9.16 "
    "&& export CARLA_PYTHON=~/carla-client/bin/python"
)
_ANSWER_SECONDS = 300.0
"""Longer than all of the client's own time-outs in one call, so it is for a client that hangs."""
_TIDYING_SECONDS = 30.0


class ClientError(Exception):
    """The client raised an error, died or hung. The message says which."""


class Link:
    def __init__(self) -> None:
        python = os.environ.get("CARLA_PYTHON") or sys.executable
        if not (found := shutil.which(Path(python).expanduser())):
            raise FleetlearnError(f"CARLA_PYTHON is {python}, which is no program. {_INSTALL}")
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [Path(found).absolute(), "-m", "bridge"],
                cwd=Path(__file__).parent,
                stdin=theirs.fileno(),
                stdout=2,  # The client's warnings must not mix with a command's JSON.
                process_group=0,  # Ctrl-C reaches it as the end of the pipe, once we have closed.
            )
        try:
            self._receive()
        except ClientError as error:
            self.close()
            raise FleetlearnError(f"{python} cannot import carla: {error}. {_INSTALL}") from None

    def call(self, name: str, **arguments: Any) -> Any:
        """Call a method of `bridge.session.Session`."""
        with suppress(OSError):  # `_receive` reports the death
            self._pipe.send_bytes(json.dumps([name, arguments]).encode())
        return self._receive()

    def close(self) -> bool:
        """End the bridge, and return whether it tidied up after itself."""
        self._pipe.close()
        try:
            self._process.wait(_TIDYING_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
        return self._process.wait() == 0

    def _receive(self) -> Any:
        try:
            if not self._pipe.poll(_ANSWER_SECONDS):
                self._process.kill()
                raise ClientError(f"the client gave no answer for {_ANSWER_SECONDS:g} s")
            reply = json.loads(self._pipe.recv_bytes())
        except EOFError, OSError:
            self.close()
            raise ClientError(f"the client ended with code {self._process.returncode}") from None
        except KeyboardInterrupt:
            self._pipe.close()  # Or the answer would be taken for that of the next call.
            raise
        if "error" in reply:
            raise ClientError(reply["error"])
        return reply["result"]
