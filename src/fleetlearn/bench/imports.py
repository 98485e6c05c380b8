"""Timing the import of a million frames, in a process of its own so that its memory shows."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from fleetlearn.bench.data_files import WRITERS, Rollouts
from fleetlearn.bench.meter import memory_bytes
from fleetlearn.data.step_log import StepLog
from fleetlearn.datasets.demonstrations import Demonstrations
from fleetlearn.datasets.importing import import_into
from fleetlearn.datasets.options import USUAL
from fleetlearn.progress import Progress

_EPISODES, _STEPS, _OBSERVED, _ACTIONS = 5_000, 200, 16, 4


class Import(NamedTuple):
    task: str
    name: str

    def measure(self) -> dict[str, Any]:
        with TemporaryDirectory() as folder:
            paths = [Path(folder, size, self.name) for size in ("small", "large")]
            for path, episodes in zip(paths, (2, _EPISODES), strict=True):
                path.parent.mkdir()
                WRITERS[self.name](path, Rollouts.random(episodes, _STEPS, _OBSERVED, _ACTIONS))
            command = [sys.executable, "-m", __name__, *map(str, paths)]
            return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


IMPORTS = [Import("import", name) for name in WRITERS]


def _time(small: Path, large: Path) -> dict[str, Any]:
    """The small one loads the format's library, which is no part of the data's cost."""
    import_data(small)
    before, cpu, start = memory_bytes("VmRSS"), time.process_time(), time.perf_counter()
    import_data(large)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = memory_bytes("VmHWM")
    size = sum(steps.observation.nbytes + steps.action.nbytes for steps in _log_beside(large))
    return {
        "milliseconds": 1e3 * seconds,
        "cpu_milliseconds": 1e3 * cpu,
        "data_bytes": size,
        "memory_ratio": (peak - before) / size if peak else None,
    }


def import_data(path: str | Path) -> None:
    """Do what `train` does without a task: find the action's range, and then fill the log."""
    import_into(_log_beside(path), Demonstrations([Path(path)], USUAL), Progress(quiet=True))


def _log_beside(path: str | Path) -> StepLog:
    return StepLog(Path(path).with_name("imported"))


if __name__ == "__main__":
    print(json.dumps(_time(*map(Path, sys.argv[1:]))))
