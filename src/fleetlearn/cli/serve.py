"""`fleetlearn serve`"""

from dataclasses import dataclass
from typing import ClassVar

import fleetlearn
from fleetlearn.cli.tables import print_result
from fleetlearn.live.options import Options


@dataclass(frozen=True, kw_only=True)
class Serve(Options):
    """Serve a live fleet: robots connect, people take over from a browser, and it learns."""

    AFTER_INTERRUPT: ClassVar[str] = "What was logged is kept. Add --resume to go on."

    task: str | None = None
    """A task whose simulated robots to host. Remote robots can join with or without."""
    method: str | None = None
    """iifl if not given, or that of --policy. In hg-dagger, faithdail and their like, people take
    over by choice."""

    def execute(self) -> None:
        print_result(fleetlearn.serve(**vars(self)))
