"""`fleetlearn bench`"""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import tyro

import fleetlearn


@dataclass(frozen=True, kw_only=True)
class Bench:
    """Run a suite behind the figures in the docs, and write results.json, a table and curves."""

    AFTER_INTERRUPT: ClassVar[str] = "Run the same command again to go on."

    suite: tyro.conf.Positional[str]
    """maze, gymnasium, routes, budget, metadrive, birdseye, carla, fleet, policies, pusht, effort,
    ablation, live or speed."""
    out: Path
    """The folder to write. A suite that is there goes on where it stopped."""
    seeds: int = 3
    """Seeds for each task and method, counted from 0."""
    methods: tuple[str, ...] | None = None
    """Only these of the suite's methods."""
    tasks: tuple[str, ...] | None = None
    """Only these of the suite's tasks."""
    data: Path | None = None
    """For pusht: the demonstrations."""
    baseline: Path | None = None
    """For speed: the PyTorch baseline script to time in the same run."""
    baseline_python: Path | None = None
    """For speed: a Python that has torch. By default this one."""
    cluster: str | None = None
    """Spread the runs over a Ray cluster: auto, or its HOST:PORT. Not for speed or live."""
    quiet: bool = False
    """Show no progress."""

    def execute(self) -> None:
        fleetlearn.benchmark(**vars(self))
        print((self.out.expanduser() / "results.md").read_text(encoding="utf-8"), end="")
