"""`fleetlearn train`"""

from dataclasses import dataclass
from pathlib import Path

import fleetlearn
from fleetlearn.cli.tables import print_figures, score_rows
from fleetlearn.datasets.options import DataOptions


@dataclass(frozen=True, kw_only=True)
class Train(DataOptions):
    """Train a policy on recorded demonstrations."""

    data: tuple[Path, ...]
    """Files or folders: LeRobot, robomimic, robosuite, zarr, Minari, imitation, NPZ, CSV,
    Parquet, or runs."""
    out: Path
    """The run folder to write."""
    method: str | None = None
    """A preset that learns from demonstrations, such as bc, ibc, diffusion or bet, or
    MODULE:PRESET. mdn if not given."""
    task: str | None = None
    """A task to check the data against, and to try the policy in. Without one, the spaces are
    inferred from the data."""
    history: int | None = None
    """Observations that a decision sees. 2 if actions are target positions, and otherwise 1."""
    chunk: int | None = None
    """Actions that a decision gives, to be taken in turn. 8 for positions, and otherwise 1."""
    eval_episodes: int | None = None
    """Fresh episodes of the task on which the policy is tried. 100 if not given."""
    seed: int | None = None
    """Repeats the training exactly. 0 if not given."""
    quiet: bool = False
    """Show no progress."""

    def execute(self) -> None:
        result = fleetlearn.train(**vars(self))
        scores = score_rows(alone) if (alone := result.summary["autonomous"]) else {}
        print_figures(scores | {"demonstration_steps": result.summary["demonstration_steps"]})
        print(f"Report: {result.path / 'report.html'}")
