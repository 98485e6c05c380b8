"""What the numbers stand for, since the right shape can have the wrong meaning."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from fleetlearn.datasets.names import plain, short
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.entries import entries_of
from fleetlearn.robots.spaces import Spaces

RATE_TOLERANCE = 0.1
_NAMELESS_CAMERAS = ("", "img", "image", "images", "pixels", "rgb", "camera", "observations", "obs")
_NOUNS = {
    "action_names": "actions",
    "observation_names": "observed numbers",
    "observation_parts": "observation's parts",
    "cameras": "cameras",
}


@dataclass(frozen=True, kw_only=True)
class Meaning:
    """None is unknown, and fits anything."""

    hz: float | None = None
    action_names: Sequence[str] | None = None
    observation_names: Sequence[str] | None = None
    observation_parts: Sequence[str] | None = None
    """The vectors that are joined into the observation, if there are several."""
    cameras: Sequence[str] | None = None

    @classmethod
    def of(cls, spaces: Spaces, step_seconds: float = math.nan) -> Self:
        keys = [("/".join(e.keys), e.image) for e in entries_of(spaces.observation)]
        parts = [short(key) for key, image in keys if not image]
        return cls(
            hz=1 / step_seconds if 0 < step_seconds < math.inf else None,
            observation_parts=parts if len(parts) > 1 else None,
            cameras=camera_names([key for key, image in keys if image]),
        )

    @classmethod
    def recorded(cls, config: Mapping[str, Any]) -> Self:
        """Return what a run's data said."""
        return cls(**config.get("meaning") or {})

    def completed_by(self, other: Self) -> Self:
        return replace(other, **{name: known for name, known in vars(self).items() if known})

    def require_same(self, other: Self, ours: str, theirs: str) -> None:
        if self.hz and other.hz and not math.isclose(self.hz, other.hz, rel_tol=RATE_TOLERANCE):
            raise FleetlearnError(
                f"{ours} runs at {self.hz:g} Hz, but {theirs} at {other.hz:g} Hz. They must be "
                "the same. If data states a wrong rate, give the right one with --data-hz."
            )
        for name, noun in _NOUNS.items():
            mine, yours = getattr(self, name), getattr(other, name)
            if mine and yours and list(map(plain, mine)) != list(map(plain, yours)):
                raise FleetlearnError(
                    f"{ours} names its {noun} {', '.join(mine)}, but {theirs} has "
                    f"{', '.join(yours)}. They must be the same, in the same order. Columns of "
                    "data are put in order with --observation-columns and --action-columns."
                )


def camera_names(keys: Sequence[str]) -> list[str] | None:
    names = [short(key) for key in keys]
    return None if all(name in _NAMELESS_CAMERAS for name in names) else names
