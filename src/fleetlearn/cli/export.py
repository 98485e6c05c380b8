"""`fleetlearn export`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro

import fleetlearn


@dataclass(frozen=True, kw_only=True)
class Export:
    """Write a run's steps as a LeRobot v3 data set, or its policy as one ONNX file."""

    run: tyro.conf.Positional[Path]
    """The run folder."""
    format: Literal["lerobot", "onnx"]
    out: Path
    """A new or empty folder for lerobot, and a new file for onnx."""
    fps: int | None = None
    """lerobot: the frame rate. By default the run's control rate."""
    instruction: str | None = None
    """lerobot: what the robots were to do, in words. By default the task's name."""
    human_only: bool = False
    """lerobot: only the steps that a person drove, with each takeover as an episode."""
    version: int | None = None
    """onnx: an earlier policy than the last. 0 is the first."""
    method: str | None = None
    """onnx: the run's MODULE:PRESET, if its policy is of your own kind."""
    quiet: bool = False
    """Show no progress."""

    def execute(self) -> None:
        print(fleetlearn.export(**vars(self)))
