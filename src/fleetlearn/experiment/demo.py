"""The demonstration: a fleet learns, from help, a task that cloning fails."""

import itertools
from pathlib import Path

from fleetlearn.data.run_folder import require_empty
from fleetlearn.experiment.run import run
from fleetlearn.progress import Progress
from fleetlearn.report.page import write_report
from fleetlearn.tasks import maze

_METHODS = {
    "iifl": "asks for help when unsure, and learns from it",
    "ibc": "the same policy, from demonstrations alone",
    "bc": "plain cloning",
}


def demo(*, out: str | Path | None = None, quiet: bool = False) -> Path:
    """Run three methods in the maze, and return the path of the page that compares them."""
    folder = _unused_folder() if out is None else Path(out).expanduser()
    require_empty(folder, "Choose another --out.")
    progress = Progress(quiet=quiet)
    for method, meaning in _METHODS.items():
        progress.say(f"Running {method} ({meaning})")
        summary = run(task=maze.WINDY, method=method, out=folder / method, quiet=quiet).summary
        success, effort = summary["autonomous"]["success_rate"], summary["human_steps"]
        progress.say(f"  succeeds alone in {success:.0%} of trials, after {effort} steps of help")
    return write_report(*(folder / method for method in _METHODS), out=folder / "report.html")


def _unused_folder() -> Path:
    names = itertools.chain(["demo"], (f"demo-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := Path("runs", name)).exists())
