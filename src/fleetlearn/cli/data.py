"""`fleetlearn data inspect`"""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import tyro

import fleetlearn
from fleetlearn.datasets.options import DataOptions


@dataclass(frozen=True, kw_only=True)
class Data(DataOptions):
    """Inspect recorded demonstrations: what is there, and what will hurt training."""

    command: tyro.conf.Positional[Literal["inspect"]]
    """What to do with the data."""
    paths: tyro.conf.Positional[tuple[Path, ...]]
    """Files or folders, in any format that `fleetlearn train` reads."""
    task: str | None = None
    """A task whose sizes, control rate and action bounds to check the data against."""
    json: bool = False
    """Print JSON."""

    def execute(self) -> None:
        options = {k: v for k, v in vars(self).items() if k not in ("command", "paths", "json")}
        # What an environment prints must not end up inside the JSON.
        with redirect_stdout(sys.stderr):
            found = fleetlearn.inspect_data(self.paths, **options)
        print(json.dumps(found, indent=2) if self.json else _describe(found))


def _describe(found: dict[str, Any]) -> str:
    from fleetlearn.datasets.source import listed  # It loads Gymnasium, which would slow `--help`.

    columns = {role: listed(names, 12) for role, names in found["columns"].items()}
    lengths = found["episode_frames"]
    rows = {
        "format": found["format"],
        "episodes": f"{found['episodes']:,}"
        + (f", of {lengths['min']:,} to {lengths['max']:,} frames" if lengths else ""),
        "frames": f"{found['frames']:,}, of which a person drove {found['human_frames']:,}",
        "rate": found["hz"] and f"{found['hz']:g} Hz",
        "observation": f"size {found['observation_size']}, from {columns.pop('observation')}",
        "cameras": listed([f"{n} ({h}×{w})" for n, (h, w, _) in found["cameras"].items()]),
        "action": f"size {found['action_size']}, from {columns.pop('action')}",
        **{f"{role} from" if role != "unused" else role: names for role, names in columns.items()},
    }
    lines = [f"{name:<22}{value}" for name, value in rows.items() if value]
    warnings = [f"- {warning['message']}" for warning in found["warnings"]]
    return "\n".join([*lines, "", *(warnings or ["Nothing was found that will hurt."])])
