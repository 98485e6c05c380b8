"""The real client, as far as it goes without a simulator, and the bridge against its stubs."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from msgspec import msgpack

from fleetlearn.errors import FleetlearnError
from fleetlearn.tasks import carla
from fleetlearn.tasks.carla.servers import Server, addresses


@pytest.fixture
def port(carla_python, monkeypatch):
    """A port of our own for the real client, which refuses connections until it listens."""
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        monkeypatch.setenv("CARLA_PYTHON", str(carla_python))
        monkeypatch.setenv("CARLA_HOST", "127.0.0.1")
        monkeypatch.setenv("CARLA_PORT", str(own.getsockname()[1]))
        yield own


def test_with_no_server_a_run_names_the_address_and_writes_nothing(port, cli):
    result = cli("run", task="carla", out="run")

    assert result.code == 1
    assert f"No CARLA server answers at 127.0.0.1:{port.getsockname()[1]}." in result.error
    assert "CARLA_HOST and CARLA_PORT" in result.error
    assert not Path("run").exists()


def test_a_server_of_another_version_is_refused(port):
    def answer():
        """CARLA speaks MessagePack-RPC, and wraps a result in an optional variant."""
        with suppress(OSError), port.accept()[0] as client:
            _, number, method, _ = msgpack.decode(client.recv(1024))
            assert method == "version"
            client.sendall(msgpack.encode([1, number, None, [[1, "0.9.13"]]]))
            client.recv(1)

    port.listen()
    threading.Thread(target=answer, daemon=True).start()

    message = rf"127.0.0.1:{port.getsockname()[1]} is version 0.9.13, but the client is 0.9.16"
    with pytest.raises(FleetlearnError, match=message):
        Server()


@pytest.mark.parametrize(
    ("python", "cause"),
    [("", "cannot import carla: No module named 'carla'"), ("/no/python", "is no program")],
)
def test_a_missing_client_comes_with_the_commands_to_install_it(port, monkeypatch, python, cause):
    monkeypatch.setenv("CARLA_PYTHON", python)

    with pytest.raises(FleetlearnError, match=f"{cause}.*pip install carla==0.9.16 && export"):
        Server()


@pytest.mark.parametrize("ports", ["http", "0", "70000", "2000,", "-1"])
def test_a_port_that_is_none_is_refused(monkeypatch, ports):
    monkeypatch.setenv("CARLA_PORT", ports)

    with pytest.raises(FleetlearnError, match=f"CARLA_PORT is '{ports}'"):
        addresses()


def test_every_call_fits_the_wheels_stubs_and_python_3_10(carla_python, tmp_path):
    shutil.copytree(Path(carla.__file__).parent / "bridge", tmp_path / "bridge")
    (tmp_path / "wrong.py").write_text("import carla\ncarla.VehicleControl(steering=1.0)\n")
    options = ["--python-executable", carla_python, "--python-version", "3.10"]
    options += ["--follow-untyped-imports", "--cache-dir", os.devnull, "--no-error-summary"]

    report = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "bridge", "wrong.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=200,
    ).stdout

    # The one error shows that the stubs were read.
    (error,) = [line for line in report.splitlines() if ": error" in line]
    assert error.startswith("wrong.py")
