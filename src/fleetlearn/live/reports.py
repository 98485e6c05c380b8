"""What robots send, checked against the run's spaces."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float

from fleetlearn.client import wire
from fleetlearn.data.steps import UNREPORTED, Ending
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.spaces import MAX_IMAGE_SIZE, Spaces

_RATE_TOLERANCE = 0.1


@dataclass(frozen=True, kw_only=True)
class Build:
    """What remote robots must share beyond their spaces, for their numbers to mean the same."""

    hz: float
    action_names: list[str] | None
    positional: bool

    @classmethod
    def of(cls, hello: wire.Hello) -> Self:
        positional = hello.handover_speed is not None
        return cls(hz=hello.hz, action_names=hello.action_names, positional=positional)

    def require_same(self, theirs: Self) -> None:
        if not math.isclose(self.hz, theirs.hz, rel_tol=_RATE_TOLERANCE):
            fault = f"runs at {theirs.hz:g} Hz, but the fleet at {self.hz:g} Hz"
        elif self.action_names and theirs.action_names not in (None, self.action_names):
            fault = f"names its actions {theirs.action_names}, but the fleet {self.action_names}"
        elif self.positional != theirs.positional:
            fault = f"{'has a' if theirs.positional else 'has no'} handover_speed, unlike the fleet"
        else:
            return
        raise FleetlearnError(f"This robot {fault}. They must be the same.")


def read_spaces(hello: wire.Hello) -> Spaces:
    if hello.protocol != wire.PROTOCOL:
        raise FleetlearnError(f"This server speaks protocol {wire.PROTOCOL}, not {hello.protocol}.")
    try:
        # A few bytes can describe a space that would fill the memory.
        if sum(map(_size, hello.spaces.values())) > 2 * MAX_IMAGE_SIZE:
            raise ValueError("they are too large")
        spaces = Spaces.from_json(hello.spaces)
    except FleetlearnError:
        raise
    except Exception as error:
        raise FleetlearnError(f"The spaces cannot be read: {error!r:.200}") from None
    for name in ("action_names", "handover_speed"):
        if (given := getattr(hello, name)) is not None and len(given) != spaces.action_size:
            raise FleetlearnError(f"{name} has {len(given)} entries, not {spaces.action_size}.")
    if hello.handover_speed and spaces.choices:
        raise FleetlearnError("Discrete actions are no positions, so leave out handover_speed.")
    return spaces


def _size(space: dict[str, Any]) -> int:
    entries = sum(_size(entry) for _, entry in space.get("entries", ()))
    return entries + abs(math.prod(map(int, space.get("shape", ())))) + abs(int(space.get("n", 0)))


class Result(NamedTuple):
    """What came of a command. The defaults stand for a robot that never said."""

    executed: bool = False
    late: bool = True
    applied_action: Float[np.ndarray, " act"] | None = None
    reward: float = 0.0
    cost: float = 0.0
    ending: Ending = Ending.NONE
    success: int = UNREPORTED
    final_observation: Float[np.ndarray, " obs"] | None = None

    @classmethod
    def read(cls, last: wire.Last | None, spaces: Spaces) -> Self:
        if last is None:
            return cls()
        applied = read_action("applied_action", last.applied_action, spaces)
        return cls(
            last.executed,
            last.late,
            applied if last.executed else None,
            last.reward,
            last.cost,
            Ending[last.ending.upper()] if last.ending else Ending.NONE,
            UNREPORTED if last.success is None else int(last.success),
            _read_observation(last, spaces) if last.observation or last.images else None,
        )


class Report(NamedTuple):
    """One step of one robot."""

    step: wire.Step
    observation: Float[np.ndarray, " obs"]
    position: Float[np.ndarray, " act"] | None
    proposal: Float[np.ndarray, " act"] | None
    result: Result
    """Of the step before."""

    @classmethod
    def read(cls, step: wire.Step, spaces: Spaces) -> Self:
        if step.frame is not None and not step.frame.startswith(b"\xff\xd8\xff"):
            raise FleetlearnError("The frame is not a JPEG.")
        return cls(
            step,
            _read_observation(step, spaces),
            read_action("position", step.position, spaces),
            read_action("proposal", step.proposal, spaces),
            Result.read(step.last, spaces),
        )


def read_action(
    name: str, given: wire.Floats | list[float] | None, spaces: Spaces
) -> Float[np.ndarray, " act"] | None:
    """Clip a Box action to its bounds, and refuse one that is no choice of a Discrete."""
    if given is None:
        return None
    packed = given if isinstance(given, bytes) else wire.floats(given) or b""
    values = _read_floats(name, packed, spaces.action_size)
    try:
        return spaces.flatten_action(values.reshape(spaces.action.shape or ()))
    except ValueError as error:
        raise FleetlearnError(f"The {name} {error}.") from None


def _read_observation(part: wire.Step | wire.Last, spaces: Spaces) -> Float[np.ndarray, " obs"]:
    numbers = _read_floats("observation", part.observation, spaces.vector_size)
    if not (part.images or spaces.cameras):
        return numbers
    sizes, expected = list(map(len, part.images)), list(map(math.prod, spaces.cameras))
    if sizes != expected:
        raise FleetlearnError(f"The images have {sizes!s:.80} bytes, not {expected}.")
    pixels = [np.frombuffer(image, np.uint8) for image in part.images]
    return np.concatenate([numbers, *pixels])


def _read_floats(name: str, packed: wire.Floats, size: int) -> Float[np.ndarray, " size"]:
    if len(packed) != 4 * size:
        raise FleetlearnError(f"The {name} has {len(packed) / 4:g} numbers, not {size}.")
    if np.count_nonzero(np.isfinite(values := wire.numbers(packed))) < size:
        raise FleetlearnError(f"The {name} is not finite: it holds NaN or infinity.")
    return values
