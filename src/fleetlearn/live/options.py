"""The options of a live server. The command line reads them from here, so this loads nothing."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleetlearn.datasets.options import DataOptions, as_paths
from fleetlearn.experiment.settings import checked_numbers

USUAL_PORT = 8420
_NUMBERS = (
    *("robots", "steps", "demonstrations", "eval_episodes", "seed", "port", "hz"),
    *("history", "chunk", "stall_seconds", "train_seconds", "disk_budget", "memory_budget"),
)


@dataclass(frozen=True, kw_only=True)
class Options(DataOptions):
    out: Path
    """The run folder to write."""
    task: Any = None
    """A task whose simulated robots the server hosts. Remote robots can join with or without."""
    method: Any = None
    """iifl if not given, or that of --policy. In hg-dagger, faithdail and their like, people take
    over by choice."""
    history: int | None = None
    """Observations that a decision sees. 1 if not given, or as in --policy."""
    chunk: int | None = None
    """Actions that a decision gives, to be taken in turn. 1 if not given, or as in --policy."""
    robots: int | None = None
    """How many to host. 10 if not given, unless the task has its own number."""
    hz: float | None = None
    """The pace of the hosted robots. By default the task's."""
    steps: int | None = None
    """End the run when the fleet has moved this many steps for each hosted robot."""
    policy: Path | None = None
    """A run whose policy to start from, with the human steps that taught it."""
    data: tuple[Path, ...] = ()
    """Recorded demonstrations to start from, in any format that `fleetlearn train` reads."""
    demonstrations: int = 0
    """Episodes from each of the task's scripted supervisors before the start."""
    frozen: bool = False
    """Train nothing."""
    controls: Path | None = None
    """A JSON file that maps keys, pointer and gamepad to actions."""
    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs --certificate or --insecure."""
    port: int | None = None
    """8420 if not given, or that of the run to resume. 0 takes any free one."""
    certificate: Path | None = None
    """A PEM file with the TLS certificate, and with its key unless that is in --key."""
    key: Path | None = None
    """A PEM file with the certificate's private key."""
    insecure: bool = False
    """Listen beyond loopback without TLS, so that anyone on the way can read the tokens."""
    origins: tuple[str, ...] = ()
    """More origins that browsers may come from, such as a proxy's https://fleet.example."""
    stall_seconds: float = 6.0
    """How long a robot may make no progress before it asks for help. 0 for ever."""
    train_seconds: float = 5.0
    """The least time between rounds of training."""
    eager: bool = False
    """Train even when no CPU time is spare, which can make commands late."""
    disk_budget: float | None = None
    """Gigabytes that the run folder may take."""
    memory_budget: float = 0.5
    """Gigabytes of steps that the learner keeps. Past that, it keeps an even sample."""
    eval_episodes: int = 100
    """Fresh episodes of the task on which the last policy is tried, at the end."""
    seed: int = 0
    """For the hosted robots' episodes and the first weights."""
    resume: bool = False
    """Go on with the run in --out."""
    quiet: bool = False
    """Show no progress."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_data(as_paths(self.data))
        checked_numbers({name: getattr(self, name) for name in _NUMBERS})

    @property
    def disk_bytes(self) -> float:
        return 1e9 * (self.disk_budget or math.inf)
