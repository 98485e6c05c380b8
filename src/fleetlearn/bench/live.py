"""Timing a live server under load, while it trains and swaps in new policies."""

import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from fleetlearn.bench import crowd
from fleetlearn.bench.results import Record, Results
from fleetlearn.bench.tables import each
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.errors import FleetlearnError
from fleetlearn.live.server import Server
from fleetlearn.progress import Progress
from fleetlearn.robots.child import Child

_OPERATORS = 3
_SWAPS = 5
_LEAST_SECONDS = 30.0
_MOST_SECONDS = 240.0
_LATE_MS = 1000.0
"""What a step with no command in time counts as."""
_BROWSERS = "chromium", "chromium-browser", "google-chrome"
BROWSER_FLAGS = [
    "--disable-background-networking",
    # Chromium draws parts of each window as web pages, at a second of CPU time for every one.
    "--disable-features=InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,"
    "WebUIOmniboxFullPopup,PreloadTopChromeWebUI",
]


class Load(NamedTuple):
    task: str
    robots: int
    cameras: bool = False
    delay: float = 0.0
    name: str = "iifl"


LOADS = [
    Load("100-robots", 100),
    Load("20-cameras", 20, cameras=True),
    Load("250-robots", 250),
    Load("150-ms-delay", 20, delay=0.15),
]
COLUMNS = {
    "Steps": each("steps"),
    "Policies swapped in": each("policies"),
    "Median ms": each("p50_ms"),
    "99th percentile": each("p99_ms"),
    "Late steps": each("late_steps"),
    "Lost steps": each("lost_steps"),
    "First input to robot, median ms": each("input_ms"),
    "Driven share of takeovers": each("driven_share"),
    "Lapses": each("lapses"),
    "Server's CPU µs a step": each("cpu_us"),
}


def measure(loads: Sequence[Load], results: Results, *, quiet: bool) -> list[Record]:
    records = []
    for load in loads:
        Progress(quiet=quiet).say(f"Serving {load.task}")
        with TemporaryDirectory() as folder:
            records.append(
                {"task": load.task, "method": load.name, "seed": 0} | _serve(load, folder)
            )
        results.add(records[-1])
    return records


def _serve(load: Load, out: str) -> Record:
    folder = RunFolder(out)
    with ExitStack() as stack:
        server = stack.enter_context(Server(out=out, method=load.name, port=0))
        robots = [server.tokens.issue("robot", f"robot-{i}") for i in range(load.robots)]
        operators = [server.tokens.issue("operator", f"script-{i}") for i in range(_OPERATORS)]
        if load.cameras:
            stack.enter_context(_browser(server.link("browser")))
        child = Child(crowd.main)
        stack.callback(child.stop)
        child.send(crowd.Crowd(server.url, robots, operators, load.cameras, load.delay))
        start, cpu_before = time.monotonic(), time.process_time()
        while (seconds := time.monotonic() - start) < _MOST_SECONDS:
            time.sleep(1)
            # One more than is needed, so that the last of those has been in use too.
            if seconds >= _LEAST_SECONDS and len(folder.policy_versions()) > _SWAPS:
                break
        child.send("stop")
        tally: crowd.Tally = child.receive(120)
        cpu_seconds = time.process_time() - cpu_before
    versions = np.concatenate([steps.policy_version for steps in folder.steps])
    trips = np.minimum(1e3 * np.array(tally.round_trips), _LATE_MS)
    return {
        "robots": load.robots,
        "hz": crowd.HZ,
        "steps": tally.steps,
        "policies": len(np.unique(versions[versions >= 0])),
        "p50_ms": float(np.median(trips)),
        "p99_ms": float(np.quantile(trips, 0.99, method="higher")),
        "late_steps": int((trips > 1e3 / crowd.HZ).sum()),
        "lost_steps": tally.steps - len(versions),
        "input_ms": 1e3 * float(np.median(tally.first_inputs)) if tally.first_inputs else None,
        "driven_share": float(np.mean(tally.steered)) if tally.steered else None,
        "lapses": tally.lapses,
        "cpu_us": 1e6 * cpu_seconds / tally.steps,
        "operators": len({e["name"] for e in folder.events() if e.get("role") == "operator"}),
    }


@contextmanager
def _browser(link: str) -> Iterator[None]:
    if not (program := next(filter(None, map(shutil.which, _BROWSERS)), None)):
        raise FleetlearnError("20-cameras needs Chromium. Install it, or choose other --tasks.")
    flags = "--headless", "--no-sandbox", "--window-size=1600,1000", *BROWSER_FLAGS
    with TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        line = [program, *flags, f"--user-data-dir={profile}", link]
        with subprocess.Popen(
            line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as browser:
            try:
                yield
            finally:
                browser.terminate()
