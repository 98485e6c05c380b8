"""`fleetlearn eval`"""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import tyro

import fleetlearn
from fleetlearn.cli.tables import print_figures, score_rows


@dataclass(frozen=True, kw_only=True)
class Evaluate:
    """Try a run's policy alone on fresh episodes, with 95% confidence intervals."""

    run: tyro.conf.Positional[Path]
    """The run folder."""
    task: str | None = None
    """By default the run's own. A MODULE:FACTORY must be named again."""
    episodes: int | None = None
    """By default as many as the run's own evaluation."""
    seed: int | None = None
    """By default the run's own."""
    version: int | None = None
    """An earlier policy than the last. 0 is the first."""
    method: str | None = None
    """The run's MODULE:PRESET, if its policy is of your own kind."""
    json: bool = False
    """Print JSON."""
    quiet: bool = False
    """Show no progress."""

    def execute(self) -> None:
        # What an environment prints must not end up inside the JSON.
        with redirect_stdout(sys.stderr):
            scores = fleetlearn.evaluate(**{k: v for k, v in vars(self).items() if k != "json"})
        if self.json:
            print(json.dumps(scores, indent=2))
        else:
            print_figures(score_rows(scores))
