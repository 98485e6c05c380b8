"""Timing every interface as a user meets it, on a small input and on one ten or more times larger.

Each workload has a process of its own. Its input is made beforehand, and is not timed.
"""

import os
import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

from fleetlearn.bench.data_files import WRITERS, Rollouts
from fleetlearn.bench.meter import meter
from fleetlearn.bench.results import Record
from fleetlearn.bench.tables import each
from fleetlearn.experiment.settings import flag
from fleetlearn.methods import IIFL_LANGEVIN, METHODS

_ARM, _WALKER, _WATCHER = (f"fleetlearn.bench.made_up:{n}" for n in ("ARM", "WALKER", "WATCHER"))
_BARE_LOOP = "fleetlearn.bench.bare_loop"
_CALLS = "fleetlearn.bench.calls"
_EPISODE_STEPS = 200


class Interface(NamedTuple):
    task: str
    name: str
    work: Callable[[Path], Record]
    """Is given a path at which to write."""

    def measure(self) -> Record:
        with TemporaryDirectory() as folder:
            return self.work(Path(folder, "out"))


class _Log(NamedTuple):
    """A run of made-up robots that was cut off after its last step."""

    task: str
    robots: int
    steps: int

    def write(self, out: Path) -> Record:
        return meter(f"{_BARE_LOOP}:run_bare", out, *self)


@cache
def _storeroom() -> TemporaryDirectory[str]:
    """It is emptied when the process ends."""
    return TemporaryDirectory()


@cache
def _stored(log: _Log) -> Path:
    log.write(folder := Path(mkdtemp(dir=_storeroom().name)))
    return folder


def _command(*words: Any, **options: Any) -> Record:
    flags = [part for n, value in options.items() for part in (flag(n), value)]
    return meter("fleetlearn.cli.main:main", list(map(str, (*words, *flags))))


def _run(out: Path, **options: Any) -> Record:
    return _command("run", out=out, eval_episodes=10, curve_episodes=0, **options)


def _run_fleet(robots: int, out: Path) -> Record:
    return _run(out, task=_WALKER, method="iifl", robots=robots, humans=robots // 10, steps=300)


def _compile(robots: int, out: Path) -> Record:
    run = _stored(_SHORT_WALK)
    return meter(f"{_CALLS}:ask_policy", run, robots, 0, JAX_COMPILATION_CACHE_DIR=str(out))


def _ask(log: _Log, robots: int, calls: int, _: Path) -> Record:
    return meter(f"{_CALLS}:ask_policy", _stored(log), robots, calls)


def _recording(frames: int, beside: Path) -> Path:
    path = beside.with_name("table.parquet")
    WRITERS[path.name](path, Rollouts.random(frames // _EPISODE_STEPS, _EPISODE_STEPS, 16, 4))
    return path


def _import(frames: int, out: Path) -> Record:
    return meter("fleetlearn.bench.imports:import_data", _recording(frames, out))


def _train(frames: int, out: Path) -> Record:
    """The quickest method leaves most of the time to what surrounds the updates."""
    return _command("train", data=_recording(frames, out), method="bc", out=out)


def _evaluate(log: _Log, episodes: int, _: Path) -> Record:
    return _command("eval", _stored(log), task=log.task, episodes=episodes)


def _report(log: _Log, out: Path) -> Record:
    return _command("report", _stored(log), out=out.with_suffix(".html"))


def _export(format: str, log: _Log, out: Path) -> Record:
    return _command("export", _stored(log), format=format, out=out)


def _resume(log: _Log, out: Path) -> Record:
    """Pick the run up, and finish it with its trial, summary and report."""
    # Links will do, since a run replaces its files and never changes a sealed one.
    shutil.copytree(_stored(log), out, copy_function=os.link)
    return _command(
        "run", "--resume", out=out, task=log.task, method=f"{_BARE_LOOP}:BARELY_TRAINED"
    )


def _serve(robots: int, out: Path) -> Record:
    return meter(f"{_CALLS}:serve_robots", robots, out)


def _sizes(task: str, unit: str, work: Callable[..., Record], *sizes: int) -> list[Interface]:
    return [Interface(task, f"{size}-{unit}", partial(work, size)) for size in sizes]


def _on_logs(task: str, work: Callable[[_Log, Path], Record]) -> list[Interface]:
    return [Interface(task, name, partial(work, log)) for name, log in _LOGS.items()]


_SHORT_WALK, _SHORT_WATCH = _Log(_WALKER, 10, 20), _Log(_WATCHER, 10, 20)
_LOGS = {
    "100000-steps": _Log(_ARM, 1000, 100),
    "1000000-steps": _Log(_ARM, 1000, 1000),
    "10000000-steps": _Log(_ARM, 1000, 10_000),
    "200-frames": _SHORT_WATCH,
    "2000-frames": _Log(_WATCHER, 10, 200),
}

INTERFACES = [
    Interface("start", "help", lambda _: _command("--help")),
    Interface("start", "load-policy", partial(_ask, _SHORT_WALK, 1, 0)),
    *_sizes("compile", "robots", _compile, 10, 1000),
    *_sizes("act", "calls", partial(_ask, _SHORT_WALK, 1), 1000, 10_000),
    *_sizes("act-cameras", "calls", partial(_ask, _SHORT_WATCH, 1), 100, 1000),
    *_sizes("decide-cameras", "robots", lambda n, out: _ask(_SHORT_WATCH, n, 10, out), 10, 100),
    *_sizes("loop", "robots", lambda n, out: _Log(_WALKER, n, 2000).write(out), 100, 1000),
    Interface("loop", "10000-robots", _Log(_WALKER, 10_000, 300).write),
    *(
        Interface(f"run-{steps}-steps", name, partial(_run, task="maze", method=name, steps=steps))
        for steps in (100, 1000)
        for name in METHODS
        if name != IIFL_LANGEVIN.name  # On a CPU, its first training alone takes hours.
    ),
    *_sizes("run-fleet", "robots", _run_fleet, 100, 1000),
    *(
        Interface("run-cameras", f"{n}-steps", partial(_run, task=_WATCHER, method="iifl", steps=n))
        for n in (20, 200)
    ),
    *_sizes("train", "frames", _train, 4000, 40_000),
    *_sizes("import-table", "frames", _import, 100_000, 1_000_000),
    *_sizes("eval", "episodes", partial(_evaluate, _SHORT_WALK), 20, 200),
    *_on_logs("eval-log", lambda log, out: _evaluate(log, 1, out)),
    *_on_logs("report", _report),
    *_on_logs("resume", _resume),
    *_on_logs("export-lerobot", partial(_export, "lerobot")),
    *_on_logs("export-onnx", partial(_export, "onnx")),
    *_sizes("serve", "robots", _serve, 10, 100),
]
COLUMNS = {
    "Peak MB": each("peak_megabytes"),
    "CPU ms a step or call": each("step_cpu_milliseconds"),
    "The log's CPU ms a step": each("log_cpu_milliseconds"),
}
