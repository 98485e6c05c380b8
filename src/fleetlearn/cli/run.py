"""`fleetlearn run`"""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import fleetlearn
from fleetlearn.cli.tables import print_result
from fleetlearn.datasets.options import DataOptions


@dataclass(frozen=True, kw_only=True)
class Run(DataOptions):
    """Let a fleet learn a task from its supervisors. A built-in task may set its own defaults."""

    AFTER_INTERRUPT: ClassVar[str] = "What was logged is kept. Add --resume to go on."

    out: Path
    """The run folder to write."""
    task: str | None = None
    """A built-in task, a Gymnasium id, or MODULE:FACTORY."""
    method: str | None = None
    """iifl if not given. Robots ask for help in iifl, fleetlearn, iifl-langevin, iifl-random and
    ensemble-dagger; people take over in faithdail, hg-dagger, iwr, pvp and haco; bc and ibc learn
    from demonstrations, and ppo and td3 from reward. Or MODULE:PRESET."""
    supervisors: tuple[str, ...] | None = None
    """MODULE:CALLABLE for each, from one observation to one action."""
    data: tuple[Path, ...] = ()
    """Recorded demonstrations to start from, in any format that `fleetlearn train` reads."""
    robots: int | None = None
    """Robots in the fleet. 10 if not given."""
    humans: int | None = None
    """Supervisors on duty. By default one for each of --supervisors, who are taken in turn."""
    steps: int | None = None
    """Fleet steps, in each of which every robot takes one. 2000 if not given."""
    demonstrations: int | None = None
    """Episodes from each supervisor before the run. 5 if not given, 1 in fleetlearn, or 0 with
    --data or where people take over."""
    demonstration_steps: int | None = None
    """Steps from each supervisor before the run, in place of whole episodes."""
    human_budget: int | None = None
    """The most human steps that the run may take, hard resets included."""
    takeover_steps: int | None = None
    """The least that a takeover lasts. 5 if not given."""
    reset_steps: int | None = None
    """The human steps that a hard reset takes. 5 if not given, and 0 if robots need none."""
    eval_episodes: int | None = None
    """Fresh episodes on which the policy is tried alone. 100 if not given."""
    curve_episodes: int | None = None
    """The same for the points of the learning curve. 20 if not given, and 0 for no curve."""
    reaction_delay: float | None = None
    """Seconds from seeing a mistake to taking over, where people watch. 0.3 if not given."""
    tolerance: float | None = None
    """How far from their own an action may be, in half-ranges of the action. 0.25 if not given."""
    noise: float | None = None
    """Noise on supervisors' takeovers, in the same units. None if not given."""
    practice_steps: int | None = None
    """Fleet steps in which that noise halves. It stays if not given."""
    history: int | None = None
    """Observations that a decision sees. 1 if not given."""
    chunk: int | None = None
    """Actions that a decision gives, to be taken in turn. 1 if not given."""
    seed: int | None = None
    """Repeats a run exactly. 0 if not given."""
    cluster: str | None = None
    """Simulate the robots on a Ray cluster: auto, or its HOST:PORT. Never for real hardware."""
    resume: bool = False
    """Go on with the run in --out, with the settings that it was started with."""
    quiet: bool = False
    """Show no progress."""

    def execute(self) -> None:
        print_result(fleetlearn.run(**vars(self)))
