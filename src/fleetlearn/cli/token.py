"""`fleetlearn token`"""

from dataclasses import dataclass
from pathlib import Path

import tyro

import fleetlearn


@dataclass(frozen=True, kw_only=True)
class Token:
    """Print a new token for a live run, or revoke one. With no option, list who has one."""

    run: tyro.conf.Positional[Path]
    """The server's --out. It may be running, or not yet started."""
    robot: str | None = None
    """The name of a robot to let in."""
    operator: str | None = None
    """The name of a person to let in, at the server's address followed by /#token=TOKEN."""
    monitor: str | None = None
    """The name of something that may only read /metrics."""
    revoke: str | None = None
    """A name to shut out, at once."""

    def execute(self) -> None:
        tokens = fleetlearn.Tokens(self.run)
        if self.revoke is not None:
            tokens.revoke(self.revoke)
        wanted = {role: getattr(self, role) for role in ("robot", "operator", "monitor")}
        issued = [tokens.issue(role, name) for role, name in wanted.items() if name is not None]  # type: ignore[arg-type]
        holders = sorted(set(tokens.holders().values()))
        for line in issued or (f"{role}\t{name}" for role, name in holders):
            print(line)
