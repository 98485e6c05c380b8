"""The numbers of an experiment. The command line reads them from here, so this loads nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from fleetlearn.errors import FleetlearnError, unknown_name

_RANGES: dict[str, tuple[float, float]] = {
    "robots": (1, 10_000),
    "humans": (0, 10_000),
    "steps": (0, 10**9),
    "demonstrations": (0, 10**6),
    "human_budget": (0, 10**12),
    "takeover_steps": (1, 10**6),
    "reset_steps": (0, 10**6),
    "eval_episodes": (1, 10**6),
    "curve_episodes": (0, 10**6),
    "demonstration_steps": (1, 10**9),
    "reaction_delay": (0.0, 60.0),
    "tolerance": (0.0, 2.0),
    "noise": (0.0, 1.0),
    "practice_steps": (1, 10**9),
    "history": (1, 64),
    "chunk": (1, 256),
    "port": (0, 65_535),
    "hz": (0.01, 1000),
    "fps": (1, 1000),
    "patience": (0.001, 10),
    "stall_seconds": (0.0, 10**6),
    "train_seconds": (0.0, 10**6),
    "disk_budget": (1e-6, 10**6),
    "memory_budget": (1e-6, 10**6),
    "episodes": (1, 10**6),
    "seeds": (1, 1_000),
    "seed": (0, 2**63 - 1),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What `config.json` records once every default is filled in."""

    robots: int = 10
    humans: int
    steps: int = 2000
    demonstrations: int = 5
    demonstration_steps: int | None = None
    human_budget: int | None = None
    takeover_steps: int = 5
    reset_steps: int = 5
    eval_episodes: int = 100
    curve_episodes: int = 20
    reaction_delay: float = 0.3
    tolerance: float = 0.25
    noise: float = 0.0
    practice_steps: int | None = None
    history: int = 1
    chunk: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        if self.humans > self.robots:
            raise FleetlearnError(
                f"There are {self.humans} humans for {self.robots} robots, and each robot takes "
                "at most one. Lower --humans or raise --robots."
            )


def checked_numbers(options: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the options that were not given, and refuse any that is out of range."""
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if name not in _RANGES:
            raise unknown_name("setting", name, _RANGES, "See `fleetlearn run --help`.")
        low, high = _RANGES[name]
        kind, noun = (Real, "number") if isinstance(low, float) else (Integral, "whole number")
        if not (isinstance(given[name], kind) and low <= value <= high):
            raise FleetlearnError(
                f"{flag(name)} must be a {noun} from {low} to {high:,}, not {value!r}."
            )
        given[name] = type(low)(value)
    return given


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
