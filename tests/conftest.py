"""Runs that many tests share. Each imports its work when asked for, so other tests load no JAX."""

import os
import shutil
import sys
from typing import NamedTuple

import pytest

pytest.register_assert_rewrite("tiny_runs")

# Tiny runs spend most of their time compiling, and this halves it. Child processes inherit it.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")


@pytest.fixture(scope="session")
def maze_run(tmp_path_factory):
    """A finished run of a small `iifl` in the maze. Do not change it; use `maze_copy`."""
    import tiny_runs

    import fleetlearn as fl

    out = tmp_path_factory.mktemp("runs") / "maze"
    return fl.run(**tiny_runs.MAZE, method=tiny_runs.IIFL, out=out, quiet=True)


@pytest.fixture
def maze_copy(maze_run, tmp_path):
    return shutil.copytree(maze_run.path, tmp_path / "copy")


@pytest.fixture(scope="session")
def routes_run(tmp_path_factory):
    """Two supervisors and a poor policy, so that robots crash, wait and are reset."""
    import tiny_runs

    import fleetlearn as fl

    out = tmp_path_factory.mktemp("runs") / "routes"
    sizes = {"robots": 6, "steps": 120, "demonstrations": 5, "eval_episodes": 12}
    return fl.run(
        task="two-routes", method=tiny_runs.CLUMSY, **sizes, reset_steps=12, out=out, quiet=True
    )


@pytest.fixture
def without_report(monkeypatch):
    """Leave out the page, which takes longer to draw than a tiny run takes."""
    monkeypatch.setattr("fleetlearn.experiment.run.write_report", lambda *_, **__: None)


@pytest.fixture
def in_own_folder(tmp_path, monkeypatch):
    """Work in an empty folder, and forget afterwards the modules that were imported from it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)


class Exit(NamedTuple):
    code: int
    out: str
    error: str


@pytest.fixture
def cli(capsys, in_own_folder):
    """Call `fleetlearn` in this process. Whatever would print a traceback fails the test."""
    from fleetlearn.cli.main import main

    def call(*words, **options):
        flags = [(f"--{name.replace('_', '-')}", value) for name, value in options.items()]
        capsys.readouterr()
        code = 0
        try:
            main([str(word) for word in sum(flags, words)])
        except SystemExit as stop:
            code = stop.code or 0
        if isinstance(code, str):
            print(code, file=sys.stderr)
            code = 1
        return Exit(code, *capsys.readouterr())

    return call


@pytest.fixture
def rig(tmp_path):
    """For a live server in a new folder, and its clients."""
    from live_fleet import Rig

    with Rig(tmp_path / "live") as rig:
        yield rig
