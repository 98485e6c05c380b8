"""Calling a function in a process of its own, to learn its time and memory with its start-up."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

from fleetlearn.errors import FleetlearnError

_STATUS = Path("/proc/self/status")


def meter(function: str, *arguments: Any, **environment: str) -> dict[str, Any]:
    """Call `MODULE:NAME`. It may return more figures, and its paths arrive as strings."""
    with TemporaryDirectory() as folder:
        reading = Path(folder, "reading.json")
        call = function, json.dumps(arguments, default=str), str(reading)
        start = time.perf_counter()
        finished = subprocess.run(
            [sys.executable, "-m", __name__, *call],
            capture_output=True,
            text=True,
            env=os.environ | environment,
            check=False,
        )
        seconds = time.perf_counter() - start
        if finished.returncode:
            last_words = finished.stderr.strip() or f"exit code {finished.returncode}"
            raise FleetlearnError(
                f"{function} failed on {call[1]}: {last_words.splitlines()[-1]}\n"
                "Mend that, or leave the workload out with --tasks."
            )
        return {"milliseconds": 1e3 * seconds} | json.loads(reading.read_text())


def memory_bytes(field: str) -> int:
    """Only Linux tells. The peak that `getrusage` gives is inherited from the parent."""
    found = _STATUS.exists() and re.search(rf"{field}:\s*(\d+) kB", _STATUS.read_text())
    return 1024 * int(found[1]) if found else 0


def _call(function: str, arguments: str, reading: str) -> None:
    figures = None
    try:
        figures = resolve_name(function)(*json.loads(arguments))
    except SystemExit as ending:
        if ending.code:
            raise
    cost = {
        "cpu_milliseconds": 1e3 * time.process_time(),
        "peak_megabytes": memory_bytes("VmHWM") / 1e6 or None,
    }
    Path(reading).write_text(json.dumps(cost | (figures or {})))


if __name__ == "__main__":
    _call(*sys.argv[1:])
