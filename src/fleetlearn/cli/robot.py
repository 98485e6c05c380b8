"""`fleetlearn robot`"""

from dataclasses import dataclass
from pathlib import Path

import fleetlearn


@dataclass(frozen=True, kw_only=True)
class Robot:
    """Join a live fleet with a Gymnasium environment. The token is read from FLEETLEARN_TOKEN."""

    server: str
    """The address that `fleetlearn serve` printed, such as http://127.0.0.1:8420."""
    task: str
    """A built-in task, a Gymnasium id, or MODULE:FACTORY."""
    hz: float | None = None
    """Steps a second. By default the task's own pace, or 10."""
    patience: float | None = None
    """Seconds after which an action is too late. By default one period, within 0.1 to 0.3."""
    seed: int | None = None
    """For its episodes. Random if not given."""
    ca: Path | None = None
    """A certificate to trust, if the server's is your own."""

    def execute(self) -> None:
        fleetlearn.run_robot(**vars(self))
