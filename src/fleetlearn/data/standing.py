"""What a live run's events add up to: who is who, what is stopped, and which policy is live."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from jaxtyping import Bool

from fleetlearn.data.steps import Steps


@dataclass
class Standing:
    """A server applies each event as it records it, so a resumed one stands where it stood."""

    numbers: dict[str, dict[str, int]] = field(
        default_factory=lambda: {"robot": {}, "operator": {}}
    )
    """By role and name, the number that stands for each in the log."""
    stopped: set[int | None] = field(default_factory=set)
    """Robots, and None for all of them."""
    versions: dict[int, Mapping[str, Any]] = field(default_factory=dict)
    """The `published` event of each version that may go live, oldest first."""
    next_version: int = 0
    pinned: int | None = None
    discards: list[Mapping[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, events: Iterable[Mapping[str, Any]]) -> Self:
        standing = cls()
        for event in events:
            standing.apply(event)
        return standing

    def apply(self, event: Mapping[str, Any]) -> None:
        match event["kind"]:
            case "joined":
                self.numbers[event["role"]][event["name"]] = event["number"]
            case "stopped":
                self.stopped.add(event["robot"])
            case "lifted":
                self.stopped.discard(event["robot"])
            case "published":
                self.versions[event["version"]] = event
                self.next_version = event["version"] + 1
            case "pinned":
                self.pinned = event["version"]
            case "deleted":
                self.versions.pop(event["version"], None)
            case "discarded":
                self.discards.append(event)
                # Any version published since the takeover began may have learned from it.
                self.versions = {
                    v: e for v, e in self.versions.items() if v < event["first_version"]
                }
        if self.pinned not in self.versions:
            self.pinned = None

    @property
    def live(self) -> int | None:
        return max(self.versions, default=None) if self.pinned is None else self.pinned

    def is_stopped(self, robot: int) -> bool:
        return robot in self.stopped or None in self.stopped

    def discarded(self, steps: Steps) -> Bool[np.ndarray, " rows"]:
        marks = np.zeros(len(steps), bool)
        for event in self.discards:
            during = (event["first_tick"] <= steps.tick) & (steps.tick <= event["last_tick"])
            marks |= during & (steps.robot == event["robot"])
        return marks
