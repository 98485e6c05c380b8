"""Where each file of a run lies, and who may write there."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pyarrow as pa

from fleetlearn.data.files import damaged, read_json, reading, write_json
from fleetlearn.data.journal import Journal
from fleetlearn.data.step_log import StepLog
from fleetlearn.errors import FleetlearnError

FORMAT_VERSION = 1
RESUME_ADVICE = "Choose another --out, or add --resume to go on with a run that is there."
_CONFIG_KEYS = ("task", "method", "supervisors", "settings", "spaces")


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.json"
        self.summary_file = self.path / "summary.json"
        self.report_file = self.path / "report.html"
        self.learner_file = self.path / "policies" / "learner.safetensors"
        self.demonstrations = StepLog(self.path / "demonstrations")
        self.steps = StepLog(self.path / "log")
        self.views_folder = self.path / "log" / "_views"
        self._events = Journal(self.path / "log" / "_events")

    def read_config(self) -> dict[str, Any]:
        if not self.config_file.is_file():
            raise FleetlearnError(
                f"{self.path} holds no run: it has no config.json. Name a folder that "
                "`fleetlearn run --out` wrote."
            )
        config = read_json(self.config_file)
        with reading(self.config_file):
            if config["format_version"] > FORMAT_VERSION:
                raise FleetlearnError(
                    f"{self.path} has format version {config['format_version']}, and this "
                    f"fleetlearn reads up to {FORMAT_VERSION}. Upgrade fleetlearn to open it."
                )
        if missing := [key for key in _CONFIG_KEYS if key not in config]:
            raise damaged(self.config_file, f"{missing[0]!r} is missing")
        if not isinstance(config["method"], dict):
            raise damaged(self.config_file, "its method is not a JSON object")
        return config

    def write_config(self, config: dict[str, Any]) -> None:
        write_json(self.config_file, {"format_version": FORMAT_VERSION, **config})

    def read_summary(self) -> dict[str, Any] | None:
        """Return None for a run that has not finished."""
        if not self.summary_file.exists():
            return None
        if not isinstance(summary := read_json(self.summary_file), dict):
            raise damaged(self.summary_file, "it is not a JSON object")
        return summary

    def policy_file(self, version: int) -> Path:
        return self.path / "policies" / f"{version:06d}.safetensors"

    def policy_versions(self) -> list[int]:
        files = (self.path / "policies").glob("[0-9]" * 6 + ".safetensors")
        return sorted(int(file.stem) for file in files)

    def extent(self) -> dict[str, int]:
        """Return the settings that a live run has no plan for, from its log."""
        sizes = np.ones(3, int)
        for steps in self.steps:
            highest = np.max([steps.tick, steps.robot, steps.watcher], axis=1)
            sizes = np.maximum(sizes, highest + 1)
        return dict(zip(("steps", "robots", "humans"), sizes.tolist(), strict=True))

    def record_event(self, tick: int, kind: str, **details: Any) -> None:
        event = {"tick": [int(tick)], "kind": [kind], "details": [json.dumps(details)]}
        self._events.append(pa.record_batch(event))

    def events(self) -> list[dict[str, Any]]:
        rows = [row for table in self._events.tables() for row in table.to_pylist()]
        return [{"tick": r["tick"], "kind": r["kind"], **json.loads(r["details"])} for r in rows]

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other processes out. A run that fails with nothing logged leaves nothing."""
        with claim(self.path):
            was_new = not self.config_file.exists()
            try:
                yield
            except BaseException:
                if was_new and _visible(self.path) == [self.config_file]:
                    self.config_file.unlink()
                raise
            finally:
                self._events.seal()


def require_empty(path: Path, advice: str) -> None:
    if path.exists() and (not path.is_dir() or _visible(path)):
        raise FleetlearnError(f"{path} is in use, and nothing in it is ever overwritten. {advice}")


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Create `folder` and lock it. The system lifts the lock when the process dies."""
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise FleetlearnError(
            f"{folder} is in use by a process that is still running. Wait for it, or choose "
            "another --out."
        ) from None
    except OSError as error:
        raise FleetlearnError(
            f"Cannot write to {folder}: {error.strerror}. Choose another --out."
        ) from error
    try:
        yield
    finally:
        lock.release()


def _visible(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if not path.name.startswith(".")]
