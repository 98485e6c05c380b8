"""`fleetlearn demo`"""

from dataclasses import dataclass
from pathlib import Path

import fleetlearn


@dataclass(frozen=True, kw_only=True)
class Demo:
    """Watch a fleet learn, from its supervisor's help, a maze that cloning fails."""

    out: Path | None = None
    """Where to write. By default runs/demo, or the first free name like it."""
    quiet: bool = False
    """Show no progress."""

    def execute(self) -> None:
        print(f"Open {fleetlearn.demo(**vars(self)).resolve()}")
