"""`fleetlearn report`"""

from dataclasses import dataclass
from pathlib import Path

import tyro

import fleetlearn


@dataclass(frozen=True, kw_only=True)
class Report:
    """Write one self-contained page about a run, or one that compares several."""

    runs: tyro.conf.Positional[tuple[Path, ...]]
    """Run folders, finished or not."""
    out: Path | None = None
    """The page. By default report.html in a lone run's folder, or else comparison.html here."""

    def execute(self) -> None:
        print(fleetlearn.write_report(*self.runs, out=self.out))
