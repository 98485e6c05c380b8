"""The real client's Python, and fake servers for it. No test here reaches beyond its own ports."""

import json
import shlex
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from fleetlearn.tasks.carla import nocrash, servers
from fleetlearn.tasks.carla.world import Streets

FAKE = Path(__file__).parent / "fake"
# Each differs from what the task needs, and so must be put back.
SETTINGS = {
    "synchronous_mode": False,
    "fixed_delta_seconds": None,
    "no_rendering_mode": True,
    "substepping": False,
    "max_substep_delta_time": 0.005,
    "max_substeps": 4,
}


class FakeServer:
    def __init__(self, file, **state):
        self.file = file
        self.reset(**state)

    def reset(self, **state):
        usual = {"version": "0.9.16", "map": "Carla/Maps/Town01", "settings": SETTINGS}
        self._start = usual | {"actors": [], "faults": [], "manager": False} | state
        self.file.write_text(json.dumps(self._start))

    def __getitem__(self, name):
        return json.loads(self.file.read_text())[name]

    @property
    def is_as_found(self):
        return all(self[name] == self._start[name] for name in ("settings", "actors", "faults"))


@pytest.fixture(scope="session")
def carla_python():
    python = Path(__file__).parents[3] / ".venv-carla/bin/python"
    assert python.exists(), "Run `make .venv-carla/installed`, which `make test` does."
    return python


@pytest.fixture
def start_server(carla_python, tmp_path, monkeypatch):
    """Return a function that adds a fake server to `CARLA_PORT`. Its port is only a file's name."""
    python = tmp_path / "python"
    fake, real = shlex.quote(str(FAKE)), shlex.quote(str(carla_python))
    python.write_text(f'#!/bin/sh\nPYTHONPATH={fake} exec {real} -m faked "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(servers, "LOCKS", tmp_path / "locks")
    monkeypatch.setenv("CARLA_PYTHON", str(python))
    monkeypatch.setenv("CARLA_HOST", "127.0.0.1")
    monkeypatch.setenv("FAKE_CARLA", str(tmp_path))
    ports = []

    def start(**state):
        ports.append(str(len(ports) + 1))
        monkeypatch.setenv("CARLA_PORT", ",".join(ports))
        return FakeServer(tmp_path / f"{ports[-1]}.json", **state)

    return start


@pytest.fixture
def open_streets(start_server):
    with ExitStack() as stack:
        yield lambda traffic=nocrash.EMPTY: stack.enter_context(closing(Streets(traffic)))
