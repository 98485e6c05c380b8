"""`fleetlearn supervisors`"""

import json
from dataclasses import dataclass
from pathlib import Path

import tyro

import fleetlearn
from fleetlearn.cli.tables import print_figures


@dataclass(frozen=True, kw_only=True)
class Supervisors:
    """Measure the three trained supervisors of a MuJoCo task, or train them anew."""

    task: tyro.conf.Positional[str]
    """ball-balance, ant or anymal, or one of them with -shifted."""
    weights: Path | None = None
    """A folder of weight files. By default those that come with fleetlearn."""
    rebuild: bool = False
    """First train, with PPO, the supervisors that are not yet in --weights."""
    episodes: int = 100
    """For each supervisor."""
    seed: int = 0
    """Of these episodes. The supervisors' own seeds are 10, 100 and 1000."""
    json: bool = False
    """Print JSON."""
    quiet: bool = False
    """Show no progress."""

    def execute(self) -> None:
        options = {name: value for name, value in vars(self).items() if name != "json"}
        figures = fleetlearn.measure_supervisors(**options)
        if self.json:
            print(json.dumps(figures, indent=2))
            return
        for seed, scores in figures.pop("supervisors").items():
            print(f"Seed {seed}")
            print_figures({f"  {name}": score for name, score in scores.items()})
        print_figures(figures)
